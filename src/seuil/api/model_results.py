"""What `Classifier.describe` and `Classifier.monitor` give."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from seuil.api.results import Result
from seuil.arrays import Label
from seuil.evaluation.estimates import Estimate
from seuil.evaluation.evaluation_result import as_json
from seuil.evaluation.subject import Subject
from seuil.messages import Message
from seuil.persistence.schema import stored


@dataclass(frozen=True, repr=False, eq=False)
class PlainResult(Result):
    """A result that is held in the shape of its JSON."""

    _described: dict[str, Any]
    _subject: Subject | None = field(default=None, kw_only=True)

    @property
    def warnings(self) -> tuple[Message, ...]:
        return tuple(self._described["warnings"])

    def _json(self, lang: str, command_line: bool) -> dict[str, Any]:
        plain: dict[str, Any] = as_json(self._described, lang, command_line)
        return plain

    def _evidence(self, examples: bool, label: Label | None) -> dict[str, Any]:
        return {"points": self._described.get("points"), "examples": examples}


@stored("explanation", _described="described", _subject="subject")
@dataclass(frozen=True, repr=False, eq=False)
class Explanation(PlainResult):
    """What a model goes by, as a whole.

    Examples
    --------
    >>> import seuil
    >>> rows = {"size": [n % 50 for n in range(200)], "day": [n % 7 for n in range(200)]}
    >>> model = seuil.train(rows | {"large": [size >= 25 for size in rows["size"]]}, "large", algorithm="linear")
    >>> list(model.describe().importance)
    ['size', 'day']
    """

    @property
    def importance(self) -> dict[str, Estimate]:
        """By column, largest first: the rise in log loss without it; or, on rows with no label, its mean effect."""
        figures = {name: own["importance"] or own["mean_effect"] for name, own in self._columns.items()}
        return {name: Estimate(**{k: v for k, v in own.items() if v is not None}) for name, own in figures.items()}

    def to_frame(self) -> pl.DataFrame:
        """A row for each column."""
        ends = ("value", "low", "high")
        rows = [
            (name, own["role"], *map((own["importance"] or {}).get, ends), own["mean_effect"]["value"], own["missing"])
            for name, own in self._columns.items()
        ]
        figures = dict.fromkeys(("importance", "low", "high", "mean_effect", "missing"), float)
        return pl.DataFrame(rows, {"column": str, "role": str, **figures}, orient="row")

    @property
    def _columns(self) -> dict[str, Any]:
        return dict((self._described["explained"] or {}).get("columns", {}))


@stored("monitoring", _described="described", _subject="subject")
@dataclass(frozen=True, repr=False, eq=False)
class Monitoring(PlainResult):
    """Whether a model is still fit for some rows. Its `warnings` start with what it found.

    Examples
    --------
    >>> import seuil
    >>> rows = {"size": [n % 50 for n in range(200)], "large": [n % 50 >= 25 for n in range(200)]}
    >>> model = seuil.train(rows, "large", algorithm="linear")
    >>> model.monitor({"size": list(range(50))}).ok
    True
    >>> model.monitor({"size": [7] * 50}).drifted
    ['size']
    """

    @property
    def ok(self) -> bool:
        """Whether it found nothing."""
        return bool(self._described["ok"])

    def _untold(self) -> dict[str, Any]:
        return super()._untold() | {"findings": self._described["findings"]}

    @property
    def drifted(self) -> list[str]:
        """The columns that have moved over all the rows, the one that the model leans on most first."""
        return [name for name, own in self._described["columns"].items() if own["drifted"]]

    @property
    def estimated(self) -> dict[str, Estimate]:
        """The figures to expect on these rows, by name."""
        return dict(self._described["estimated"])

    def to_frame(self) -> pl.DataFrame:
        """A row for each estimated figure; `period` is null in those of all the rows."""
        parts = [(None, self._described), *self._described.get("periods", {}).items()]
        rows = [(period, name, e.value, e.low, e.high) for period, own in parts for name, e in own["estimated"].items()]
        return pl.DataFrame(
            rows, {"period": str, "metric": str, "value": float, "low": float, "high": float}, orient="row"
        )
