"""Labelled rows as a saved model meets them: which ones made it, and which have a class that it does not know."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import Array, Bools, Label
from seuil.decisions.cost_matrix import Decisions
from seuil.errors import Place, SeuilError, WarningLog
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Outcome
from seuil.pipeline.recognition import Recognised, Seal


@dataclass(frozen=True)
class TestRows:
    """Usable rows, with what a model knows of them."""

    table: Table
    truth: Labels | LabelSets
    known: Recognised

    def unseen(self) -> "TestRows":
        """The rows that can test the model."""
        rows = np.flatnonzero(~self.known.seen)
        return TestRows(self.table.take(rows), self.truth.take(rows), self.known.take(rows))


def warn_of_seal(model: FittedModel, seal: Seal, head: Table, source: str, warnings: WarningLog) -> None:
    """Say where a model's own rows could not be told for sure from those of a table, whose columns `head` has."""
    if not model.known_rows.columns:
        warnings.add("overlap_unknown")
    if not seal.same_file and (absent := model.known_rows.absent(head)):
        warnings.add("overlap_unchecked", source=source, names=absent)
    if seal.ambiguous:
        warnings.add("overlap_ambiguous", source=source)
    seal.warn(source, warnings)


@dataclass(frozen=True)
class ScoredAgainstTruth:
    """A model's scores beside the truth, and its decisions, over its own classes followed by any new ones."""

    predictions: Predictions
    decisions: Decisions
    known: Bools  # the rows whose scores can be evaluated: all but those of a new class, outside multilabel


def scored_against_truth(
    model: FittedModel, table: Table, truth: Labels | LabelSets, outcome: Outcome, new: list[str], warnings: WarningLog
) -> ScoredAgainstTruth:
    """In a binary task, a row of a `new` class is given the class that was not guessed, which makes it a mistake."""
    space, decisions = model.space, outcome.decisions
    place = table.place(*model.target.columns)
    own = [str(name) for name in space.classes]
    codes = truth.under(own + new, place)
    has_new = _has_new_class(codes, len(own))
    if new:
        reviewed = 0 if decisions.review is None else int((has_new & decisions.review).sum())
        warnings.add("new_classes", place=place.whole(), found=new, count=int(has_new.sum()), review=reviewed)
        if space.task == "binary":
            codes = np.where(has_new, 1 - decisions.guess, codes).astype(np.uint8)
        else:
            space = replace(space, classes=(*own, *new))
        if space.task == "multilabel":
            decisions = replace(decisions, guess=np.pad(decisions.guess, ((0, 0), (0, len(new)))))
    given_weights = model.target.row_weights(table)
    weights, unit = (None, 1.0) if given_weights is None else scaled_weights(given_weights)
    predictions = Predictions(
        space,
        codes,
        scores=outcome.logits,
        scale="logit",
        ranks=None if space.task == "multiclass" else outcome.scores,
        weights=weights,
        unit=unit,
        groups=model.target.row_groups(table),
    )
    known = np.ones(len(table), np.bool_) if space.task == "multilabel" else ~has_new
    return ScoredAgainstTruth(predictions, decisions, known)


def new_classes(model: FittedModel, names: Sequence[Label], place: Place) -> list[str]:
    """The labels that are no class of the model. If all are, they are another way of spelling them."""
    own = [str(name) for name in model.space.classes]
    new = [str(name) for name in names if name not in own]
    if new and len(new) == len(names):
        raise SeuilError("labels_mismatch", place=place.whole(), found=new, classes=own)
    return new


def of_known_classes(
    model: FittedModel, table: Table, truth: Labels | LabelSets, among: Bools, warnings: WarningLog
) -> Bools:
    """Those `among` some rows whose labels the model knows, with a warning that counts the others."""
    own, place = [str(name) for name in model.space.classes], table.place(*model.target.columns)
    new = new_classes(model, truth.names, place)
    has_new = _has_new_class(truth.under(own + new, place), len(own))
    if count := int((among & has_new).sum()):
        warnings.add("new_classes_left_out", place=place.whole(), found=new, count=count)
    return among & ~has_new


def _has_new_class(codes: Array, known_classes: int) -> Bools:
    return np.asarray(codes[:, known_classes:].any(axis=1) if codes.ndim == 2 else codes >= known_classes)
