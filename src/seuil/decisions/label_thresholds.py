"""A cut for each label of a multilabel task, steadied since a rare label's best cut on a sample is mostly luck."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.calibration.fit import calibrate
from seuil.decisions.auto_cut import SmoothedSweep, auto_cut, auto_notes
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.decisions.smoothing import Trust
from seuil.decisions.thresholds import (
    Criterion,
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
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.sweep import Sweep
from seuil.metrics.tally import tally

_TRUSTED_FROM = 300  # rows of a label
_MOST_PASSES = 20  # over the labels, for a micro average
_SHARED_CUTS_TRIED = 60


class LabelCuts(ABC):
    """Finds the cuts of all the labels, given a way to find that of one."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions
        self.labels = range(predictions.space.size)

    def rows(self, k: int) -> tuple[Bools, Floats, Floats | None]:
        """One label's truth, scores and weights."""
        return self.predictions.truth[:, k], self.predictions.given_scores[:, k], self.predictions.weights

    @abstractmethod
    def cut(self, k: int, problem: ThresholdProblem) -> float:
        """The cut for a problem on one label's `rows`."""

    @abstractmethod
    def sweep(self, k: int) -> Sweep:
        """The counts that one label's cut is judged on."""

    @abstractmethod
    def notes(self) -> dict[str, str]:
        """How the cuts were found, for the rule to tell."""

    def cheapest_cuts(self, cost_matrix: BinaryCostMatrix, lower: int, upper: int) -> Floats:
        """Each label's cut of least cost between two actions."""
        cuts = []
        for k in self.labels:
            positive, scores, weights = self.rows(k)
            source_rows = np.arange(len(scores)) % len(self.predictions)
            label_costs = cost_matrix.label(k).take(source_rows)
            problem = cost_problem(positive, scores, weights, label_costs, lower, upper)
            cuts.append(self.cut(k, problem))
        return np.array(cuts)

    def best_cuts(self, figure: Figure, settings: Settings) -> Floats:
        """Each label's cut that makes a figure best."""
        if figure.average == "micro":
            return self._best_micro_cuts(figure, settings)
        if figure.is_mean and figure.metric.name != "hamming_loss":
            return self._best_shared_cut(figure, settings)
        criterion = metric_criterion(Figure(figure.metric), settings)
        return np.array([self.cut(k, ThresholdProblem(*self.rows(k), criterion)) for k in self.labels])

    def _best_micro_cuts(self, figure: Figure, settings: Settings) -> Floats:
        """Improve one label at a time. For F1, a ratio of sums, a point that no label can improve is the optimum."""
        sweeps = [every_cut(self.sweep(k))[1] for k in self.labels]
        counts = [sweep.counts() for sweep in sweeps]
        chosen = [int((sweep.tp - sweep.fp).argmax()) for sweep in sweeps]  # start from the fewest mistakes

        def criterion_of(k: int) -> Criterion:
            zero = counts[k][0].map(np.zeros_like)
            others = sum((counts[j][chosen[j]] for j in self.labels if j != k), start=zero)
            return partial(_pooled_rate, figure, settings, others)

        for _ in range(_MOST_PASSES):
            before = list(chosen)
            for k in self.labels:
                chosen[k] = argmax_ignoring_nan(criterion_of(k)(sweeps[k]))
            if chosen == before:
                break
        return np.array([self.cut(k, ThresholdProblem(*self.rows(k), criterion_of(k))) for k in self.labels])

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


class SweptLabelCuts(LabelCuts):
    """Sweeps that count each row partly by its label, and partly by its probability under a shared calibration.

    The fewer a label's rows, the more the probability counts.
    """

    def __init__(self, predictions: Predictions) -> None:
        super().__init__(predictions)
        positives = predictions.truth.sum(axis=0)
        rarer_side = np.minimum(positives, len(predictions) - positives)
        self.trust = np.minimum(rarer_side / _TRUSTED_FROM, 1.0)  # how much each label's own truth counts
        self.probabilities: Floats | None = None
        if self.trust.min() < 1:
            self.probabilities = sigmoid(calibrate(predictions, "logistic").logits(predictions.given_scores))

    def rows(self, k: int) -> tuple[Bools, Floats, Floats | None]:
        """One label's truth, scores and weights. A row that is shared out comes twice: as a yes, then as a no."""
        truth, scores, weights = super().rows(k)
        if self.probabilities is None or self.trust[k] == 1:
            return truth, scores, weights
        yes = self.trust[k] * truth + (1 - self.trust[k]) * self.probabilities[:, k]
        shares = np.concatenate([yes, 1 - yes])
        if weights is not None:
            shares *= np.tile(weights, 2)
        return np.arange(len(shares)) < len(yes), np.tile(scores, 2), shares

    def cut(self, k: int, problem: ThresholdProblem) -> float:
        """The best cut on the shared-out rows."""
        return optimum(problem).cut

    def sweep(self, k: int) -> Sweep:
        """The sweep of the shared-out rows."""
        return Sweep.of(*self.rows(k))

    def notes(self) -> dict[str, str]:
        """The method's name."""
        return {"method": "sweep"}


class AutoLabelCuts(LabelCuts):
    """Each label leans on its probabilities, and follows its own rows as far as they give evidence."""

    def __init__(self, predictions: Predictions, trust: Trust) -> None:
        super().__init__(predictions)
        self.trust = trust
        self.follows_rows: dict[int, bool] = {}  # by label, whether any of its cuts does

    def cut(self, k: int, problem: ThresholdProblem) -> float:
        """The best cut for the smoothed chances."""
        found = auto_cut(problem.criterion, optimum(problem), self.predictions.scale, self.trust)
        self.follows_rows[k] = found.follows_rows or self.follows_rows.get(k, False)
        return found.cut

    def sweep(self, k: int) -> Sweep:
        """The sweep of the smoothed chances."""
        best = optimum(ThresholdProblem(*self.rows(k), lambda sweep: sweep.tp - sweep.fp))
        return SmoothedSweep.of(best.outline.sweep(), best.row_weights, self.predictions.scale, self.trust).sweep

    def notes(self) -> dict[str, str]:
        """What the cuts lean on. One that all the labels share rests on the rows of them all."""
        return auto_notes(self.follows_rows.values() or [True])


def _pooled_rate(figure: Figure, settings: Settings, others: Counts, sweep: Sweep) -> Floats:
    """A micro average at each cut of one label, with the counts of the `others` held; negated if lower is better."""
    return direction(figure) * class_rate(figure.metric, sweep.counts() + others, settings)
