"""The result of evaluating one model, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Floats, Label, Scale
from seuil.evaluation.curves import Curves
from seuil.evaluation.details import (
    BaselineComparison,
    CalibrationChoice,
    Explained,
    Mistake,
    Origin,
    Sample,
    TrainingSummary,
    WeakSlice,
)
from seuil.evaluation.estimates import ClassEstimates, Estimate
from seuil.evaluation.gaps import overprediction, slice_gaps
from seuil.evaluation.plane import Plane
from seuil.inputs.space import LabelSpace
from seuil.messages import Message
from seuil.metrics.figures import Settings
from seuil.metrics.tallies.confusion import Confusion, Counts
from seuil.persistence.schema import NOT_IN_FILES, stored

JSON_FORMAT = 1
_DENSE_CLASSES = 1_000


@stored("evaluation_result")
@dataclass(frozen=True, repr=False, eq=False)
class EvaluationResult:
    """Figures by name, the tables and curves behind them, and what else is known of the rows and the model."""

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
    rule: dict[str, Any] | None = None  # as `Rule.to_dict` gives it
    slices: "dict[str, EvaluationResult]" = field(default_factory=dict)

    # Each of these is in the JSON unless it is None.
    origin: Origin | None = None
    sample: Sample | None = None
    scale: Scale | None = None
    by: str | None = None  # the column that the slices are values of
    training: TrainingSummary | None = None
    calibration: CalibrationChoice | None = None
    costs: dict[str, Any] | None = None  # as `Costs.to_dict` gives them
    prevalence: dict[str, float] | None = None
    baselines: BaselineComparison | None = None
    mistakes: list[Mistake] | None = None
    learnt_rows_left_out: int | None = None
    promises: list[dict[str, Any]] | None = None  # as `promises.verdicts` gives them
    other_models_tested: int | None = None
    explained: Explained | None = None
    weak_slices: list[WeakSlice] | None = None

    # These serve the report alone.
    number_effects: dict[str, float] = field(default_factory=dict)  # of the columns among the strongest terms
    excerpts: tuple[str, ...] = field(default=(), metadata=NOT_IN_FILES)  # of the rows in `mistakes`
    plane: Plane | None = field(default=None, metadata=NOT_IN_FILES)
    points: dict[str, Any] | None = field(default=None, metadata=NOT_IN_FILES)  # of a linear model

    by_columns: tuple[str, ...] = ()  # each of those that `by` names
    is_weighted: bool = False
    named_metrics: bool = False  # whether the user chose the figures, which are then all shown

    def sliced_by(self, columns: Sequence[str]) -> Self:
        """The result, with the names of the columns that gave its slices."""
        return replace(self, by=", ".join(columns) or None, by_columns=tuple(columns))

    def gaps(self) -> list[dict[str, Any]]:
        """How the slices of each column differ, in the shape of the JSON."""
        figures = {name: part._slice_figures() for name, part in self.slices.items()}
        return slice_gaps(figures, self.by_columns or (self.by or "",), self.confidence)

    def _slice_figures(self) -> dict[str, Estimate]:
        """The figures on which slices are compared."""
        compared = ("flagged", "recall", "fpr", "precision") if self.space.task == "binary" else ("accuracy",)
        figures = {name: self.metrics[name] for name in (*compared, "coverage", "cost") if name in self.metrics}
        if self.space.task == "binary" and self.curves.bins is not None and "brier" in self.metrics:
            rows = self.curves.effective_rows
            figures["overprediction"] = overprediction(self.curves.bins, self.metrics, rows, self.confidence)
        return figures

    def with_warnings(self, *warnings: Message) -> Self:
        """The result, with more warnings after its own."""
        return replace(self, warnings=(*self.warnings, *warnings))

    def per_class(self) -> dict[Label, dict[str, Estimate]]:
        """For each class, each metric of that class against the rest."""
        return {
            name: {metric: estimates[k] for metric, estimates in self.by_class.items()}
            for k, name in enumerate(self.space.classes)
        }

    def confusion(self) -> Floats | None:
        """True classes in rows and decisions in columns; in multilabel, [[tn, fp], [fn, tp]] for each label."""
        if self.cells is not None:
            return self.cells.dense()
        if self.counts is None:
            return None
        return np.stack([self.counts.tn, self.counts.fp, self.counts.fn, self.counts.tp], axis=1).reshape(-1, 2, 2)

    def to_dict(self, lang: str = "en", command_line: bool = False) -> dict[str, Any]:
        """The result as strict JSON: an undefined or infinite value is null, with a reason."""
        by_class = zip(self.per_class().items(), _whole_as_integers(self.support), strict=True)
        described = {
            "format": JSON_FORMAT,
            "task": self.space.task,
            "rows": self.rows,
            "classes": self.space.classes,
            "positive": self.space.positive_class,
            "confidence": self.confidence,
            "beta": self.settings.beta,
            "k": self.settings.k,
            "metrics": self.metrics,
            "per_class": {name: {"support": support} | figures for (name, figures), support in by_class},
            "confusion": None,
            "rule": self.rule,
            **self._details(),
            "warnings": self.warnings,
        }
        plain: dict[str, Any] = as_json(described, lang, command_line)
        plain["confusion"] = self._confusion_as_json()  # plain already, and too large to walk through
        if self.slices:
            plain["slices"] = {name: part.to_dict(lang, command_line) for name, part in self.slices.items()}
            for name, part in self.slices.items():
                if (figure := part._slice_figures().get("overprediction")) is not None:
                    plain["slices"][name]["overprediction"] = figure.to_dict(lang)
            plain["gaps"] = as_json(self.gaps(), lang, command_line)
        return plain

    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {
            **dict(self.origin or ()),
            "sample": self.sample,
            "scale": self.scale,
            **dict(self.training or ()),
            "learnt_rows_left_out": self.learnt_rows_left_out,
            "calibration": self.calibration,
            "costs": self.costs,
            "prevalence": self.prevalence,
            "promises": self.promises,
            "baselines": self.baselines,
            "mistakes": self.mistakes,
            "by": self.by,
            "other_models_tested": self.other_models_tested,
            "explained": self.explained,
            "weak_slices": self.weak_slices,
        }
        return {key: value for key, value in details.items() if value is not None}

    def _confusion_as_json(self) -> Any:
        if self.cells is not None and self.space.size > _DENSE_CLASSES:
            columns = (self.cells.truth.tolist(), self.cells.decided.tolist(), _whole_as_integers(self.cells.weights))
            return [list(triple) for triple in zip(*columns, strict=True)]
        matrix = self.confusion()
        return None if matrix is None else _whole_as_integers(matrix)


def as_json(value: Any, lang: str, command_line: bool) -> Any:
    """Nested messages, estimates and numbers as strict JSON."""
    if isinstance(value, Message):
        return {"code": value.code, "message": value.text(lang, command_line=command_line)}
    if isinstance(value, Estimate):
        return value.to_dict(lang)
    if isinstance(value, dict):
        return {str(key): as_json(item, lang, command_line) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, lang, command_line) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _whole_as_integers(amounts: Floats) -> Any:
    whole = (amounts == amounts.round()).all() and amounts.max(initial=0) < 2**53
    return (amounts.astype(np.int64) if whole else amounts).tolist()
