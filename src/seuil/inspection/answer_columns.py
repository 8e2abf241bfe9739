"""Another model's answers, as columns of a table. Those that `predict` wrote also tell how it dealt with each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.arrays import Bools, ColumnNames, Floats, Label
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.options import listed
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import strict_numbers
from seuil.io.table import Table, as_text, name_key
from seuil.pipeline.target import Target


@dataclass(frozen=True)
class AnswerOptions:
    """The options that name one model's columns."""

    score: ColumnNames | None = None
    score_prefix: str | None = None
    predicted: str | None = None


@dataclass(frozen=True)
class ScoreColumns:
    """The columns that hold one model's scores, and the class of each when their names say it."""

    names: list[str]
    classes: list[str] | None

    @classmethod
    def find(cls, table: Table, options: AnswerOptions, target: Target) -> "ScoreColumns | None":
        """The columns named, or else all those that start with the prefix. None if the options give neither."""
        named, prefix = listed(options.score), options.score_prefix
        if not named and prefix is None:
            return None
        start = (prefix or "").casefold()
        names = [table.find(name) for name in named]
        if not names:
            names = [n for n in table.frame.columns if n.casefold().startswith(start) and n not in target.columns]
        if not names:
            raise SeuilError("no_prefixed_column", source=table.source, prefix=prefix, names=table.names)
        if len(names) == 1 and prefix is None:
            return cls(names, None)
        return cls(names, [name[len(start) :].strip() if name.casefold().startswith(start) else name for name in names])

    def read(self, table: Table) -> Floats:
        """The scores."""
        columns = [strict_numbers(table, name) for name in self.names]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def classes_and_positive(
        self, truth: Labels | LabelSets, positive: Label | None
    ) -> tuple[list[Label] | None, Label | None]:
        """What the columns' names say of the classes. A name may differ from its label by case."""
        if self.classes is None:
            return None, positive
        spelt: dict[str, Label] = {name_key(str(n)): n for n in truth.names} | {str(n): n for n in truth.names}
        classes = [spelt.get(name, spelt.get(name_key(name), name)) for name in self.classes]
        if len(classes) == 1 and isinstance(truth, Labels):  # a lone score speaks of the positive class
            if positive is not None and str(positive) != str(classes[0]):
                raise SeuilError("score_of_negative", name=self.names[0], positive=positive)
            return None, classes[0]
        return classes, positive

    def check_direction(self, space: LabelSpace, warnings: WarningLog) -> None:
        """Warn of a lone score whose name is that of the class that it is taken not to speak of."""
        if space.task != "binary" or len(self.names) != 1:
            return
        name, negative = self.names[0], str(space.negative_class)
        if name == negative or name.endswith(f"p_{negative}"):
            warnings.add("score_of_negative", name=name, positive=space.positive_class)


def answered_rows(table: Table, target: Target, answer_columns: Sequence[str], warnings: WarningLog) -> Table:
    """The table without the rows that have no label, nor those that `predict` marked as unreadable."""
    column = table[target.columns[0]]
    if not target.multilabel and as_text(column.unique()).null_count():
        table = table.take(target.labelled_rows(table, as_text(column).is_not_null().to_numpy(), warnings))
    for name in answer_columns:
        unreadable = rows_of_status(table, name, "unreadable")
        if unreadable is not None:
            warnings.add("unreadable_rows", source=table.source, count=int(unreadable.sum()))
            table = table.take(np.flatnonzero(~unreadable))
    return table


def rows_of_status(table: Table, column: str, status: str) -> Bools | None:
    """The rows to which `predict` gave a status. None if there are none, or if it did not write the column."""
    prefix = _written_prefix(table, column)
    if prefix is None:
        return None
    flags = (as_text(table[f"{prefix}status"]) == status).fill_null(False).to_numpy()
    return flags if flags.any() else None


def with_best_guesses(table: Table, column: str, review: Bools, multilabel: bool) -> Table:
    """The table, with a decision for the rows that `predict` sent to review: what its probabilities favour."""
    start = f"{_written_prefix(table, column)}p_"
    names = [name for name in table.frame.columns if name.startswith(start)]
    if not names:
        raise SeuilError("missing_label", place=table.place(column).at(int(review.argmax())))
    classes = np.array([name.removeprefix(start) for name in names])
    chances = ScoreColumns(names, None).read(table).reshape(len(table), -1)
    guesses = ["|".join(classes[row >= 0.5]) for row in chances] if multilabel else classes[chances.argmax(axis=1)]
    given = table[column].list.join("|") if table[column].dtype.is_nested() else as_text(table[column])
    return replace(table, frame=table.frame.with_columns(given.zip_with(pl.Series(~review), pl.Series(guesses))))


def _written_prefix(table: Table, column: str) -> str | None:
    """What `predict` put before the names of its columns, if this column is one of them."""
    name = table.find(column)
    prefix = name.removesuffix("decision") if name.endswith("decision") else name.partition("p_")[0]
    return prefix if table.has(f"{prefix}status") and table.has(f"{prefix}reason") else None
