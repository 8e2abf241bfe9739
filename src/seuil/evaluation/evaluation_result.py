"""The result of judging one model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Floats, Label, Task
from seuil.errors import SeuilError
from seuil.evaluation.curves import Curves
from seuil.evaluation.estimates import ClassEstimates, Estimate
from seuil.evaluation.evidence import evidence
from seuil.evaluation.plane import Plane
from seuil.evaluation.shown import Shown
from seuil.inputs.space import LabelSpace
from seuil.messages import Message
from seuil.metrics.figures import Settings, find_figure
from seuil.metrics.tallies.confusion import Confusion, Counts
from seuil.persistence.schema import stored

if TYPE_CHECKING:
    import polars as pl

JSON_FORMAT = 1
_DENSE_CLASSES = 1_000


class MissingFigureError(SeuilError, KeyError):
    """A result was asked for a figure that it does not hold."""


@stored("evaluation_result")
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Shown):
    """Figures by name, as in `result["roc_auc"].value`, with the tables and curves behind them."""

    space: LabelSpace
    rows: int
    metrics: dict[str, Estimate]
    by_class: dict[str, ClassEstimates]
    support: Floats
    cells: Confusion | None
    counts: Counts | None
    curves: Curves
    confidence: float
    settings: Settings
    warnings: tuple[Message, ...] = ()
    rule: dict[str, Any] | None = None
    slices: "dict[str, Evaluation]" = field(default_factory=dict)
    # Further keys of the JSON form: which rows these are, the costs, the baselines, the verdict on each promise.
    context: dict[str, Any] = field(default_factory=dict)
    excerpts: tuple[str, ...] = field(default=(), metadata={"in_files": False})  # of the rows in `mistakes`
    plane: Plane | None = field(default=None, metadata={"in_files": False})

    @property
    def task(self) -> Task:
        """`binary`, `multiclass` or `multilabel`."""
        return self.space.task

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the confusion matrix."""
        return list(self.space.classes)

    @property
    def positive(self) -> Label | None:
        """The positive class of a binary task."""
        return self.space.positive_class

    @cached_property
    def per_class(self) -> dict[Label, dict[str, Estimate]]:
        """For each class, each metric of that class against the rest."""
        return {
            name: {m: values[k] for m, values in self.by_class.items()} for k, name in enumerate(self.space.classes)
        }

    @property
    def confusion(self) -> Floats | None:
        """True classes in rows and decisions in columns; in multilabel, [[tn, fp], [fn, tp]] for each label."""
        if self.cells is not None or self.counts is None:
            return self.cells and self.cells.dense()
        return np.stack([self.counts.tn, self.counts.fp, self.counts.fn, self.counts.tp], axis=1).reshape(-1, 2, 2)

    def __getitem__(self, name: str) -> Estimate:
        if name not in self.metrics:
            raise missing_figure(name, self.task)
        return self.metrics[name]

    def __contains__(self, name: object) -> bool:
        return name in self.metrics

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def _evidence(self, examples: bool, label: Any) -> dict[str, Any]:
        return evidence(self, examples, label)

    def curve(self, name: str, label: Any = None) -> "pl.DataFrame":
        """A curve as a frame: `roc`, `precision_recall`, `reliability`, `coverage`, `cost`, or any count metric.

        Outside binary tasks, `label` names the class. Every point is exact; a large sample's curve is thinned.
        """
        import polars as pl

        return pl.DataFrame(self.curves.get(name, label, self.space, self.settings, self.confidence))

    def to_frame(self) -> "pl.DataFrame":
        """A row for each figure; `class` is null in those of the whole task."""
        import polars as pl

        tables: list[tuple[str | None, dict[str, Estimate]]] = [(None, self.metrics)]
        tables += [(str(name), figures) for name, figures in self.per_class.items()]
        rows = [(m, name, e.value, e.low, e.high, e.method) for name, figures in tables for m, e in figures.items()]
        schema = {"metric": str, "class": str, "value": float, "low": float, "high": float, "method": str}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def to_dict(self, lang: str = "en", *, command_line: bool = False) -> dict[str, Any]:
        """As strict JSON: an undefined or infinite value is null, with a reason."""
        support = _tidy(self.support)
        described = {
            "format": JSON_FORMAT,
            "task": self.task,
            "rows": self.rows,
            "classes": self.classes,
            "positive": self.positive,
            "confidence": self.confidence,
            "beta": self.settings.beta,
            "k": self.settings.k,
            "metrics": self.metrics,
            "per_class": {name: {"support": support[k]} | self.per_class[name] for k, name in enumerate(self.classes)},
            "confusion": None,
            "rule": self.rule,
            **self.context,
            "warnings": self.warnings,
        }
        plain: dict[str, Any] = as_json(described, lang, command_line)
        if self.cells is not None and self.space.size > _DENSE_CLASSES:
            columns = (self.cells.truth.tolist(), self.cells.decided.tolist(), _tidy(self.cells.weights))
            plain["confusion"] = list(map(list, zip(*columns, strict=True)))
        elif (matrix := self.confusion) is not None:
            plain["confusion"] = _tidy(matrix)
        if self.slices:
            plain["slices"] = {
                name: part.to_dict(lang, command_line=command_line) for name, part in self.slices.items()
            }
        return plain


def missing_figure(name: str, task: Task) -> MissingFigureError:
    """Why a result lacks a figure."""
    try:
        find_figure(name, task)
    except SeuilError as error:
        return MissingFigureError(error.message.code, **error.message.values)
    return MissingFigureError("figure_not_computed", name=name)


def as_json(value: Any, lang: str, command_line: bool) -> Any:
    """Nested results as strict JSON."""
    if isinstance(value, Message):
        return {"code": value.code, "message": value.text(lang, command_line=command_line)}
    if isinstance(value, Estimate):
        return value.to_dict(lang)
    if isinstance(value, dict):
        return {str(key): as_json(item, lang, command_line) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, lang, command_line) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _tidy(amounts: Floats) -> Any:
    """Whole amounts as integers."""
    whole = (amounts == amounts.round()).all() and amounts.max(initial=0) < 2**53
    return (amounts.astype(np.int64) if whole else amounts).tolist()
