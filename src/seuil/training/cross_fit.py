"""The second stage of training: fit a model on all the rows, and give each a logit from one that did not see it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from seuil import progress
from seuil.arrays import Floats, Ints
from seuil.errors import SeuilError
from seuil.evaluation.details import DateUse
from seuil.features.columns import Column
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.profiles import ColumnProfile
from seuil.inputs.space import LabelSpace
from seuil.messages import say
from seuil.models.algorithms import search_spaces
from seuil.models.examples import Examples
from seuil.models.mlp import layer_sizes
from seuil.models.search import Fold, fit_final, search
from seuil.pipeline.scorers import Cells, ModelScorer
from seuil.training.date_features import Timeline, with_date_features
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import ModelOptions


@dataclass(frozen=True)
class OutOfFold:
    """Logits of rows, each from a fit that did not learn from it. They stand for the final model's on new rows."""

    rows: Ints  # among the learnt rows, fold after fold. Not all of them are ever held out
    logits: Floats


@dataclass(frozen=True)
class CrossFit:
    """The final scorer, the out-of-fold logits that stand for it, and how it was chosen."""

    scorer: ModelScorer
    cells: Cells  # of the scorer's features, in the learnt rows
    dates: list[DateUse]
    out_of_fold: OutOfFold
    algorithm: str
    settings: dict[str, Any]
    held_out_losses: dict[str, float]  # of each algorithm's best settings, worst first
    training_losses: list[float]


def cross_fit(
    rows: LabelledRows,
    columns: Sequence[Column],
    cells: Cells,
    space: LabelSpace,
    folds: Sequence[Fold],
    options: ModelOptions,
    seed: int,
    timeline: Timeline | None = None,
) -> CrossFit:
    """Encode the columns, search for the best algorithm and settings on the folds, and fit those on every row."""
    if options.embeddings and all(column.role != "text" for column in columns):
        raise SeuilError("embeddings_need_text")
    with progress.stage(say("stage_encoding")):
        encoder = Encoder.fit(columns, cells, space.outputs, str(options.embeddings) if options.embeddings else None)
        if not encoder.width:
            raise SeuilError("no_features", source=rows.table.source)
        examples, dates = with_date_features(_examples(rows, EncodedRows(encoder, cells), space), timeline)
        encoder, cells = examples.inputs.encoder, examples.inputs.cells
        spaces = search_spaces(examples, options.algorithm, layer_sizes(options.hidden))
    steps = 1 + sum(1 + len(own.directions) for own in spaces.values())
    with progress.stage(say("stage_fitting"), steps) as advance:
        trials = search(examples, folds, spaces, seed, advance)
        best = trials[0]
        final = fit_final(examples, folds, best, seed)
        advance()
    logits = final.held_out_logits[:, 0] if space.task == "binary" else final.held_out_logits
    return CrossFit(
        ModelScorer(encoder, final.predictor, tuple(map(ColumnProfile.fit, encoder.parts, cells))),
        cells,
        dates,
        OutOfFold(np.concatenate([fold.held_out for fold in folds]), logits),
        best.algorithm,
        asdict(best.learner) | {"members": best.members},  # type: ignore[call-overload]  # learners are dataclasses
        {trial.algorithm: trial.loss for trial in reversed(trials)},
        final.losses,
    )


def _examples(rows: LabelledRows, inputs: EncodedRows, space: LabelSpace) -> Examples:
    targets = (rows.truth == space.positive)[:, None] if space.task == "binary" else rows.truth
    # Divided by the largest first, since the sum of huge weights would overflow.
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.max()
    return Examples(inputs, targets, space.outputs, weights / weights.mean())
