"""Where a table keeps its truth."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Bools, Floats, Ints, Label
from seuil.errors import SeuilError
from seuil.inputs.columns import check_weights
from seuil.inputs.labels import Labels, LabelSets, read_groups, read_labels
from seuil.io.labels import flag_column, label_columns, label_lists
from seuil.io.numbers import strict_numbers
from seuil.io.table import Table, as_text
from seuil.persistence.schema import stored


@stored("target")
@dataclass(frozen=True)
class Target:
    """One column of labels or of label lists, or a 0/1 column for each label; and the rows' weights and groups."""

    columns: tuple[str, ...]
    multilabel: bool = False
    separator: str | None = None
    weights: str | None = None
    groups: str | None = None

    @classmethod
    def among(cls, table: Table, options: Mapping[str, Any]) -> Self:
        """From those of a call's options that bear on it, with the columns spelt as the table spells them."""
        target, separator, weights, groups = map(options.get, ("target", "label_separator", "weights", "groups"))
        multilabel = bool(options.get("multilabel"))
        if target is None:
            raise SeuilError("which_target", source=table.source, names=table.names)
        columns = tuple(dict.fromkeys(map(table.find, target if isinstance(target, list | tuple) else [target])))
        lists = multilabel or separator is not None or len(columns) > 1 or table[columns[0]].dtype.is_nested()
        found = cls(
            columns, lists, separator, *(None if name is None else table.find(name) for name in (weights, groups))
        )
        if lists and len(columns) == 1:
            return replace(found, separator=label_lists(table, columns, separator)[1])
        return found

    def read(
        self, table: Table, others: Sequence[str] = (), known: Iterable[Label] = ()
    ) -> tuple[list[Labels | LabelSets], Bools]:
        """The truth, then columns of decisions spelt alike; and which rows have a truth."""
        place, spellings = table.place(*self.columns), [str(name) for name in known]
        if len(self.columns) > 1:
            flags = np.column_stack([flag_column(table, name) for name in self.columns])
            lists = label_lists(table, others, self.separator, self.columns)[0]
            return [LabelSets(list(self.columns), flags), *(read_labels(c, place) for c in lists)], np.ones(
                len(table), np.bool_
            )
        names = [*self.columns, *others]
        columns = (
            label_lists(table, names, self.separator, spellings)[0]
            if self.multilabel
            else label_columns(table, names, spellings)
        )
        read = [read_labels(column, place) for column in columns]
        return read, read[0].codes >= 0 if isinstance(read[0], Labels) else np.ones(len(table), np.bool_)

    def row_weights(self, table: Table) -> Floats | None:
        """The weights, checked."""
        if self.weights is None:
            return None
        check_weights(weights := strict_numbers(table, self.weights), table.place(self.weights))
        return weights

    def row_groups(self, table: Table) -> Ints | None:
        """Each row's group."""
        return None if self.groups is None else read_groups(as_text(table[self.groups]), table.place(self.groups))

    def usable(self, table: Table, known: Iterable[Label] = ()) -> tuple[Table, Labels | LabelSets, Ints]:
        """The rows that have a label and some weight, their truth, and their numbers; the others are counted."""
        (truth,), labelled = self.read(table, (), known)
        rows = self.labelled_rows(table, labelled)
        if (weights := self.row_weights(table.take(rows))) is not None and not weights.all():
            table.warn("weightless_rows", source=table.source, count=int((weights == 0).sum()))
            rows = rows[weights > 0]
        return (table, truth, rows) if len(rows) == len(table) else (table.take(rows), truth.take(rows), rows)

    def labelled_rows(self, table: Table, labelled: Bools) -> Ints:
        """The numbers of the rows that have a truth, with a warning that counts the others."""
        place = table.place(*self.columns)
        if not labelled.any():
            raise SeuilError("no_labels", place=place.whole())
        if not labelled.all():
            table.warn("unlabelled_rows", place=place.at(int(labelled.argmin())), count=int((~labelled).sum()))
        return np.flatnonzero(labelled)
