"""From checked predictions to their figures, each with its interval."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from seuil.evaluation.curves import Curves
from seuil.evaluation.estimates import ClassEstimates, Estimate
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.magnitudes import weight_unit
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, say
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.caveats import average_caveats, reason
from seuil.metrics.figures import Figure, choose_figures, metrics_of_classes_only
from seuil.metrics.intervals.calibrated_ranges import calibrated_ranges
from seuil.metrics.intervals.methods import IntervalOptions, Intervals
from seuil.metrics.tally import Tally, tally

_FEW_ROWS = 30
_FEW_GROUPS = 20
# A few rows carry a figure when they come to fewer equal rows than this, and to under this share of what they
# would come to with equal weights and costs.
_FEW_CARRIERS = 15
_CARRIERS_SHARE = 0.25


def assess(predictions: Predictions, options: EvaluationOptions) -> EvaluationResult:
    """Every figure that the predictions allow, or those that the options name."""
    predictions = _rescaled(predictions)
    figures = choose_figures(predictions, options.metrics)
    tallied = tally(predictions, figures, options.settings, detailed=True)
    result = summarise(tallied, figures, options, predictions, predictions)
    if losses := label_figures(predictions, figures):
        labels = (predictions.label(k) for k in range(predictions.space.size))
        tallies = ((tally(label, losses, options.settings), label) for label in labels)
        result = replace(result, by_class=result.by_class | by_label(tallies, losses, options.intervals))
    return replace(result, warnings=(*predictions.warnings, *result.warnings))


def _rescaled(predictions: Predictions) -> Predictions:
    """The predictions with their heaviest weight near 1, which it no longer is in a part that left the heaviest out."""
    if predictions.weights is None:
        return predictions
    unit = weight_unit(predictions.weights.max())
    return replace(predictions, weights=predictions.weights / unit, unit=predictions.unit * unit)


def summarise(
    result: Tally,
    figures: Sequence[Figure],
    asked: EvaluationOptions,
    like: Predictions,
    predictions: Predictions | None,
) -> EvaluationResult:
    """Give a tally's figures their intervals and caveats.

    `like` tells the kind of rows. Without the rows themselves, `predictions`, none is resampled.
    """
    sums, options = result.sums, asked.intervals
    wanted = options.intervals != "none"
    intervals = Intervals(result, figures, options, predictions) if wanted else None
    ranges = (
        calibrated_ranges(result, like.scale, options.confidence, options.seed) if wanted and result.reliability else {}
    )

    def estimate(figure: Figure) -> Estimate:
        value = result.value(figure)
        if figure.name in ranges:
            expected = ranges[figure.name]
            return Estimate(value, method=expected.method, calibrated_range=(float(expected.low), float(expected.high)))
        bounds = None if intervals is None else intervals.of(figure)
        if bounds is not None:
            return Estimate(value, float(bounds.low), float(bounds.high), bounds.method)
        return Estimate(value, reason=reason(figure, value))

    def by_class(metric: Metric) -> ClassEstimates:
        values, why = sums.by_class(metric), say(metric.undefined)
        if intervals is None:
            return ClassEstimates(values, values * np.nan, values * np.nan, None, why)
        bounds = intervals.by_class(metric)
        return ClassEstimates(values, bounds.low, bounds.high, bounds.method, why)

    # A binary task's other class is ranked only when an average asks for it.
    ranked = {f.metric.name for f in figures if f.average in ("macro", "weighted")}
    counted = {f.metric.name for f in figures if f.reads_counts}
    if counted and asked.metrics is None:
        counted |= {metric.name for metric in metrics_of_classes_only(sums.space.task)}
    cells = (
        None if result.confusion is None else replace(result.confusion, weights=result.confusion.weights * like.unit)
    )
    return EvaluationResult(
        sums.space,
        result.rows,
        {figure.name: estimate(figure) for figure in figures},
        {name: by_class(metric) for name, metric in CATALOG.items() if name in ranked | counted},
        sums.support * like.unit,
        cells,
        None if sums.counts is None else sums.counts.map(lambda cell: cell * like.unit),
        Curves(
            like.scale,
            float(result.effective_rows),
            tuple(forecast.outline for forecast in result.forecasts if forecast.outline),
            tuple(forecast.pools for forecast in result.forecasts if forecast.pools),
            bins=result.reliability.bins if result.reliability else None,
        ),
        options.confidence,
        sums.settings,
        (*average_caveats(figures, sums), *(_thin_samples(result, figures, intervals) if intervals else ())),
        is_weighted=like.weights is not None,
        named_metrics=asked.metrics is not None,
    )


def _thin_samples(result: Tally, figures: Sequence[Figure], intervals: Intervals) -> list[Message]:
    sums, warnings = result.sums, []
    rows = result.class_rows
    few = np.flatnonzero((rows > 0) & (rows < _FEW_ROWS))
    if len(few) and any(figure.average == "macro" for figure in figures):
        warnings.append(say("few_rows", classes=[sums.space.classes[k] for k in few], least=_FEW_ROWS))
    if intervals.grouped and intervals.units < _FEW_GROUPS:
        warnings.append(say("few_groups", count=round(intervals.units)))
    return warnings + _carried_by_few(result, figures)


def _carried_by_few(result: Tally, figures: Sequence[Figure]) -> list[Message]:
    """Warn of the means, or else of the classes, that a few heavy or costly rows make up."""

    def too_few(effective_rows: float, rows: float) -> bool:
        return effective_rows < min(_FEW_CARRIERS, _CARRIERS_SHARE * rows)

    means = {figure.name: own.effective_rows() for figure in figures if (own := result.carriers.get(figure.name))}
    if few := {name: actual for name, (actual, even) in means.items() if too_few(actual, even)}:
        return [say("few_rows_carry", figures=list(few), count=round(min(few.values())))]
    by_class = zip(result.sums.space.classes, result.effective_class_rows(), result.class_rows, strict=True)
    if classes := {name: effective for name, effective, rows in by_class if too_few(effective, rows)}:
        return [say("few_rows_carry_class", classes=list(classes), count=round(min(classes.values())))]
    return []


def label_figures(like: Predictions, figures: Sequence[Figure]) -> list[Figure]:
    """The losses that a multilabel task also gives for each label."""
    return [f for f in figures if f.name in ("log_loss", "brier") and like.space.task == "multilabel"]


def by_label(
    labels: Iterable[tuple[Tally, Predictions | None]], figures: Sequence[Figure], options: IntervalOptions
) -> dict[str, ClassEstimates]:
    """Figures for each label of a multilabel task, from its tally and, if they are at hand, its rows."""
    found: dict[str, list[tuple[float, ...]]] = {figure.name: [] for figure in figures}
    method = None
    for result, label in labels:
        intervals = Intervals(result, figures, options, label) if options.intervals != "none" else None
        for figure in figures:
            bounds = intervals.of(figure) if intervals else None
            if bounds is None:
                found[figure.name].append((result.value(figure), np.nan, np.nan))
            else:
                found[figure.name].append((result.value(figure), bounds.low, bounds.high))
                method = bounds.method
    columns = {name: np.array(rows, np.float64).T for name, rows in found.items()}
    return {name: ClassEstimates(v[0], v[1], v[2], method, say("infinite_loss")) for name, v in columns.items()}
