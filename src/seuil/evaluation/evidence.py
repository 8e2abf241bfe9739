"""All that a report shows beyond a result's JSON form, as plain data."""

from dataclasses import replace
from decimal import ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from seuil.arrays import Floats, Label
from seuil.evaluation.curves import binned_reliability
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import class_rate
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.outline import Outline
from seuil.metrics.tally import HISTOGRAM_EDGES

_RATES = ("precision", "recall", "specificity", "fpr", "f1", "mcc", "flagged", "lift")
_CURVES = 6
_CURVE_POINTS = 300
_EXACT_POINTS, _THINNED_POINTS = 2_001, 1_200


def evidence(result: EvaluationResult, examples: bool = True, label: Label | None = None) -> dict[str, Any]:
    """A result's curves and counts. Without `examples`, no cell of any row. `label` picks the class that is drawn."""
    space, binary = result.space, result.space.task == "binary"
    curves = replace(result.curves, outlines=tuple(Outline(**_thinned(vars(line))) for line in result.curves.outlines))
    found: dict[str, Any] = {name: _lists(_thinned(columns)) for name, columns in curves.drawn.items()}
    found["excerpts"] = list(result.excerpts) if examples else []
    if result.counts is not None and binary:
        found["counts"] = {name: float(cell) for name, cell in vars(result.counts[space.positive]).items()}
    thinned = replace(result, curves=curves)
    if curves.outlines and binary:
        found["sweeps"] = {str(space.positive_class): _binary_sweep(thinned)}
        found["histogram"] = _histogram(result)
    elif curves.outlines:
        shown = _worst_ranked(result) if label is None else [space.find(label, "label")]
        found["sweeps"] = {str(space.classes[k]): _class_sweep(thinned, k) for k in shown}
    if curves.bins is not None:
        hits, rows = curves.bins.hits.sum(axis=0), curves.bins.weights.sum(axis=0)
        found.setdefault("histogram", _shares(np.linspace(0, 1, len(rows) + 1), rows - hits, hits))
        if binary and curves.pools:
            found["reliability"] = _lists(curves.reliability(0, result.confidence))
        else:
            found["reliability"] = _lists(binned_reliability(curves.bins, curves.effective_rows, result.confidence))
    found["points"] = result.points
    if result.plane is not None:
        found["plane"] = vars(result.plane if examples else replace(result.plane, points=[]))
    return found


def _thinned(columns: dict[str, Floats]) -> dict[str, Floats]:
    """A curve of more points than a page can show, with only some of them."""
    count = len(next(iter(columns.values())))
    shown = np.unique(
        np.linspace(0, count - 1, count if count <= _EXACT_POINTS else _THINNED_POINTS).round().astype(int)
    )
    return {name: values[shown] for name, values in columns.items()}


def per_thousand(result: EvaluationResult) -> dict[str, Any] | None:
    """What becomes of 1,000 rows, in whole rows that add up, unless a class is so rare that those would hide it."""
    if (counts := result.counts) is None or not counts.total[0]:
        return None
    c = counts[result.space.positive] if result.space.task == "binary" else counts.pooled()
    scale = 1_000 / float(counts.total[0])
    digits = 0 if c.support * scale >= 20 else 1 - int(np.floor(np.log10(c.support * scale or 1.0)))

    def rows(amount: Any) -> float:
        return round(float(amount), digits)

    positives, tp, fp = rows(c.support * scale), rows(c.tp * scale), rows(c.fp * scale)
    found = {"positives": positives, "negatives": 1_000 - positives, "tp": tp, "fn": positives - tp, "fp": fp}
    right = rows(counts.tp.sum() * scale)
    found |= {"right": right, "wrong": 1_000 - right, "constant": rows(counts.support.max() * scale)}
    if "coverage" in result.metrics and "accuracy_decided" in result.metrics:
        decided = rows(1_000 * result.metrics["coverage"].value)
        wrong = rows(
            np.nan_to_num(1_000 * result.metrics["coverage"].value * (1 - result.metrics["accuracy_decided"].value))
        )
        found |= {"decided": decided, "review": 1_000 - decided, "wrongly_decided": wrong}
    return found | {"name": result.space.classes[int(counts.support.argmax())]}


def _worst_ranked(result: EvaluationResult) -> list[int]:
    areas = result.by_class["roc_auc"].values if "roc_auc" in result.by_class else np.zeros(result.space.size)
    ranked = [k for k in np.argsort(areas, kind="stable").tolist() if k < len(result.curves.outlines) and areas[k] >= 0]
    return ranked[:_CURVES]


