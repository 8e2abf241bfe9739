"""The labels that batches of rows hold, added up: all that it takes to name the classes of them all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seuil.arrays import Floats, Label
from seuil.errors import SeuilError
from seuil.inputs.gather import ARGUMENTS, class_names, space_of
from seuil.inputs.labels import Labels, LabelSets, sorted_labels
from seuil.inputs.space import LabelSpace
from seuil.messages import Message
from seuil.persistence.schema import stored

Uses = dict[Label, Floats]  # for each label: its rows, those of them that have weight, and their weight


@stored("label_counts")
@dataclass(frozen=True)
class LabelCounts:
    """`total` is as `Uses` has it, for all the rows."""

    truth: Uses
    predicted: Uses | None
    total: Floats
    multilabel: bool
    positional: tuple[bool, ...]

    @classmethod
    def of(
        cls, truth: Labels | LabelSets, predicted: Labels | LabelSets | None, weights: Floats | None
    ) -> "LabelCounts":
        """Of one batch, whose columns are of one length."""
        sides = [truth] if predicted is None else [truth, predicted]
        if len({type(side) for side in sides}) > 1:
            raise SeuilError("one_side_multilabel")
        amounts = [None] if weights is None else [None, weights > 0, weights]
        total = np.resize([len(truth) if amount is None else amount.sum() for amount in amounts], 3).astype(np.float64)
        positional = tuple(getattr(side, "positional", False) for side in sides)
        own, *other_uses = (_uses(side, amounts) for side in sides)
        return cls(own, next(iter(other_uses), None), total, isinstance(truth, LabelSets), positional)

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        if (self.multilabel, self.positional) != (other.multilabel, other.positional):
            raise SeuilError("batches_differ")
        predicted = None if self.predicted is None else _added(self.predicted, other.predicted or {})
        return replace(self, truth=_added(self.truth, other.truth), predicted=predicted, total=self.total + other.total)

    def respelt(self, spelling: Mapping[Any, Label]) -> "LabelCounts":
        """With some labels taken for others."""

        def changed(uses: Uses) -> Uses:
            found: Uses = {}
            for name, amounts in uses.items():
                spelt = spelling.get(name, name)
                found[spelt] = found.get(spelt, 0) + amounts
            return {name: found[name] for name in sorted_labels(found)} if spelling else uses

        return replace(self, truth=changed(self.truth), predicted=self.predicted and changed(self.predicted))

    @property
    def sides(self) -> list[Labels | LabelSets]:
        """The truth and the decisions, with their names and no rows."""
        sides: list[Labels | LabelSets] = []
        for uses, positional in zip((self.truth, self.predicted or {}), self.positional, strict=False):
            flags, weighed = np.zeros((0, len(uses)), np.bool_), [name for name, amounts in uses.items() if amounts[1]]
            sides.append(LabelSets(list(uses), flags, positional) if self.multilabel else Labels(weighed, np.arange(0)))
        return sides

    def space(self, scores: tuple[int, ...] | None, given: Mapping[str, Any], warnings: list[Message]) -> LabelSpace:
        """What `gather` finds, from the shape of a row's scores and its `classes`, `positive`, `headers`, `places`."""
        read: dict[str, Any] = dict(zip(("truth", "predicted"), self.sides, strict=False))
        read |= {} if scores is None else {"scores": np.zeros((0, *scores))}
        at = ARGUMENTS | given.get("places", {})
        if not self.total[1]:
            raise SeuilError("all_weights_zero", place=at["weights"].whole())
        names = class_names(read, list(self.truth), given.get("classes"), given.get("headers"), at)
        return space_of(read, names, given.get("positive"), False, at, warnings)

    def amounts(self, space: LabelSpace) -> Floats:
        """A column for each class of the truth, as `Uses` has it."""
        own = list(self.truth.values()) if self.positional[0] else None
        by_name = {str(name): amounts for name, amounts in self.truth.items()}
        return np.array(own or [by_name.get(str(name), np.zeros(3)) for name in space.classes]).T


def _uses(labels: Labels | LabelSets, amounts: list[Any]) -> Uses:
    if isinstance(labels, LabelSets):
        sums = [labels.flags.sum(axis=0) if amount is None else (amount * 1.0) @ labels.flags for amount in amounts]
    else:
        sums = [np.bincount(labels.codes.astype(np.int64) + 1, amount, len(labels.names) + 1)[1:] for amount in amounts]
    return dict(zip(labels.names, np.resize(sums, (3, len(labels.names))).T.astype(np.float64), strict=True))


def _added(one: Uses, other: Uses) -> Uses:
    """Columns that are named alike in every batch keep their order."""
    names = list(one) if one.keys() == other.keys() else sorted_labels([*one, *other])
    return {name: one.get(name, np.zeros(3)) + other.get(name, 0) for name in names}
