"""A table's usable rows, with their truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from seuil.arrays import Array, Floats, Ints, Label
from seuil.classifier.target import Target
from seuil.errors import SeuilError
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import Labels, LabelSets, sorted_labels
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.io.table import Table
from seuil.training.checks import check_target, suspect_lists


@dataclass(frozen=True)
class Labelled:
    """Rows that have a label and some weight."""

    table: Table
    labels: Labels | LabelSets
    weights: Floats | None
    groups: Ints | None

    @classmethod
    def of(cls, table: Table, target: Target) -> tuple[Self, Ints]:
        """Read and check the truth. Also give the numbers of the rows that were usable."""
        table, labels, rows = target.usable(table)
        if isinstance(labels, Labels):
            check_target(labels, table, target.columns[0])
            table.warnings.extend(suspect_lists(labels, table, target.columns[0]))
        elif not labels.flags.any():
            raise SeuilError("no_labels", place=table.place(*target.columns).whole())
        return cls(table, labels, target.row_weights(table), target.row_groups(table)), rows

    @property
    def truth(self) -> Array:
        """Class codes, or a yes/no matrix."""
        return self.labels.codes if isinstance(self.labels, Labels) else self.labels.flags

    def take(self, rows: Ints) -> Self:
        """Some rows, which keep every class."""
        labels = (
            replace(self.labels, codes=self.labels.codes[rows])
            if isinstance(self.labels, Labels)
            else self.labels.take(rows)
        )
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.table.take(rows), labels, weights, None if self.groups is None else self.groups[rows])

    def narrowed(self) -> Self:
        """Without the classes that none of its rows has."""
        if isinstance(self.labels, Labels):
            return replace(self, labels=self.labels.take(np.arange(len(self.labels))))
        used = np.flatnonzero(self.labels.flags.any(axis=0))
        return replace(self, labels=LabelSets([self.labels.names[k] for k in used], self.labels.flags[:, used]))

    def in_order_of(self, space: LabelSpace, target: Target) -> Self:
        """With the classes numbered as the space numbers them."""
        names: list[Label] = [str(name) for name in space.classes]
        truth = self.labels.under(names, self.table.place(*target.columns))
        return replace(self, labels=Labels(names, truth) if truth.ndim == 1 else LabelSets(names, truth))

    def scored(self, space: LabelSpace, scores: Floats, scale: Any = "logit") -> Predictions:
        """These rows beside a model's scores."""
        weights, unit = (None, 1.0) if self.weights is None else scaled_weights(self.weights)
        return Predictions(space, self.truth, None, scores, scale, None, weights, unit, self.groups)


def native_classes(names: Sequence[Label], table: Table, target: Target) -> list[Label]:
    """Classes as a frame's own integers or booleans, if it has those. In a file they are always text."""
    dtype: Any = table[target.columns[0]].dtype
    dtype = dtype.inner if isinstance(dtype, pl.List) else dtype
    if not table.in_memory or len(target.columns) > 1:
        return list(names)
    if dtype == pl.Boolean:
        return [name == "True" for name in names]
    whole = dtype.is_numeric() and all(str(name).lstrip("-").isdecimal() for name in names)
    return [int(name) if whole else name for name in names]


def label_space(rows: Labelled, target: Target, positive: Any, must_be_named: bool) -> LabelSpace:
    """The classes; the rarer of two is positive by default."""
    table = rows.table
    classes = (
        sorted_labels(native_classes(rows.labels.names, table, target))
        if len(target.columns) == 1
        else rows.labels.names
    )
    if not target.multilabel and len(classes) < 2:
        raise SeuilError("one_class_in", place=table.place(*target.columns).whole(), value=classes[0])
    if target.multilabel or len(classes) > 2:
        if positive is not None:
            raise SeuilError("positive_needs_binary", count=len(classes), classes=classes)
        return LabelSpace("multilabel" if target.multilabel else "multiclass", tuple(classes))
    space = LabelSpace("binary", tuple(classes))
    if positive is not None:
        return replace(space, positive=space.find(positive, "positive"))
    if (index := obvious_positive(classes)) is None:
        if must_be_named:
            raise SeuilError("which_positive", classes=classes, example=classes[0])
        index = int(np.bincount(rows.in_order_of(space, target).truth).argmin())
        table.warn("positive_is_rarer", positive=classes[index])
    return replace(space, positive=index)
