"""A cut for each label of a multilabel task.

A rare label's best cut on a sample is mostly luck. So its sweep counts each row partly by its true label, and partly by
its probability under a calibration that all labels share: the fewer its rows, the more the probability counts.
"""

from dataclasses import replace

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.calibration.fit import calibrate
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.decisions.thresholds import (
    ThresholdProblem,
    argmax_ignoring_nan,
    cost_problem,
    direction,
    every_cut,
    metric_criterion,
    optimum,
)
from seuil.inputs.predictions import Predictions
from seuil.links import sigmoid
from seuil.metrics.figures import Figure, Settings, class_rate
from seuil.metrics.tallies.sweep import Sweep
from seuil.metrics.tally import tally

_TRUSTED_FROM = 300  # rows of a label
_MOST_PASSES = 20  # over the labels, for a micro average
_SHARED_CUTS_TRIED = 60


class SmoothedLabels:
    """Each label's rows, with those of a rare label shared out between yes and no."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions
        self.labels = range(predictions.space.size)
        positives = predictions.truth.sum(axis=0)
        rarer_side = np.minimum(positives, len(predictions) - positives)
        self.trust = np.minimum(rarer_side / _TRUSTED_FROM, 1.0)  # how much each label's own truth counts
        self.probabilities: Floats | None = None
        if self.trust.min() < 1:
            self.probabilities = sigmoid(calibrate(predictions, "logistic").logits(predictions.given_scores))

    def rows(self, k: int) -> tuple[Bools, Floats, Floats | None]:
        """One label's truth, scores and weights. A row that is shared out comes twice: as a yes, then as a no."""
        truth = self.predictions.truth[:, k]
        scores = self.predictions.given_scores[:, k]
        weights = self.predictions.weights
        if self.probabilities is None or self.trust[k] == 1:
            return truth, scores, weights
        yes = self.trust[k] * truth + (1 - self.trust[k]) * self.probabilities[:, k]
        shares = np.concatenate([yes, 1 - yes])
        if weights is not None:
            shares *= np.tile(weights, 2)
        return np.arange(len(shares)) < len(yes), np.tile(scores, 2), shares

    def cheapest_cuts(self, cost_matrix: BinaryCostMatrix, lower: int, upper: int) -> Floats:
        """Each label's cut of least cost between two actions."""
        cuts = []
        for k in self.labels:
            positive, scores, weights = self.rows(k)
            source_rows = np.arange(len(scores)) % len(self.predictions)
            label_costs = cost_matrix.label(k).take(source_rows)
            cuts.append(optimum(cost_problem(positive, scores, weights, label_costs, lower, upper)).cut)
        return np.array(cuts)

    def best_cuts(self, figure: Figure, settings: Settings) -> Floats:
        """Each label's cut that makes a figure best."""
        if figure.average == "micro":
            return self._best_micro_cuts(figure, settings)
        if figure.is_mean and figure.metric.name != "hamming_loss":
            return self._best_shared_cut(figure, settings)
        criterion = metric_criterion(Figure(figure.metric), settings)
        return np.array([optimum(ThresholdProblem(*self.rows(k), criterion)).cut for k in self.labels])

    def _best_micro_cuts(self, figure: Figure, settings: Settings) -> Floats:
        """Improve one label at a time. For F1, a ratio of sums, a point that no label can improve is the optimum."""
        sign = direction(figure)
        cuts, counts, chosen = [], [], []
        for k in self.labels:
            label_cuts, sweep = every_cut(Sweep.of(*self.rows(k)))
            cuts.append(label_cuts)
            counts.append(sweep.counts())
            chosen.append(int((sweep.tp - sweep.fp).argmax()))  # start from the fewest mistakes
        for _ in range(_MOST_PASSES):
            before = list(chosen)
            for k in self.labels:
                zero = counts[k][0].map(np.zeros_like)
                others = sum((counts[j][chosen[j]] for j in self.labels if j != k), start=zero)
                chosen[k] = argmax_ignoring_nan(sign * class_rate(figure.metric, counts[k] + others, settings))
            if chosen == before:
                break
        return np.array([cuts[k][chosen[k]] for k in self.labels])

    def _best_shared_cut(self, figure: Figure, settings: Settings) -> Floats:
        """One cut for all the labels, since a figure of whole rows does not come apart by label."""
        predictions, scores = self.predictions, self.predictions.given_scores
        quantiles = np.quantile(scores[predictions.truth], np.linspace(0, 1, _SHARED_CUTS_TRIED), method="nearest")
        cuts = np.unique(quantiles)[::-1]
        values = [
            direction(figure) * tally(replace(predictions, decided=scores >= cut), [figure], settings).value(figure)
            for cut in cuts
        ]
        return np.full(predictions.space.size, cuts[argmax_ignoring_nan(values)])
