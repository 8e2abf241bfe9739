"""Gradient-boosted trees, grown by LightGBM on seuil's own loss."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np

from seuil.arrays import Floats, Ints, Singles
from seuil.kernels.link_terms import link_terms
from seuil.kernels.threads import own_threads
from seuil.models.examples import Examples, Fold
from seuil.models.interface import Fit, Predictor, Stage
from seuil.models.table_learning.lightgbm_trees import read_forest
from seuil.models.table_learning.preparation import Preparation, Sample, input_count, prepared
from seuil.models.tabular.inputs import SMALL_CATEGORY

_STAGE_ROUNDS = 5
_THREADED_FROM = 100_000  # rows
_LARGEST_STEP = 4.0  # of a leaf, in logits, before the rate


def library_problem() -> str | None:
    """Why LightGBM cannot be loaded, as on a system without OpenMP; None if it can."""
    try:
        import_module("lightgbm")
    except (ImportError, OSError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


@dataclass(frozen=True)
class TreeLearner:
    """Each round adds one tree for each output."""

    rounds: int = 100
    rate: float = 0.07
    leaves: int = 48
    leaf_rows: int = 10  # the fewest in a leaf
    row_share: float = 1.0  # that a tree sees
    input_share: float = 1.0  # likewise
    split_share: float = 1.0  # of a tree's inputs, that one split chooses among
    penalty: float = 0.3  # on the square of a leaf's value
    random_cuts: bool = False  # whether each input offers one cut at random rather than its best, which smooths
    bins: int = 255

    @property
    def patience(self) -> int:
        """How many stages to wait for a lower held-out loss."""
        return max(2, round(1.5 / self.rate / _STAGE_ROUNDS))

    @property
    def usual_stages(self) -> int:
        """A guess at how many stages it will need."""
        return 1 + int(min(self.rounds, 12 / self.rate)) // _STAGE_ROUNDS

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Predictor | None = None) -> Fit[Predictor]:
        """Grow all the rounds. The losses are the means at each stage."""
        *_, last = _Run(self, prepared(examples, rows), seed).stages(None)
        return last.fit()

    def stages(self, examples: Examples, fold: Fold, seed: int) -> Iterator[Stage[Predictor]]:
        """Grow a few rounds at a time."""
        preparation = prepared(examples, fold.train_rows)
        return _Run(self, preparation, seed).stages(preparation.new_sample(fold.held_out))

    def stopped_after(self, stages: int) -> Self:
        """The learner that grows only so many stages."""
        return replace(self, rounds=min(self.rounds, stages * _STAGE_ROUNDS))


def booster_settings(learner: TreeLearner, preparation: Preparation, seed: int) -> dict[str, Any]:
    """LightGBM's parameters, with no objective of its own."""
    examples, inputs, rows = preparation.examples, preparation.inputs, len(preparation.rows)
    directions = [examples.monotone.get(position, 0) for position in inputs.numbers]
    settings: dict[str, Any] = {
        "objective": "none",
        "metric": "none",
        "num_class": examples.outputs,
        "learning_rate": learner.rate,
        "num_leaves": learner.leaves,
        "min_data_in_leaf": min(learner.leaf_rows, 1 + rows // 20),
        "bagging_fraction": learner.row_share if rows >= 20 else 1.0,
        "bagging_freq": 1,
        "feature_fraction": learner.input_share,
        "feature_fraction_bynode": learner.split_share,
        "lambda_l2": learner.penalty,
        "max_delta_step": _LARGEST_STEP,
        "extra_trees": learner.random_cuts,
        "max_bin": learner.bins,
        "min_data_in_bin": 1,
        "max_cat_to_onehot": SMALL_CATEGORY + 2,  # so that every split of a category sets one value apart
        "feature_pre_filter": False,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": own_threads() if rows >= _THREADED_FROM else 1,
        "verbosity": -1,
    }
    if any(directions):
        settings["monotone_constraints"] = directions + [0] * (input_count(examples) - len(directions))
    return settings


class _Run:
    """One booster, and what it was after each stage."""

    def __init__(self, learner: TreeLearner, preparation: Preparation, seed: int) -> None:
        self.learner, self.preparation, self.seed = learner, preparation, seed
        self.width = input_count(preparation.examples)
        self.booster: Any = None
        self.losses: list[float] = []

    def stages(self, held_out: Sample | None) -> Iterator[Stage[Predictor]]:
        """Grow stage after stage. Without held-out rows, their loss is given as 0."""
        sample = self.preparation.training_sample()
        self.booster = self._booster(sample, held_out)
        own, other = _Loss(sample), None if held_out is None else _Loss(held_out)
        del sample  # LightGBM has binned the inputs, which are large
        if self.booster is None:
            self.losses.append(own.at(own.sample.offsets))
            yield Stage(0.0 if other is None else other.at(other.sample.offsets), partial(self._after, 0, 1))
            return
        for done in range(0, self.learner.rounds, _STAGE_ROUNDS):
            for _ in range(min(_STAGE_ROUNDS, self.learner.rounds - done)):
                self.booster.update(fobj=own.derivatives)
            self.losses.append(own.last)
            loss = 0.0 if other is None else self.booster.eval_valid(other.metric)[0][2]
            # A round in which no tree can split is not kept, so the booster counts the rounds.
            yield Stage(loss, partial(self._after, self.booster.current_iteration(), len(self.losses)))

    def _after(self, rounds: int, stages: int) -> Fit[Predictor]:
        text = self.booster.model_to_string(num_iteration=rounds) if rounds else ""
        forest = read_forest(text, self.width, self.preparation.bias)
        return Fit(self.preparation.predictor(forest), self.losses[:stages])

    def _booster(self, sample: Sample, held_out: Sample | None) -> Any:
        """A booster with no tree yet; None if no input can be split."""
        import lightgbm  # late, since prediction does without it

        examples, inputs = self.preparation.examples, self.preparation.inputs
        settings = booster_settings(self.learner, self.preparation, self.seed)
        categories = np.flatnonzero(inputs.levels(examples.inputs.encoder)).tolist()

        def dataset(own: Sample, reference: Any = None) -> Any:
            offsets = own.offsets.astype(np.float64).ravel(order="F")
            return lightgbm.Dataset(
                own.inputs, reference=reference, init_score=offsets, categorical_feature=categories, params=settings
            )

        training = dataset(sample).construct()
        if not any(training.feature_num_bin(k) > 1 for k in range(self.width)):
            return None
        booster = lightgbm.Booster(settings, training)
        return booster if held_out is None else booster.add_valid(dataset(held_out, training), "held out")


class _Loss:
    """A sample's loss, in the two forms that LightGBM calls."""

    def __init__(self, sample: Sample) -> None:
        self.sample = replace(sample, inputs=sample.inputs[:0].copy())
        self.slopes, self.curves = np.empty((2, *sample.offsets.shape), np.float32)
        self.total, self.last = float(sample.weights.sum(dtype=np.float64)) or 1.0, 0.0

    def at(self, logits: Floats | Singles) -> float:
        """The weighted mean of the rows' losses."""
        own, logits = self.sample, np.ascontiguousarray(logits.reshape(self.slopes.shape), np.float32)
        self.last = link_terms(logits, own.codes, own.flags, own.weights, self.slopes, self.curves) / self.total
        return self.last

    def derivatives(self, logits: Floats, _: object) -> tuple[Singles, Singles]:
        """The objective."""
        self.at(logits)
        return (self.slopes, self.curves) if logits.ndim == 2 else (self.slopes[:, 0], self.curves[:, 0])

    def metric(self, logits: Floats, _: object) -> tuple[str, float, bool]:
        """The metric, with its name, and that higher is not better."""
        return "loss", self.at(logits), False
