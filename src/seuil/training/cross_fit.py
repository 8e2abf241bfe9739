"""The second stage of training: fit a model on all the rows, and give each a logit from one that did not see it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from seuil import progress
from seuil.arrays import Bools, Floats, Ints
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.details import DateUse, MemberSummary
from seuil.features.columns import Column
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.novelty import Novelty
from seuil.features.profiles import ColumnProfile
from seuil.inputs.space import LabelSpace
from seuil.messages import say
from seuil.models.algorithms import AUTO, search_spaces
from seuil.models.examples import Examples
from seuil.models.interface import ModelRequest, Predictor
from seuil.models.mlp import layer_sizes
from seuil.models.search import Found, Member, search
from seuil.models.text_learning.candidates import has_few_texts
from seuil.pipeline.scorers import Cells, ModelScorer
from seuil.training.date_features import Timeline, with_date_features
from seuil.training.extras import Extras
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import ModelOptions
from seuil.training.split import Split


@dataclass(frozen=True)
class OutOfFold:
    """Logits of rows, each from a fit that did not learn from it. They stand for the final model's on new rows."""

    rows: Ints  # among the learnt rows, fold after fold. Not all of them are ever held out
    logits: Floats
    far: Bools  # of all the learnt rows: those whose text was far from all those of the other folds

    def among(self, kept: Bools) -> "OutOfFold":
        """Those of the learnt rows that are marked."""
        return OutOfFold(self.rows[kept[self.rows]], self.logits[kept[self.rows]], self.far)


@dataclass(frozen=True)
class Learnt:
    """The rows to learn from, with all that was settled about them before any fit."""

    rows: LabelledRows
    space: LabelSpace
    columns: Sequence[Column]
    cells: Cells
    split: Split
    timeline: Timeline | None
    monotone: Mapping[int, int]  # by column's position: 1 for up, −1 for down
    extras: Extras


@dataclass(frozen=True)
class CrossFit:
    """The final scorer, the out-of-fold logits that stand for it, and how it was chosen."""

    scorer: ModelScorer
    cells: Cells  # of the scorer's features, in the learnt rows
    dates: list[DateUse]
    out_of_fold: OutOfFold
    algorithm: str
    members: list[MemberSummary]
    held_out_losses: dict[str, float]  # of each algorithm's best settings, worst first
    training_losses: list[float]
    fold_predictors: list[Predictor]

    @property
    def settings(self) -> dict[str, Any]:
        """Those of its largest member."""
        return self.members[0]["settings"]


def cross_fit(learnt: Learnt, options: ModelOptions, seed: int, warnings: WarningLog) -> CrossFit:
    """Encode the columns, search on the folds for the best kinds of model and settings, and fit those for new rows."""
    with progress.stage(say("stage_encoding")):
        encoder = learnt.extras.fit_encoder(learnt.columns, learnt.cells, learnt.space.outputs, warnings)
        examples, dates = encoded_examples(learnt, encoder, warnings)
        if has_few_texts(examples) and not options.embeddings:
            warnings.add("try_embeddings")
        spaces = search_spaces(examples, options.algorithm, model_request(options, warnings))
    with progress.stage_by_share(say("stage_fitting")) as report:
        found = search(examples, learnt.split.folds, spaces, seed, report)
    return as_cross_fit(learnt, examples, dates, found)


def encoded_examples(learnt: Learnt, encoder: Encoder, warnings: WarningLog) -> tuple[Examples, list[DateUse]]:
    """The rows as learners take them, and what was made of each date."""
    if not encoder.width:
        raise SeuilError("no_features", source=learnt.rows.table.source)
    examples, dates = with_date_features(_examples(learnt, EncodedRows(encoder, learnt.cells)), learnt.timeline)
    return learnt.extras.added_to(examples, warnings), dates


def model_request(options: ModelOptions, warnings: WarningLog) -> ModelRequest:
    """What the options ask of each kind of model."""
    return ModelRequest(options.algorithm != AUTO, layer_sizes(options.hidden), options.effort, warnings)


def as_cross_fit(learnt: Learnt, examples: Examples, dates: list[DateUse], found: Found) -> CrossFit:
    """The scorer of the model that a search found, beside its logits of the held-out rows."""
    encoder, cells, space, folds = examples.inputs.encoder, examples.inputs.cells, learnt.space, learnt.split.folds
    logits = found.held_out_logits[:, 0] if space.task == "binary" else found.held_out_logits
    held_out = np.concatenate([fold.held_out for fold in folds])
    error_rate = 1 - float(examples.are_right(held_out, found.held_out_logits).mean())
    novelty, far = Novelty.of_rows(encoder, cells, learnt.rows.truth, folds, error_rate)
    return CrossFit(
        ModelScorer(encoder, found.predictor, tuple(map(ColumnProfile.fit, encoder.parts, cells)), novelty),
        cells,
        dates,
        OutOfFold(held_out, logits, far),
        found.algorithm,
        list(map(_summary, found.members)),
        found.held_out_losses,
        found.training_losses,
        found.fold_predictors,
    )


def _examples(learnt: Learnt, inputs: EncodedRows) -> Examples:
    rows, space = learnt.rows, learnt.space
    targets = (rows.truth == space.positive)[:, None] if space.task == "binary" else rows.truth
    # Divided by the largest first, since the sum of huge weights would overflow.
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.max()
    times = None if learnt.timeline is None else learnt.timeline.times
    return Examples(
        inputs, targets, space.outputs, weights / weights.mean(), learnt.split.units, times, learnt.monotone
    )


def _summary(member: Member) -> MemberSummary:
    settings = asdict(member.learner)  # type: ignore[call-overload]  # learners are dataclasses
    return {"algorithm": member.algorithm, "share": member.share, "settings": settings | {"members": member.fits}}
