"""Another model's answers, as columns of a table. Those that `predict` wrote also tell how it dealt with each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.arrays import Bools, ColumnNames, Floats, Label
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.options import listed
from seuil.inputs.space import LabelSpace
from seuil.inputs.spelling import same_labels, spelling_key, twins
from seuil.io.numbers import parse_numbers, strict_numbers
from seuil.io.table import Table, as_text, name_key
from seuil.pipeline.target import Target

_SAMPLE_ROWS = 1_000
_ROUNDING = 0.02  # by which probabilities that were written with few decimals may miss a total of 1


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

    @property
    def twins(self) -> list[str]:
        """The classes that differ only in spelling, and that have a column each all the same."""
        return twins(self.classes or ())

    def read(self, table: Table) -> Floats:
        """The scores."""
        columns = [strict_numbers(table, name) for name in self.names]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def classes_and_positive(
        self, truth: Labels | LabelSets, positive: Label | None
    ) -> tuple[list[Label] | None, Label | None]:
        """What the columns' names say of the classes. A name may differ from its label in spelling."""
        if self.classes is None:
            return None, positive
        spelt: dict[str, Label] = {name_key(str(n)): n for n in truth.names} | {str(n): n for n in truth.names}
        same = same_labels(self.classes, map(str, truth.names))
        apart = set(self.twins)
        classes = [
            spelt[same[name]] if name in same else name if name in apart else spelt.get(name_key(name), name)
            for name in self.classes
        ]
        if len(classes) == 1 and isinstance(truth, Labels):  # a lone score speaks of the positive class
            if positive is not None and spelling_key(str(positive)) != spelling_key(str(classes[0])):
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
    table = target.with_labels(table, warnings)
    for name in answer_columns:
        unreadable = rows_of_status(table, name, "unreadable")
        if unreadable is not None:
            warnings.add("unreadable_rows", source=table.source, count=int(unreadable.sum()))
            table = table.take(np.flatnonzero(~unreadable))
    return table


def gives_one_class(table: Table, answers: AnswerOptions, target: ColumnNames | None) -> bool:
    """Whether a model's answers show that it picks one class a row: by its decisions, or by scores that add up to 1."""
    columns = ScoreColumns.find(table, answers, Target(tuple(map(table.find, listed(target)))))
    if columns is None:
        if answers.predicted is None or table[answers.predicted].dtype.is_nested():
            return False
        separators = r"[|;,#]" if _written_prefix(table, answers.predicted) is None else r"\|"
        return not as_text(table[answers.predicted].head(_SAMPLE_ROWS)).str.contains(separators).any()
    if len(columns.names) == 1:
        return True
    sample = table.take(np.arange(min(len(table), _SAMPLE_ROWS)))
    totals = np.sum([parse_numbers(sample, name).values for name in columns.names], axis=0)
    return not (np.abs(totals - 1) > _ROUNDING).any()


def predicted_twins(table: Table, column: str) -> list[str]:
    """If `predict` wrote a column of decisions, its model's classes that differ only in spelling."""
    prefix = _written_prefix(table, column)
    if prefix is None:
        return []
    return twins(name.removeprefix(f"{prefix}p_") for name in table.names if name.startswith(f"{prefix}p_"))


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
    # The prefix may itself hold `p_`, as `exp_` does, and a class may end with `decision`.
    prefixes = [name.removesuffix("decision")] if name.endswith("decision") else []
    prefixes += [name[: found.start()] for found in re.finditer("p_", name)]
    return next((own for own in prefixes if table.has(f"{own}status") and table.has(f"{own}reason")), None)
