"""One check of some rows: what has moved, what figures to expect, and what their labels say, if they have any."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Floats
from seuil.evaluation.assess import assess
from seuil.evaluation.estimates import Estimate
from seuil.evaluation.options import EvaluationOptions
from seuil.inspection.monitoring.assumptions import assumptions
from seuil.inspection.monitoring.column_drift import ColumnCheck, check_columns
from seuil.inspection.monitoring.drift import DriftCounts
from seuil.inspection.monitoring.estimation import Assumptions
from seuil.inspection.monitoring.new_kinds import too_many_far
from seuil.inspection.monitoring.watched_rows import WatchedRows
from seuil.messages import Message, say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.closed_form import wilson, z_score
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.pipeline.fitted_model import FittedModel

_LEAST_LABELS = 10  # that can contradict an estimate


@dataclass(frozen=True)
class Labelled:
    """Rows whose labels can judge the model."""

    rows: WatchedRows
    truth: Array


@dataclass(frozen=True)
class Check:
    """`findings` is empty when all is well."""

    findings: list[Message]
    columns: list[ColumnCheck]
    assumed: Assumptions | None  # None for a model that was never calibrated, from which nothing can be estimated
    figures: dict[str, Any]  # in the shape of the JSON

    @classmethod
    def of(
        cls, model: FittedModel, rows: WatchedRows, labelled: Labelled | None, options: IntervalOptions, level: float
    ) -> Self:
        """`level` is the chance of a false alarm from each of: columns, decisions, estimates, labels and far texts."""
        counts = DriftCounts.of(model, rows.outcome)
        columns = check_columns(model, counts.columns, level)
        assumed = assumptions(model, rows.questions, counts.columns) if model.is_measured else None
        figures = figures_of(rows, labelled, assumed, options)
        findings = [*too_many_far(model, rows.far, level), *counts.decision_drift(model, level / 2)]
        if assumed is None:
            return cls(findings, columns, assumed, figures)
        findings += _worse_than_validation(model, rows, assumed, level)
        if labelled is not None and len(labelled.truth) >= _LEAST_LABELS:
            findings = _contradictions(labelled, figures["actual"]["metrics"], assumed, level) + findings
        return cls(findings, columns, assumed, figures)


def figures_of(
    rows: WatchedRows, labelled: Labelled | None, assumed: Assumptions | None, options: IntervalOptions
) -> dict[str, Any]:
    """The decisions that were taken, the figures to expect, and the real ones of the labelled rows."""
    z, space, decisions = z_score(options.confidence), rows.space, rows.outcome.decisions
    estimated = {} if assumed is None else rows.figures(assumed, z)
    shares = [] if assumed is None else rows.class_shares(assumed, z)
    taken = {"flagged": decisions.guess == space.positive} if space.task == "binary" else {}
    if decisions.review is not None:
        taken["coverage"] = ~decisions.review
    figures: dict[str, Any] = {
        "decisions": {name: _share(flags, rows, z) for name, flags in taken.items()},
        "estimated": estimated,
        "shares": dict(zip(map(str, space.classes), shares, strict=False)),
        "actual": None,
    }
    if labelled is not None:
        names = list(dict.fromkeys([*(estimated or ["accuracy"]), *(["fpr"] if space.task == "binary" else [])]))
        real = assess(labelled.rows.beside(labelled.truth), EvaluationOptions(Settings(), options, names))
        expected = {} if assumed is None else labelled.rows.figures(assumed, z)
        figures["actual"] = {"rows": real.rows, "metrics": real.metrics, "estimated": expected}
        figures["actual"]["shares"] = _real_shares(labelled, z)
    return figures


def _real_shares(labelled: Labelled, z: float) -> dict[str, Estimate]:
    """The share of the labelled rows that have each class."""
    rows, truth = labelled.rows, labelled.truth
    has_class = truth.T if truth.ndim == 2 else (truth == k for k in range(rows.space.size))
    return {str(name): _share(flags, rows, z) for name, flags in zip(rows.space.classes, has_class, strict=False)}


def _share(flags: Array, rows: WatchedRows, z: float) -> Estimate:
    """With Wilson's interval, in which a group counts as one heavy row."""
    weights: Floats = np.ones(len(rows)) if rows.weights is None else rows.weights
    units = weights if rows.groups is None else np.bincount(rows.groups, weights)
    value = float(np.average(flags, weights=weights))
    bounds = wilson(value, units.sum() ** 2 / (units @ units), z)
    return Estimate(value, max(0.0, float(bounds.low)), min(1.0, float(bounds.high)), bounds.method)


def _worse_than_validation(model: FittedModel, rows: WatchedRows, assumed: Assumptions, level: float) -> list[Message]:
    """The cost, or else the accuracy, if its whole interval is worse than the whole of that of validation."""
    figures = rows.figures(assumed, z_score(1 - level))
    name = "cost" if "cost" in figures else "accuracy"
    now, before = figures[name], model.validation.metrics.get(name)
    # Costs that differ by row vary from batch to batch with no fault of the model.
    if before is None or (name == "cost" and model.objective.costs is not None and model.objective.costs.columns):
        return []
    is_worse = now.low > before.high if name == "cost" else now.high < before.low
    return [say("expected_worse", metric=name, value=now.value, before=before.value)] if is_worse else []


def _contradictions(labelled: Labelled, real: dict[str, Estimate], assumed: Assumptions, level: float) -> list[Message]:
    """Each real figure is held against the estimate for the labelled rows alone, however those were chosen.

    No room is left for the errors that a change of inputs may bring, since those are what labels are to show.
    """
    expected = labelled.rows.figures(
        replace(assumed, calibrated_on=assumed.validated_on), z_score(1 - level / len(real))
    )
    # A figure moves by whole rows, so half of one is allowed for.
    # A macro average is not tested, since one row of a rare class moves it too far.
    found = []
    for name, figure in expected.items():
        if name.endswith("_macro"):
            continue
        slack = 0.5 * (abs(figure.high) if name == "cost" else 1) / len(labelled.truth)
        if name in real and (real[name].value < figure.low - slack or real[name].value > figure.high + slack):
            found.append(say("contradicted_figure", metric=name, value=real[name].value, expected=figure.value))
    if found and (space := labelled.rows.space).task == "binary":  # it tells which way the probabilities are off
        name, z = str(space.positive_class), z_score(1 - level)
        share, foretold = _real_shares(labelled, z)[name], labelled.rows.class_shares(assumed, z)[space.positive]
        found.insert(0, say("contradicted_share", name=name, value=share.value, expected=foretold.value))
    hint = say("empty_is_no_label") if labelled.truth.ndim == 2 and not labelled.truth.any(axis=1).all() else ""
    return [say("contradicted", rows=len(labelled.truth), figures=found, hint=hint)] if found else []
