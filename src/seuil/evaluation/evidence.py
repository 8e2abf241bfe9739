"""All that a report shows beyond a result's JSON form, as plain data."""

from dataclasses import replace
from decimal import ROUND_FLOOR, Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Floats
from seuil.evaluation.curves import binned_reliability
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import class_rate
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.outline import Outline
from seuil.metrics.tally import HISTOGRAM_EDGES

if TYPE_CHECKING:
    from seuil.evaluation.evaluation_result import Evaluation

_RATES = ("precision", "recall", "specificity", "fpr", "f1", "mcc")
_CURVES = 6
_CURVE_POINTS = 300
_EXACT_POINTS, _THINNED_POINTS = 2_001, 1_200


def evidence(result: "Evaluation", examples: bool = True, label: Any = None) -> dict[str, Any]:
    """Without `examples`, it holds no cell of any row. `label` picks the class whose curves are drawn."""
    curves, binary = result.curves, result.task == "binary"
    found: dict[str, Any] = {name: _lists(_thinned(columns)) for name, columns in curves.drawn.items()}
    curves = replace(curves, outlines=tuple(Outline(**_thinned(vars(line))) for line in curves.outlines))
    whole, result = result, replace(result, curves=curves)
    found["excerpts"] = list(result.excerpts) if examples else []
    if result.counts is not None:
        found["thousand"] = _per_thousand(result, result.counts)
        counts = result.counts[result.space.positive] if binary else None
        found["counts"] = counts and {name: float(cell) for name, cell in vars(counts).items()}
    if curves.outlines:
        shown = [0] if binary else _worst_ranked(result) if label is None else [result.space.find(label, "label")]
        found["sweeps"] = {str(result.positive if binary else result.classes[k]): _sweep(result, k) for k in shown}
    if binary and curves.outlines:
        found["histogram"] = _histogram(whole)
    if curves.bins is not None:
        hits, rows = curves.bins.hits.sum(axis=0), curves.bins.weights.sum(axis=0)
        found.setdefault("histogram", _shares(np.linspace(0, 1, len(rows) + 1), rows - hits, hits))
        binned = binned_reliability(curves.bins, curves.effective_rows, result.confidence)
        found["reliability"] = _lists(curves.reliability(0, result.confidence) if binary and curves.pools else binned)
    if result.plane is not None:
        found["plane"] = vars(result.plane) | ({} if examples else {"points": []})
    return found


def _thinned(columns: dict[str, Floats]) -> dict[str, Floats]:
    """A curve of more points than a page can show, with only some of them."""
    count = len(next(iter(columns.values())))
    kept = np.unique(
        np.linspace(0, count - 1, count if count <= _EXACT_POINTS else _THINNED_POINTS).round().astype(int)
    )
    return {name: values[kept] for name, values in columns.items()}


def _per_thousand(result: "Evaluation", counts: Counts) -> dict[str, Any]:
    """Whole rows that add up, unless a class is so rare that whole rows would hide it."""
    c = counts[result.space.positive] if result.task == "binary" else counts.pooled()
    scale = 1_000 / float(counts.total[0])
    digits = 0 if c.support * scale >= 20 else 1 - int(np.floor(np.log10(c.support * scale or 1.0)))

    def rows(amount: Any) -> float:
        return round(float(amount), digits)

    positives, tp, fp = rows(c.support * scale), rows(c.tp * scale), rows(c.fp * scale)
    found = {"positives": positives, "negatives": 1_000 - positives, "tp": tp, "fn": positives - tp, "fp": fp}
    right = rows(counts.tp.sum() * scale)
    found |= {"right": right, "wrong": 1_000 - right, "constant": rows(counts.support.max() * scale)}
    if "coverage" in result and "accuracy_decided" in result:
        decided = rows(1_000 * result["coverage"].value)
        wrong = rows(np.nan_to_num(1_000 * result["coverage"].value * (1 - result["accuracy_decided"].value)))
        found |= {"decided": decided, "review": 1_000 - decided, "wrongly_decided": wrong}
    return found | {"name": result.classes[int(counts.support.argmax())]}


def _worst_ranked(result: "Evaluation") -> list[int]:
    areas = result.by_class["roc_auc"].values if "roc_auc" in result.by_class else np.zeros(result.space.size)
    ranked = [k for k in np.argsort(areas, kind="stable").tolist() if k < len(result.curves.outlines) and areas[k] >= 0]
    return ranked[:_CURVES]


def _sweep(result: "Evaluation", k: int) -> dict[str, Any]:
    """Counts and rates at each threshold, from the one that flags no row; `start` is where the rule stands."""
    thresholds, counts = result.curves.counts(k)
    if result.task != "binary":
        kept = np.unique(np.linspace(0, len(thresholds) - 1, _CURVE_POINTS).astype(int))
        return _lists({name: class_rate(CATALOG[name], counts[kept], result.settings) for name in _RATES})
    line = result.curves.outlines[k]
    adjacent = np.append(np.isclose(np.diff(line.fp + line.tp), line.tied[1:], rtol=1e-9, atol=0), True)
    lower = np.where(adjacent, np.append(thresholds[2:], -np.inf), np.nan)
    thresholds[1:] = [_shortest(*gap) for gap in zip(lower.tolist(), thresholds[1:].tolist(), strict=True)]
    counts = counts.map(lambda cell: cell * (result.support.sum() / counts.total[0]))
    stated = (result.rule or {}).get("threshold")
    start = len(thresholds) // 2 if stated is None else int((thresholds[1:] >= stated).sum())
    plain = result.context.get("sample") != "cross-validation" and not (result.rule or {}).get("by_row")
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
    return _lists(columns | {name: class_rate(CATALOG[name], counts, result.settings) for name in _RATES}) | {
        "start": start,
        "ruled": stated is not None,
    }


def _shortest(lower: float, upper: float) -> float:
    """The threshold of fewest digits that the upper score reaches and the lower one does not."""
    if np.isfinite(upper):
        exact = Decimal(repr(upper))
        for digits in range(16):
            if (short := float(exact.quantize(Decimal(1).scaleb(exact.adjusted() - digits), ROUND_FLOOR))) > lower:
                return short
    return upper


def _histogram(result: "Evaluation") -> dict[str, Any]:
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
