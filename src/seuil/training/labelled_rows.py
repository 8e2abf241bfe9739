"""A table's usable rows, with their truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from seuil.arrays import Array, Floats, Ints, Label, Scale
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import Labels, LabelSets, sorted_labels
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.io.selection import CORRECTED, read_lists
from seuil.io.table import Table
from seuil.pipeline.target import Target
from seuil.training.checks import check_target, suspect_lists


@dataclass(frozen=True)
class LabelledRows:
    """Rows that have a label and some weight."""

    table: Table
    target: Target
    labels: Labels | LabelSets
    weights: Floats | None
    groups: Ints | None

    @classmethod
    def read(
        cls, table: Table, target: Target, warnings: WarningLog, known: Sequence[Label] = (), *, to_learn: bool = False
    ) -> tuple[Self, Ints]:
        """Read and check a table's truth, spelt as `known` labels are. Also give the numbers of the usable rows."""
        table, labels, rows = target.usable(table, warnings, known, to_learn=to_learn)
        if isinstance(labels, Labels):
            check_target(labels, table, target.columns[0])
            warnings.extend(suspect_lists(labels, table, target.columns[0]))
        elif not labels.flags.any():
            raise SeuilError("no_labels", place=table.place(*target.columns).whole())
        return cls(table, target, labels, target.row_weights(table), target.row_groups(table)), rows

    def __len__(self) -> int:
        return len(self.table)

    @property
    def truth(self) -> Array:
        """Class codes, or a yes/no matrix."""
        return self.labels.codes if isinstance(self.labels, Labels) else self.labels.flags

    @property
    def weighted(self) -> bool:
        """Whether some rows weigh more than others."""
        return self.weights is not None and bool(np.ptp(self.weights))

    def take(self, rows: Ints) -> Self:
        """Some rows, which keep every class."""
        labels = self.labels
        return replace(
            self,
            table=self.table.take(rows),
            labels=replace(labels, codes=labels.codes[rows]) if isinstance(labels, Labels) else labels.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def without_empty_classes(self) -> Self:
        """The rows, without the classes that none of them has."""
        return replace(self, labels=self.labels.without_unused())

    def with_classes(self, names: Sequence[Label]) -> Self:
        """The rows, with more classes, which none of them has."""
        labels, every = self.labels, list(dict.fromkeys([*self.labels.names, *names]))
        if isinstance(labels, Labels):
            return replace(self, labels=Labels(every, labels.codes.astype(np.int32)))
        return replace(
            self, labels=LabelSets(every, np.pad(labels.flags, ((0, 0), (0, len(every) - len(labels.names)))))
        )

    def as_corrected(self) -> Self:
        """The rows with the labels to learn: those that a person put in place of their own, where there are such."""
        corrected = {row: own for row, own in enumerate(read_lists(self.table, CORRECTED)) if own is not None}
        if not corrected:
            return self
        rows = self.with_classes([name for own in corrected.values() for name in own])
        names, truth = rows.labels.names, rows.truth.copy()
        for row, own in corrected.items():
            truth[row] = names.index(own[0]) if truth.ndim == 1 else [name in own for name in names]
        return replace(rows, labels=Labels(names, truth) if truth.ndim == 1 else LabelSets(names, truth))

    def in_order_of(self, space: LabelSpace) -> Self:
        """The rows, with the classes numbered as a space numbers them."""
        names: list[Label] = [str(name) for name in space.classes]
        truth = self.labels.under(names, self.table.place(*self.target.columns))
        return replace(self, labels=Labels(names, truth) if truth.ndim == 1 else LabelSets(names, truth))

    def beside(self, scores: Floats, space: LabelSpace, scale: Scale = "logit") -> Predictions:
        """A model's scores of these rows, beside their truth."""
        weights, unit = (None, 1.0) if self.weights is None else scaled_weights(self.weights)
        return Predictions(
            space, self.truth, scores=scores, scale=scale, weights=weights, unit=unit, groups=self.groups
        )

    def native_classes(self, names: Sequence[Label]) -> list[Label]:
        """Classes as a frame's own integers or booleans, if it has those. In a file they are always text."""
        if not self.table.in_memory or len(self.target.columns) > 1:
            return list(names)
        dtype: Any = self.table[self.target.columns[0]].dtype
        if isinstance(dtype, pl.List):
            dtype = dtype.inner
        if dtype == pl.Boolean:
            return [name == "True" for name in names]
        whole = dtype.is_numeric() and all(str(name).lstrip("-").isdecimal() for name in names)
        return [int(name) if whole else name for name in names]

    def label_space(self, positive: Label | None, must_be_named: bool, warnings: WarningLog) -> LabelSpace:
        """The task and its classes. Of two, the rarer is positive by default, unless one `must_be_named`."""
        target, classes = self.target, self.labels.names
        if len(target.columns) == 1:
            classes = sorted_labels(self.native_classes(classes))
        if not target.multilabel and len(classes) < 2:
            raise SeuilError("one_class_in", place=self.table.place(*target.columns).whole(), value=classes[0])
        if target.multilabel or len(classes) > 2:
            if positive is not None:
                raise SeuilError("positive_needs_binary", count=len(classes), classes=classes)
            return LabelSpace("multilabel" if target.multilabel else "multiclass", tuple(classes))
        space = LabelSpace("binary", tuple(classes))
        index = obvious_positive(classes) if positive is None else space.find(positive, "positive")
        if index is None:
            if must_be_named:
                raise SeuilError("which_positive", classes=classes, example=classes[0])
            index = int(np.bincount(self.in_order_of(space).truth).argmin())
            warnings.add("positive_is_rarer", positive=classes[index])
        return replace(space, positive=index)
