"""Curves as data, from what a result keeps of its sweeps."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.errors import SeuilError, check_choice
from seuil.inputs.space import LabelSpace
from seuil.links import sigmoid
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Settings, class_rate
from seuil.metrics.intervals.calibrated_ranges import simulate
from seuil.metrics.intervals.closed_form import wilson, z_score
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.outline import Outline
from seuil.metrics.tallies.reliability import Bins, Pools
from seuil.persistence.schema import stored

_PAIRS = {"roc": ("fpr", "recall"), "precision_recall": ("recall", "precision"), "gains": ("flagged", "recall")}
_BAND_TRIALS = 300


@stored("curves")
@dataclass(frozen=True)
class Curves:
    """For each score column, an outline of its sweep and its isotonic pools."""

    scale: Scale = "probability"
    effective_rows: float = 0.0
    outlines: tuple[Outline, ...] = ()
    pools: tuple[Pools, ...] = ()
    # Curves that need the rows themselves, and so were drawn while those were at hand.
    drawn: dict[str, dict[str, Floats]] = field(default_factory=dict)
    bins: Bins | None = None

    def get(self, name: str, label: Any, space: LabelSpace, settings: Settings, confidence: float) -> dict[str, Floats]:
        """A curve's columns."""
        rates = [other for other, metric in CATALOG.items() if metric.reads in ("counts", "matrix")]
        check_choice("name", name, [*_PAIRS, "reliability", "cost", "coverage", "accuracy", "error_rate", *rates])
        if name in self.drawn:
            return self.drawn[name]
        if name in ("cost", "coverage") or not self.outlines or (name == "reliability" and not self.pools):
            raise SeuilError("no_such_curve", name=name)
        if space.task != "binary" and label is None:
            raise SeuilError("curve_needs_label", classes=space.classes)
        k = 0 if space.task == "binary" else space.find(label, "label")
        if space.task == "binary" and label is not None and space.find(label, "label") != space.positive:
            raise SeuilError("curve_of_positive", positive=space.positive_class)
        if name == "reliability":
            return self.reliability(k, confidence)
        thresholds, counts = self.counts(k)
        if name in ("accuracy", "error_rate"):
            right = class_rate(CATALOG["recall"], counts.with_rest().pooled(), settings)
            return {"threshold": thresholds, name: right if name == "accuracy" else 1 - right}
        return {"threshold": thresholds} | {
            m: class_rate(CATALOG[m], counts, settings) for m in _PAIRS.get(name, [name])
        }

    def counts(self, k: int) -> tuple[Floats, Counts]:
        """One column's thresholds, from one that flags no row, and the counts at each."""
        line = self.outlines[k]
        fp, tp = np.append(0.0, line.fp), np.append(0.0, line.tp)
        return np.append(np.inf, self.shown(line.thresholds)), Counts(tp, fp, tp[-1] - tp, fp[-1] - fp)

    def shown(self, scores: Floats) -> Floats:
        """Scores as thresholds are given: as probabilities, unless they are only ranks."""
        return sigmoid(scores) if self.scale == "logit" else scores

    def reliability(self, k: int, confidence: float) -> dict[str, Floats]:
        """The isotonic fit, and the band that the fit of a calibrated model stays in."""
        rng, pools = np.random.default_rng(0), self.pools[k]
        chances, sizes, _, fits = simulate(self.outlines[k], self.scale, self.effective_rows, _BAND_TRIALS, rng)
        low, high = np.quantile(fits, [0.5 - confidence / 2, 0.5 + confidence / 2], axis=0).clip(0, 1)
        observed = pools.rates[np.searchsorted(-self.shown(pools.lowest), -chances).clip(0, len(pools.lowest) - 1)]
        columns = {"probability": chances, "observed": observed, "band_low": low, "band_high": high, "rows": sizes}
        return {name: values[::-1] for name, values in columns.items()}


def binned_reliability(bins: Bins, rows: float, confidence: float) -> dict[str, Floats]:
    """The observed rate in each bin, over all the score columns, and the band that a calibrated model's stays in."""
    weights, expected, hits = (side.sum(axis=0) for side in (bins.weights, bins.expected, bins.hits))
    used = weights > 0
    chances, sizes = (expected[used] / weights[used]).clip(0, 1), weights[used] * (rows / bins.weights[0].sum())
    band = wilson(chances, sizes, z_score(confidence))
    observed = hits[used] / weights[used]
    return {"probability": chances, "observed": observed, "band_low": band.low, "band_high": band.high, "rows": sizes}
