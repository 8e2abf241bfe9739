"""Boosted trees of all a cluster's rows, grown by LightGBM's own support of Dask."""

import io
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from seuil.arrays import Array, Ints
from seuil.errors import SeuilError
from seuil.execution.batches import OnDask
from seuil.execution.dask_cluster import while_workers_last
from seuil.execution.dask_graphs import tasks
from seuil.models.examples import Examples
from seuil.models.interface import Fit, Predictor
from seuil.models.table_learning.boosting import TreeLearner, booster_settings
from seuil.models.table_learning.lightgbm_trees import read_forest
from seuil.models.table_learning.preparation import Preparation, Sample, input_count
from seuil.training.cluster.shards import Shard

_STAGE_ROUNDS = 10
_COPIES = 3  # of the inputs, which a worker holds while LightGBM joins and bins them


def bytes_needed(sample: Examples, rows: int) -> int:
    """About how much memory the workers need between them."""
    return rows * (
        _COPIES * 4 * (input_count(sample) + sample.outputs + 2) + 8 * len(sample.inputs.cells) + 24 * sample.outputs
    )


def grow(
    learner: TreeLearner, shuffled: OnDask[Shard], with_validation: bool, preparation: Preparation, seed: int
) -> Any:
    """A booster of all the learner's rounds. Early stopping would hang, since each worker would stop by itself.

    What the inputs draw from labels comes from the sample, so its own rows are given as they were cross-fitted.
    """
    import lightgbm

    sample = preparation.examples
    light = replace(preparation, examples=None, own_statistics=None, own_offsets=None)  # type: ignore[arg-type]
    arrays = partial(_arrays, shuffled.read, light, sample.inputs.encoder, with_validation)
    own = np.array_split(np.arange(len(preparation.rows)), len(shuffled.pieces))
    of_sample = _columns(preparation.training_sample())
    parts = tasks(
        arrays,
        [(piece, [column[rows] for column in of_sample]) for piece, rows in zip(shuffled.pieces, own, strict=True)],
    )
    inputs, labels, weights, offsets = (
        da.concatenate(
            [da.from_delayed(part[k], (np.nan, *column.shape[1:]), column.dtype) for part in parts],
            allow_unknown_chunksizes=True,
        )
        for k, column in enumerate(of_sample)
    )
    settings = booster_settings(learner, preparation, seed)
    del settings["num_threads"]  # each worker uses its own
    objective = "multiclass" if sample.softmax else "binary"
    model = lightgbm.DaskLGBMRegressor(n_estimators=learner.rounds, **settings | {"objective": objective})
    categories = np.flatnonzero(preparation.inputs.levels(sample.inputs.encoder)).tolist()
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings():  # it tells of each port that it opens
            warnings.filterwarnings("ignore", "Parameter n_jobs")
            fit = partial(model.fit, inputs, labels, weights, offsets, categorical_feature=categories)
            return while_workers_last(fit).booster_
    except lightgbm.basic.LightGBMError as error:
        raise SeuilError("cluster_trees_failed", why=str(error).strip().partition("\n")[0]) from None


def best_rounds(booster: Any, preparation: Preparation, held_out: Ints) -> tuple[int, list[float]]:
    """The number of rounds with the lowest loss on held-out rows, and that loss at each stage up to it."""
    sample, own = preparation.examples, preparation.new_sample(held_out)
    logits, losses = own.offsets.astype(np.float64), []
    for done in range(0, booster.current_iteration(), _STAGE_ROUNDS):
        more = booster.predict(own.inputs, start_iteration=done, num_iteration=_STAGE_ROUNDS, raw_score=True)
        logits += more.reshape(logits.shape)
        losses.append(float(np.average(sample.loss(held_out, logits), weights=own.weights)))
    stages = int(np.argmin(losses)) + 1 if losses else 0
    return min(stages * _STAGE_ROUNDS, booster.current_iteration()), losses[:stages]


def as_fit(booster: Any, rounds: int, preparation: Preparation, losses: list[float]) -> Fit[Predictor]:
    """The model of a booster's first rounds."""
    text = booster.model_to_string(num_iteration=rounds) if rounds else ""
    return Fit(preparation.predictor(read_forest(text, input_count(preparation.examples), preparation.bias)), losses)


def _columns(sample: Sample) -> list[Array]:
    labels = sample.codes if len(sample.codes) else sample.flags[:, 0]
    offsets = sample.offsets if sample.offsets.shape[1] > 1 else sample.offsets[:, 0]
    return [sample.inputs, labels.astype(np.float32), sample.weights, offsets]


def _arrays(
    read: Any, preparation: Preparation, encoder: Any, with_validation: bool, piece: tuple[Any, list[Array]], _: int
) -> list[Array]:
    """The inputs, labels, weights and offsets of a partition, with its share of the sample's."""
    parts = [piece[1]]
    for shard, _warnings in read(piece[0]):
        if shard is not None and len(
            rows := np.flatnonzero(np.where(shard.validating, with_validation, ~shard.sampled))
        ):
            parts.append(_columns(preparation.other_sample(shard.take(rows).examples(encoder, len(preparation.prior)))))
    return list(map(np.concatenate, zip(*parts, strict=True)))
