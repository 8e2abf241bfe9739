"""Each column's importance, with its interval; its effect over its values; and its range."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from seuil import losses
from seuil.arrays import Array, Floats, Ints
from seuil.evaluation.details import ColumnSummary, Explained, Interval
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.distributions import Distribution
from seuil.inputs.space import LabelSpace
from seuil.inspection.explaining.bin_names import described_bins, shown_value
from seuil.inspection.explaining.survey import ContributionSurvey
from seuil.pipeline.pipeline import Pipeline
from seuil.pipeline.scorers import Cells, ModelScorer

_SHOWN_CLASSES = 4  # of each column: those that it moves most


@dataclass(frozen=True)
class ExplainedRows:
    """Rows that a model did not learn from, with what is known of them."""

    cells: Cells
    truth: Array | None
    weights: Floats | None
    units: Ints | None  # rows of one unit are no independent evidence


def explain_columns(pipeline: Pipeline, rows: ExplainedRows, confidence: float) -> Explained:
    """What a trained model goes by on some rows, over their own distributions."""
    scorer = pipeline.scorer
    assert isinstance(scorer, ModelScorer)
    everything = [(scorer.predictor, own) for own in np.array_split(np.arange(len(rows.cells[0])), 4)]
    survey = ContributionSurvey.of(scorer.encoder, everything, rows.cells, rows.truth, rows.weights)
    distributions = list(map(Distribution.fit, scorer.encoder.parts, rows.cells))
    return column_summaries(pipeline, rows, survey, distributions, confidence)


def column_summaries(
    pipeline: Pipeline,
    rows: ExplainedRows,
    survey: ContributionSurvey,
    distributions: Sequence[Distribution],
    confidence: float,
) -> Explained:
    """The most important column first. A column's effect is what the calibrated logits lose without its part."""
    scorer, space = pipeline.scorer, pipeline.space
    assert isinstance(scorer, ModelScorer)
    units = None if rows.units is None else np.unique(rows.units[survey.rows], return_inverse=True)[1]

    def calibrated(scores: Floats) -> Floats:
        logits = pipeline.calibrator.logits(scores[:, 0] if space.task == "binary" else scores).reshape(scores.shape)
        return logits - logits.mean(axis=1, keepdims=True) if space.task == "multiclass" else logits

    logits, summaries = calibrated(survey.scores), dict[str, ColumnSummary]()
    truth = None if rows.truth is None else rows.truth[survey.rows]
    for k, (column, part, own) in enumerate(zip(scorer.features, scorer.encoder.parts, distributions, strict=True)):
        without = calibrated(survey.scores - survey.contributions[:, k])
        effects, importance = logits - without, None
        if truth is not None:
            rises = _losses(truth, without, space) - _losses(truth, logits, space)
            importance = _mean(rises, survey.weights, units, confidence)
        bins = own.bins(part, rows.cells[k][survey.rows])
        is_measured = column.is_quantity and len(own.spans)
        summaries[column.name] = {
            "role": column.role,
            "importance": importance,
            "mean_effect": _mean(np.abs(effects).max(axis=1), survey.weights, units, confidence),
            "missing": float(own.totals[-1] / own.totals.sum()),
            "range": [shown_value(part, own.spans[at]) for at in ((0, 0), (-1, 2))] if is_measured else None,
            "bins": [] if column.role == "text" else _effect_curve(part, own, bins, effects, survey.weights, space),
        }
    ranked = sorted(summaries.items(), key=lambda item: -(item[1]["importance"] or item[1]["mean_effect"])["value"])
    return {"rows": len(survey.rows), "columns": dict(ranked)}


def _losses(truth: Array, logits: Floats, space: LabelSpace) -> Floats:
    if space.task == "multiclass":
        return losses.cross_entropy(truth, logits)
    targets = (truth == space.positive)[:, None] if space.task == "binary" else truth
    return np.asarray(losses.binary_cross_entropy(targets, logits).mean(axis=1))


def _mean(values: Floats, weights: Floats, units: Ints | None, confidence: float) -> Interval:
    """A weighted mean, with Student's interval from the spread between units."""
    mean = float(np.average(values, weights=weights))
    departures = weights * (values - mean) / weights.sum()
    by_unit = departures if units is None else np.bincount(units, departures)
    if len(by_unit) < 2:
        return {"value": mean, "low": None, "high": None}
    error = np.linalg.norm(by_unit) * np.sqrt(len(by_unit) / (len(by_unit) - 1))
    margin = float(stdtrit(len(by_unit) - 1, 0.5 + confidence / 2) * error)
    return {"value": mean, "low": mean - margin, "high": mean + margin}


def _effect_curve(
    part: ColumnEncoder, distribution: Distribution, bins: Ints, effects: Floats, weights: Floats, space: LabelSpace
) -> list[dict[str, Any]]:
    """Each bin that has rows, with their share and their mean effect on each of a few classes."""
    shown = np.sort(np.argsort(-(weights @ np.abs(effects)), kind="stable")[:_SHOWN_CLASSES])
    names = [str(space.positive_class)] if space.task == "binary" else [str(space.classes[k]) for k in shown]
    totals = distribution.totals
    surveyed, *sums = (np.bincount(bins, weights * own, len(totals)) for own in (1.0, *effects.T[shown]))
    curve = []
    for k, described in enumerate(described_bins(part, distribution)):
        if totals[k]:
            means = {
                n: float(own[k] / surveyed[k]) if surveyed[k] else None for n, own in zip(names, sums, strict=True)
            }
            curve.append(described | {"share": float(totals[k] / totals.sum()), "effects": means})
    return curve
