"""Another model's answers, as columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats, Label, Scale
from seuil.classifier.target import Target
from seuil.decisions.costs import Costs
from seuil.errors import Place, SeuilError
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.options import listed
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import strict_numbers
from seuil.io.reader import Wanted, only
from seuil.io.table import Table, as_text, name_key


@dataclass(frozen=True)
class ScoreColumns:
    """The columns that hold one model's scores, and the class of each when their names say it."""

    names: list[str]
    classes: list[str] | None

    @classmethod
    def find(cls, table: Table, named: Sequence[str], prefix: str | None, target: Target) -> "ScoreColumns":
        """The columns named, or else all those that start with the prefix."""
        start = (prefix or "").casefold()
        names = [table.find(name) for name in named]
        names = names or [n for n in table.frame.columns if n.casefold().startswith(start) and n not in target.columns]
        if not names:
            raise SeuilError("no_prefixed_column", source=table.source, prefix=prefix, names=table.names)
        if len(names) == 1 and prefix is None:
            return cls(names, None)
        return cls(names, [name[len(start) :].strip() if name.casefold().startswith(start) else name for name in names])

    def read(self, table: Table) -> Floats:
        """The scores."""
        columns = [strict_numbers(table, name) for name in self.names]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def keywords(self, truth: Labels | LabelSets, positive: Any) -> dict[str, Any]:
        """What the names say of the classes, as arguments of `gather`. A name may differ from its label by case."""
        spelt: dict[str, Label] = {name_key(str(n)): n for n in truth.names} | {str(n): n for n in truth.names}
        classes = [spelt.get(name, spelt.get(name_key(name), name)) for name in self.classes or ()] or None
        if classes and len(classes) == 1 and isinstance(truth, Labels):
            if positive is not None and str(positive) != str(classes[0]):
                raise SeuilError("score_of_negative", name=self.names[0], positive=positive)
            return {"positive": classes[0]}
        return {"classes": classes, "positive": positive}

    @staticmethod
    def reordered(keywords: dict[str, Any], space: LabelSpace) -> dict[str, Any]:
        """Arguments of `gather`, with the score columns in a space's order if they have its classes."""
        if set(keywords["classes"]) != set(space.classes) or keywords["scores"].ndim == 1:
            return keywords
        order = [keywords["classes"].index(name) for name in space.classes]
        return keywords | {"scores": keywords["scores"][:, order], "classes": space.classes}

    def check_direction(self, table: Table, space: LabelSpace) -> None:
        """Warn of a lone score whose name is that of the class that it is taken not to speak of."""
        negative = str(space.negative_class) if space.task == "binary" and len(self.names) == 1 else None
        if negative and (self.names[0] == negative or self.names[0].endswith(f"p_{negative}")):
            table.warn("score_of_negative", name=self.names[0], positive=space.positive_class)


def needed_columns(options: Mapping[str, Any], costs: Costs | None) -> Wanted:
    """Those that a command's options name."""
    names = [
        name for key in ("target", "score", "predicted", "weights", "groups", "by") for name in listed(options.get(key))
    ]
    return only([*names, *(costs.columns if costs else ())], listed(options.get("score_prefix")))


def judged_rows(table: Table, target: Target, answer_columns: Sequence[str]) -> Table:
    """Without the rows that have no label, nor those that `predict` marked as unreadable."""
    column = table[target.columns[0]]
    if not target.multilabel and as_text(column.unique()).null_count():
        table = table.take(target.labelled_rows(table, as_text(column).is_not_null().to_numpy()))
    for name in answer_columns:
        if (unreadable := marked(table, name, "unreadable")) is not None:
            table.warn("unreadable_rows", source=table.source, count=int(unreadable.sum()))
            table = table.take(np.flatnonzero(~unreadable))
    return table


def marked(table: Table, column: str, status: str) -> Bools | None:
    """If a column was written by `predict`: the rows that have a status, or None if there are none."""
    prefix = _written_prefix(table, column)
    flags = None if prefix is None else (as_text(table[f"{prefix}status"]) == status).fill_null(False).to_numpy()
    return flags if flags is not None and flags.any() else None


def with_best_guesses(table: Table, column: str, review: Bools, multilabel: bool) -> pl.DataFrame:
    """The frame, with a decision for the rows that `predict` sent to review: what its probabilities favour."""
    start = f"{_written_prefix(table, column)}p_"
    names = [name for name in table.frame.columns if name.startswith(start)]
    if not names:
        raise SeuilError("missing_label", place=table.place(column).at(int(review.argmax())))
    classes, chances = np.array([name.removeprefix(start) for name in names]), ScoreColumns(names, None).read(table)
    chances = chances.reshape(len(table), -1)
    guesses = ["|".join(classes[row >= 0.5]) for row in chances] if multilabel else classes[chances.argmax(axis=1)]
    given = table[column].list.join("|") if table[column].dtype.is_nested() else as_text(table[column])
    return table.frame.with_columns(given.zip_with(pl.Series(~review), pl.Series(guesses)))


def table_arguments(table: Table, target: Target, scale: Scale) -> tuple[dict[str, Any], dict[str, Place]]:
    """The weights and groups as arguments of `gather`, and where the truth is."""
    given = {"scale": scale, "weights": target.row_weights(table), "groups": target.row_groups(table)}
    return given, {"truth": table.place(*target.columns)}


def _written_prefix(table: Table, column: str) -> str | None:
    name = table.find(column)
    prefixes = [name.removesuffix("decision")] if name.endswith("decision") else [name.partition("p_")[0]]
    return next((p for p in prefixes if table.has(f"{p}status") and table.has(f"{p}reason")), None)
