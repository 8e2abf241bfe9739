"""Where a table keeps its truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Bools, ColumnNames, Floats, Ints, Label
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.columns import check_weights
from seuil.inputs.labels import Labels, LabelSets, read_groups, read_labels
from seuil.io.annotations import annotated, is_labelling_export, warn_of_repeated_tasks
from seuil.io.labels import ListSizes, flag_column, has_label, label_columns, label_lists
from seuil.io.numbers import strict_numbers
from seuil.io.selection import CHOSEN, SKIPPED, Selection, how_chosen
from seuil.io.table import Table, as_text
from seuil.persistence.schema import stored


@dataclass(frozen=True)
class LabelOptions:
    """The options that say where the truth is and how to read it, as the user gave them."""

    target: ColumnNames | None = None
    positive: Label | None = None
    multilabel: bool = False
    label_separator: str | None = None
    weights: str | None = None
    groups: str | None = None
    id: str | None = None


@stored("target")
@dataclass(frozen=True)
class Target:
    """One column of labels or of label lists, or a 0/1 column for each label; and the rows' weights, groups and ids."""

    columns: tuple[str, ...]
    multilabel: bool = False
    separator: str | None = None
    weights: str | None = None
    groups: str | None = None
    id: str | None = None
    fasttext: bool = False  # whether it came from a file in fastText's format

    @classmethod
    def find(
        cls,
        table: Table,
        options: LabelOptions,
        warnings: WarningLog,
        known: Iterable[Label] = (),
        *,
        may_be_single: Callable[[], bool] = lambda: True,
    ) -> Self:
        """The columns that the options name, spelt as the table spells them.

        Lists make the task multilabel. In a labelling tool's export, or written as text, they do not if none has two
        labels and the task `may_be_single`.
        """
        if options.target is None:
            raise SeuilError("which_target", source=table.source, names=table.names)
        named = options.target if isinstance(options.target, list | tuple) else [options.target]
        columns = tuple(dict.fromkeys(map(table.find, named)))
        separator = options.label_separator
        multilabel = bool(options.multilabel) or separator is not None or len(columns) > 1
        has_lists = table[columns[0]].dtype.is_nested()
        multilabel = multilabel or (has_lists and not is_labelling_export(table))
        sizes = None if multilabel else ListSizes.of(table, columns[0])
        if sizes is not None:
            # One label that rows have or lack is no choice between classes.
            multilabel = sizes.longest > 1 or (sizes.empty > 0 and sizes.distinct == 1) or not may_be_single()
            if sizes.empty and not multilabel:
                warnings.add("lists_of_one", place=table.place(*columns).whole(), count=sizes.empty)
        weights = None if options.weights is None else table.find(options.weights)
        groups = None if options.groups is None else table.find(options.groups)
        row_id = None if options.id is None else table.find(options.id)
        if row_id in columns:
            raise SeuilError("id_is_target", name=row_id)
        target = cls(columns, multilabel, separator, weights, groups, row_id, table.options.fasttext)
        if groups is None:
            warn_of_repeated_tasks(table, columns[0], warnings)
        if multilabel and len(columns) == 1:
            return replace(target, separator=label_lists(table, columns, separator, WarningLog(), map(str, known))[1])
        return target

    def read(
        self, table: Table, warnings: WarningLog, others: Sequence[str] = (), known: Iterable[Label] = ()
    ) -> list[Labels | LabelSets]:
        """The truth, then `others`, which are columns of decisions. All are spelt alike, and as `known` labels are."""
        place, spellings = table.place(*self.columns), [str(name) for name in known]
        if len(self.columns) > 1:
            truth = LabelSets(list(self.columns), np.column_stack([flag_column(table, name) for name in self.columns]))
            lists, _ = label_lists(table, others, self.separator, warnings, self.columns)
            return [truth, *(read_labels(column, place) for column in lists)]
        names = [*self.columns, *others]
        if self.multilabel:
            lists, _ = label_lists(table, names, self.separator, warnings, spellings)
            return [read_labels(column, place) for column in lists]
        return [read_labels(column, place) for column in label_columns(table, names, warnings, spellings)]

    def row_weights(self, table: Table) -> Floats | None:
        """The weights, checked."""
        if self.weights is None:
            return None
        weights = strict_numbers(table, self.weights)
        check_weights(weights, table.place(self.weights))
        return weights

    def row_groups(self, table: Table) -> Ints | None:
        """Each row's group."""
        return None if self.groups is None else read_groups(as_text(table[self.groups]), table.place(self.groups))

    def usable(
        self, table: Table, warnings: WarningLog, known: Iterable[Label] = (), *, to_learn: bool = False
    ) -> tuple[Table, Labels | LabelSets, Ints]:
        """The rows that have a label and some weight, their truth, and their numbers. The others are warned of.

        Rows that a model picked for labelling are usable only `to_learn` from.
        """
        (truth,) = self.read(table, warnings, known=known)
        labelled = annotated(table, self.columns[0])
        if isinstance(truth, Labels):
            labelled &= truth.codes >= 0
        rows = self.labelled_rows(table, labelled, warnings)
        if not to_learn:
            rows = _not_picked(table, rows, warnings)
        weights = None if self.weights is None else self.row_weights(table.take(rows))
        if weights is not None and not weights.all():
            warnings.add("weightless_rows", source=table.source, count=int((weights == 0).sum()))
            rows = rows[weights > 0]
        if len(rows) == len(table):
            return table, truth, rows
        return table.take(rows), truth.take(rows), rows

    def with_labels(self, table: Table, warnings: WarningLog) -> Table:
        """The table without the rows that have no label or that a model picked, with warnings that count them."""
        labelled = annotated(table, self.columns[0])
        filled = None if self.multilabel else has_label(table, self.columns[0])
        if filled is not None:
            labelled &= filled
        if labelled.all() and not table.has(CHOSEN):
            return table
        return table.take(_not_picked(table, self.labelled_rows(table, labelled, warnings), warnings))

    def labelled_rows(self, table: Table, labelled: Bools, warnings: WarningLog) -> Ints:
        """The numbers of the rows that have a truth, with a warning that counts the others."""
        place = table.place(*self.columns)
        if not labelled.any():
            raise SeuilError("no_labels", place=place.whole())
        skipped = (how_chosen(table) == SKIPPED).to_numpy() if table.has(CHOSEN) else np.zeros_like(labelled)
        if skipped.any():
            warnings.add("random_rows_skipped", source=table.source, count=int(skipped.sum()))
        if (empty := ~labelled & ~skipped).any():
            warnings.add("unlabelled_rows", place=place.at(int(empty.argmax())), count=int(empty.sum()))
        return np.flatnonzero(labelled)


def _not_picked(table: Table, rows: Ints, warnings: WarningLog) -> Ints:
    """Those among some rows that can judge a model, with a warning that counts the others."""
    if not table.has(CHOSEN):
        return rows
    picked = Selection.of(table).picked[rows]
    if picked.all():
        raise SeuilError("only_picked_rows", source=table.source)
    if picked.any():
        warnings.add("picked_rows_left_out", source=table.source, count=int(picked.sum()))
    return rows[~picked]
