"""A cut for each label of a multilabel task.

A rare label's best cut on a sample is mostly luck. So its sweep counts each row partly by its true label, and partly by
its probability under a calibration that all labels share: the fewer its rows, the more the probability counts.
"""

from dataclasses import replace

import numpy as np

from seuil.arrays import Floats
from seuil.calibration.fit import calibrate
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.decisions.thresholds import Criterion, ThresholdProblem, cost_problem, every_cut, metric_criterion, optimum
from seuil.inputs.predictions import Predictions
from seuil.links import sigmoid
from seuil.metrics.figures import Figure, Settings, class_rate
from seuil.metrics.tallies.sweep import Sweep
from seuil.metrics.tally import tally

_TRUSTED_FROM = 300  # rows of a label


class SmoothedLabels:
    """Each label's rows, with those of a rare label shared out between yes and no."""

    def __init__(self, p: Predictions) -> None:
        self.p = p
        rows = p.truth.sum(axis=0)
        self.trust = np.minimum(np.minimum(rows, len(p) - rows) / _TRUSTED_FROM, 1.0)
        self.chances = sigmoid(calibrate(p, "logistic").logits(p.given_scores)) if self.trust.min() < 1 else None

    def problem(self, k: int, merit: Criterion) -> ThresholdProblem:
        """One label's contest. Where rows are shared out, each appears twice: as a yes, then as a no."""
        truth, scores, weights = self.p.truth[:, k], self.p.given_scores[:, k], self.p.weights
        if self.chances is None or self.trust[k] == 1:
            return ThresholdProblem(truth, scores, weights, merit)
        yes = self.trust[k] * truth + (1 - self.trust[k]) * self.chances[:, k]
        shared = np.concatenate([yes, 1 - yes]) * (1.0 if weights is None else np.tile(weights, 2))
        return ThresholdProblem(np.arange(len(shared)) < len(yes), np.tile(scores, 2), shared, merit)

    def cheapest(self, cost_matrix: BinaryCostMatrix, lower: int, upper: int) -> Floats:
        """Each label's cut between two actions."""
        cuts = []
        for k in range(self.p.space.size):
            rows, own = self.problem(k, lambda s: s.tp), cost_matrix.label(k)
            own = own.take(np.arange(len(rows.scores)) % len(self.p))
            cuts.append(optimum(cost_problem(rows.positive, rows.scores, rows.weights, own, lower, upper)).cut)
        return np.array(cuts)

    def best(self, figure: Figure, settings: Settings) -> Floats:
        """Each label's cut for a figure."""
        if figure.average == "micro":
            return self._best_pooled(figure, settings)
        if figure.is_mean and figure.metric.name != "hamming_loss":
            return self._best_shared(figure, settings)
        merit = metric_criterion(Figure(figure.metric), settings)
        return np.array([optimum(self.problem(k, merit)).cut for k in range(self.p.space.size)])

    def _best_pooled(self, figure: Figure, settings: Settings) -> Floats:
        """Improve one label at a time. For F1, a ratio of sums, a point that no label can improve is the optimum."""
        problems = (self.problem(k, lambda s: s.tp) for k in range(self.p.space.size))
        cuts, sweeps = zip(*(every_cut(Sweep.of(c.positive, c.scores, c.weights)) for c in problems), strict=True)
        counts, sign = [sweep.counts() for sweep in sweeps], 1 if figure.metric.better == "higher" else -1
        chosen = [int((sweep.tp - sweep.fp).argmax()) for sweep in sweeps]
        for _ in range(20):
            before = list(chosen)
            for k, own in enumerate(counts):
                pooled = sum(
                    (counts[j][chosen[j]] for j in range(len(counts)) if j != k), start=own[0].map(np.zeros_like)
                )
                chosen[k] = int(np.fmax(sign * class_rate(figure.metric, own + pooled, settings), -np.inf).argmax())
            if chosen == before:
                break
        return np.array([own[at] for own, at in zip(cuts, chosen, strict=True)])

    def _best_shared(self, figure: Figure, settings: Settings) -> Floats:
        """A figure that judges whole rows does not come apart by label: one cut serves them all."""
        p, sign = self.p, 1 if figure.metric.better == "higher" else -1
        tried = np.unique(np.quantile(p.given_scores[p.truth], np.linspace(0, 1, 60), method="nearest"))[::-1]
        merits = [
            sign * tally(replace(p, decided=p.given_scores >= cut), [figure], settings).value(figure) for cut in tried
        ]
        return np.full(p.space.size, tried[np.fmax(merits, -np.inf).argmax()])
