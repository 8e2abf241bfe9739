"""From checked predictions to an `Evaluation`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from seuil.evaluation.curves import Curves
from seuil.evaluation.estimates import ClassEstimates, Estimate
from seuil.evaluation.result import Evaluation
from seuil.inputs.labels import Labels
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, say
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.caveats import average_caveats, reason
from seuil.metrics.figures import Figure, Settings, choose_figures
from seuil.metrics.tally import Tally, tally
from seuil.uncertainty.calibrated import calibrated_ranges
from seuil.uncertainty.intervals import IntervalOptions, Intervals

_FEW_ROWS = 30
_FEW_GROUPS = 20


def assess(
    p: Predictions, settings: Settings, options: IntervalOptions, metrics: Iterable[str] | None = None
) -> Evaluation:
    """Every figure that the predictions allow, or those named."""
    figures = choose_figures(p, metrics)
    result = summarise(tally(p, figures, settings, detailed=True), figures, options, p)
    if p.space.task == "multilabel":
        names = [figure.name for figure in figures if figure.name in ("log_loss", "brier")]
        result.by_class.update(_by_label(p, names, settings, options))
    return replace(result, warnings=(*p.warnings, *result.warnings))


def assess_slices(
    p: Predictions, by: Labels, settings: Settings, options: IntervalOptions, metrics: Iterable[str] | None = None
) -> dict[str, Evaluation]:
    """The same figures for the rows of each value of a column; rows with no value make the slice of the empty name."""
    order = np.argsort(by.codes, kind="stable")
    codes, starts = np.unique(by.codes[order], return_index=True)
    parts = (replace(p.take(rows), warnings=[]) for rows in np.split(order, starts[1:]))
    names = [str(by.names[code]) if code >= 0 else "" for code in codes]
    return {name: assess(part, settings, options, metrics) for name, part in zip(names, parts, strict=True)}


def summarise(result: Tally, figures: Sequence[Figure], options: IntervalOptions, p: Predictions) -> Evaluation:
    """Give a tally's figures their intervals and their caveats."""
    sums, wanted = result.sums, options.intervals != "none"
    intervals = Intervals(result, figures, options, p) if wanted else None
    ranges = (
        calibrated_ranges(result, p.scale, options.confidence, options.seed) if wanted and result.reliability else {}
    )

    def estimate(figure: Figure) -> Estimate:
        value = result.value(figure)
        if (null := ranges.get(figure.name)) is not None:
            return Estimate(value, method=null.method, calibrated_range=(float(null.low), float(null.high)))
        if (bounds := intervals and intervals.of(figure)) is not None:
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
    counted = {f.metric.name for f in figures if f.metric.reads in ("counts", "matrix") and not f.is_mean}
    cells = result.confusion and replace(result.confusion, weights=result.confusion.weights * p.unit)
    return Evaluation(
        sums.space,
        result.rows,
        {figure.name: estimate(figure) for figure in figures},
        {name: by_class(metric) for name, metric in CATALOG.items() if name in ranked | counted},
        sums.support * p.unit,
        cells,
        sums.counts and sums.counts.map(lambda cell: cell * p.unit),
        Curves(
            p.scale,
            float(result.effective_rows),
            tuple(forecast.outline for forecast in result.forecasts if forecast.outline),
            tuple(forecast.pools for forecast in result.forecasts if forecast.pools),
            bins=result.reliability.bins if result.reliability else None,
        ),
        options.confidence,
        sums.settings,
        (*average_caveats(figures, sums), *(_thin_samples(result, figures, intervals) if intervals else ())),
    )


def _thin_samples(result: Tally, figures: Sequence[Figure], intervals: Intervals) -> list[Message]:
    sums, warnings = result.sums, []
    rows = result.class_rows
    few = np.flatnonzero((rows > 0) & (rows < _FEW_ROWS))
    if len(few) and any(figure.average == "macro" for figure in figures):
        warnings.append(say("few_rows", classes=[sums.space.classes[k] for k in few], least=_FEW_ROWS))
    if intervals.grouped and intervals.units < _FEW_GROUPS:
        warnings.append(say("few_groups", count=round(intervals.units)))
    return warnings


def _by_label(
    p: Predictions, names: list[str], settings: Settings, options: IntervalOptions
) -> dict[str, ClassEstimates]:
    if not names:
        return {}
    figures, found = [Figure(CATALOG[name]) for name in names], np.full((len(names), 3, p.space.size), np.nan)
    method = None
    for k in range(p.space.size):
        result = tally(label := p.label(k), figures, settings)
        intervals = Intervals(result, figures, options, label) if options.intervals != "none" else None
        for i, figure in enumerate(figures):
            found[i, 0, k] = result.value(figure)
            if bounds := intervals and intervals.of(figure):
                found[i, 1:, k], method = (bounds.low, bounds.high), bounds.method
    return {
        name: ClassEstimates(v[0], v[1], v[2], method, say("infinite_loss"))
        for name, v in zip(names, found, strict=True)
    }
