"""The labels that batches of rows hold, added up: all that it takes to name the classes of them all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seuil.arrays import Array, Floats, Label
from seuil.errors import Place, SeuilError
from seuil.inputs.gather import argument_places, class_names, space_of
from seuil.inputs.labels import Labels, LabelSets, sorted_labels
from seuil.inputs.space import LabelSpace
from seuil.messages import Message
from seuil.persistence.schema import stored

# Rows are counted in three ways, in an array: how many there are, how many of them have weight, and their weight.
CountsByLabel = dict[Label, Floats]
_ROWS_WITH_WEIGHT = 1  # the index of the second count


@stored("label_counts")
@dataclass(frozen=True)
class LabelCounts:
    """For each label of the truth and of the decisions: its rows, those of them that have weight, and their weight."""

    truth: CountsByLabel
    predicted: CountsByLabel | None
    total: Floats  # the three counts of all the rows
    multilabel: bool
    positional: tuple[bool, ...]  # whether the truth, and the decisions if any, came as a matrix with no names

    @classmethod
    def of(
        cls, truth: Labels | LabelSets, predicted: Labels | LabelSets | None, weights: Floats | None
    ) -> "LabelCounts":
        """Count the labels of one batch, whose columns are of one length."""
        sides = [truth] if predicted is None else [truth, predicted]
        if len({type(side) for side in sides}) > 1:
            raise SeuilError("one_side_multilabel")
        if weights is None:
            has_weight = None
            total = np.full(3, len(truth), np.float64)
        else:
            has_weight = weights > 0
            total = np.array([len(truth), has_weight.sum(), weights.sum()], np.float64)
        return cls(
            truth=_count_by_label(truth, has_weight, weights),
            predicted=None if predicted is None else _count_by_label(predicted, has_weight, weights),
            total=total,
            multilabel=isinstance(truth, LabelSets),
            positional=tuple(isinstance(side, LabelSets) and side.positional for side in sides),
        )

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        if (self.multilabel, self.positional) != (other.multilabel, other.positional):
            raise SeuilError("batches_differ")
        predicted = None if self.predicted is None else _added(self.predicted, other.predicted or {})
        return replace(self, truth=_added(self.truth, other.truth), predicted=predicted, total=self.total + other.total)

    def respelt(self, spelling: Mapping[Any, Label]) -> "LabelCounts":
        """The counts once each label that is a key of `spelling` is replaced by its value."""
        if not spelling:
            return self
        predicted = None if self.predicted is None else _respelt(self.predicted, spelling)
        return replace(self, truth=_respelt(self.truth, spelling), predicted=predicted)

    @property
    def sides(self) -> list[Labels | LabelSets]:
        """The truth, and the decisions if any, with their names and no rows."""
        sides: list[Labels | LabelSets] = []
        for by_label, positional in zip((self.truth, self.predicted or {}), self.positional, strict=False):
            if self.multilabel:
                sides.append(LabelSets(list(by_label), np.zeros((0, len(by_label)), np.bool_), positional))
            else:
                names = [name for name, counts in by_label.items() if counts[_ROWS_WITH_WEIGHT]]
                sides.append(Labels(names, np.arange(0)))
        return sides

    def space(
        self,
        score_shape: tuple[int, ...] | None,
        warnings: list[Message],
        *,
        classes: Any = None,
        positive: Any = None,
        headers: list[Any] | None = None,
        places: Mapping[str, Place] | None = None,
    ) -> LabelSpace:
        """The label space that `gather` would find in all the rows at once.

        `score_shape` is that of one row's scores, or None without scores, and `headers` are the names of their columns.
        """
        places = argument_places(places)
        if not self.total[_ROWS_WITH_WEIGHT]:
            raise SeuilError("all_weights_zero", place=places["weights"].whole())
        sides = self.sides
        names = class_names(
            sides[0],
            sides[1] if len(sides) > 1 else None,
            score_shape,
            all_truth_names=list(self.truth),
            classes=classes,
            headers=headers,
            places=places,
        )
        return space_of(
            names, score_shape, warnings, multilabel=self.multilabel, positive=positive, symmetric=False, places=places
        )

    def amounts(self, space: LabelSpace) -> Floats:
        """The truth's counts, with a column for each class: its rows, those that have weight, and their weight."""
        if self.positional[0] and self.truth:
            return np.array(list(self.truth.values())).T
        by_name = {str(name): counts for name, counts in self.truth.items()}
        return np.array([by_name.get(str(name), np.zeros(3)) for name in space.classes]).T


def _count_by_label(labels: Labels | LabelSets, has_weight: Array | None, weights: Floats | None) -> CountsByLabel:
    rows = _sum_by_label(labels, None)
    if weights is None:
        counts = [rows, rows, rows]
    else:
        counts = [rows, _sum_by_label(labels, has_weight), _sum_by_label(labels, weights)]
    return dict(zip(labels.names, np.array(counts, np.float64).T, strict=True))


def _sum_by_label(labels: Labels | LabelSets, values: Array | None) -> Array:
    """For each label, the sum of its rows' values; without values, the number of its rows."""
    if isinstance(labels, LabelSets):
        if values is None:
            return np.asarray(labels.flags.sum(axis=0))
        return np.asarray(values.astype(np.float64) @ labels.flags)
    # Missing labels, whose code is −1, go to a first bin that is dropped.
    return np.bincount(labels.codes.astype(np.int64) + 1, values, minlength=len(labels.names) + 1)[1:]


def _respelt(by_label: CountsByLabel, spelling: Mapping[Any, Label]) -> CountsByLabel:
    merged: CountsByLabel = {}
    for name, counts in by_label.items():
        new_name = spelling.get(name, name)
        merged[new_name] = merged.get(new_name, 0) + counts
    return {name: merged[name] for name in sorted_labels(merged)}


def _added(one: CountsByLabel, other: CountsByLabel) -> CountsByLabel:
    """The sum of two batches' counts. Columns that are named alike in every batch keep their order."""
    names = list(one) if one.keys() == other.keys() else sorted_labels([*one, *other])
    return {name: one.get(name, np.zeros(3)) + other.get(name, 0) for name in names}