def _class_sweep(result: EvaluationResult, k: int) -> dict[str, Any]:
    """The rates of one class against the rest, at a few hundred thresholds."""
    thresholds, counts = result.curves.counts(k)
    shown = np.unique(np.linspace(0, len(thresholds) - 1, _CURVE_POINTS).astype(int))
    return _lists({name: class_rate(CATALOG[name], counts[shown], result.settings) for name in _RATES})


def _binary_sweep(result: EvaluationResult) -> dict[str, Any]:
    """Counts and rates at each threshold, from the one that flags no row; `start` is where the rule stands."""
    thresholds, counts = result.curves.counts(0)
    line = result.curves.outlines[0]
    adjacent = np.append(np.isclose(np.diff(line.fp + line.tp), line.tied[1:], rtol=1e-9, atol=0), True)
    lower = np.where(adjacent, np.append(thresholds[2:], -np.inf), np.nan)
    thresholds[1:] = [_shortest(*gap) for gap in zip(lower.tolist(), thresholds[1:].tolist(), strict=True)]
    counts = counts.map(lambda cell: cell * (result.support.sum() / counts.total[0]))
    stated = (result.rule or {}).get("threshold")
    start = len(thresholds) // 2 if stated is None else int((thresholds[1:] >= stated).sum())
    plain = result.sample != "cross-validation" and not (result.rule or {}).get("by_row")
    if stated is not None and result.counts is not None and plain:
        # The rule's own point is exact, even where the outline is thinned.
        own = result.counts[result.space.positive]
        same = np.isclose(counts.tp, own.tp, rtol=1e-12) & np.isclose(counts.fp, own.fp, rtol=1e-12)
        start = int(same.argmax()) if same.any() else start + 1
        if not same.any():
            thresholds = np.insert(thresholds, start, stated)
            counts = Counts(*(np.insert(cell, start, at) for cell, at in zip(counts, own, strict=True)))
        thresholds[start] = stated if start else np.inf
    counts = counts.map(lambda cell: np.where(np.isclose(cell, cell.round(), rtol=1e-13, atol=0), cell.round(), cell))
    columns = {"threshold": thresholds, **vars(counts), "accuracy": (counts.tp + counts.tn) / counts.total}
    columns["error_rate"] = (counts.fp + counts.fn) / counts.total
    columns |= {name: class_rate(CATALOG[name], counts, result.settings) for name in _RATES}
    if by_row := result.curves.drawn.get("outcome_costs"):
        for outcome, rate in {"tp": "recall", "fn": "recall", "fp": "fpr", "tn": "fpr"}.items():
            columns[f"cost_{outcome}"] = np.interp(np.nan_to_num(columns[rate]), by_row[rate], by_row[outcome])
    return _lists(columns) | {"start": start, "ruled": stated is not None}


def _shortest(lower: float, upper: float) -> float:
    """The threshold of fewest digits that the upper score reaches and the lower one does not."""
    if np.isfinite(upper):
        exact = Decimal(repr(upper))
        for digits in range(16):
            if (short := float(exact.quantize(Decimal(1).scaleb(exact.adjusted() - digits), ROUND_FLOOR))) > lower:
                return short
    return upper


def _histogram(result: EvaluationResult) -> dict[str, Any]:
    thresholds, counts = result.curves.counts(0)
    finite = thresholds[np.isfinite(thresholds)]
    edges = HISTOGRAM_EDGES
    if result.curves.scale == "rank" and len(finite):
        edges = finite[-1] * (1 - edges) + (finite[0] if finite[0] > finite[-1] else finite[0] + 1) * edges
    above = np.searchsorted(-thresholds, -edges, side="right") - 1
    above[0], above[-1] = len(thresholds) - 1, 0
    return _shares(edges, -np.diff(counts.fp[above]), -np.diff(counts.tp[above]))


def _shares(edges: Floats, negative: Floats, positive: Floats) -> dict[str, Any]:
    return _lists(
        {"edges": edges, "negative": negative / (negative.sum() or 1), "positive": positive / (positive.sum() or 1)}
    )


def _lists(columns: dict[str, Floats]) -> dict[str, Any]:
    return {name: [x if np.isfinite(x) else None for x in values.tolist()] for name, values in columns.items()}
