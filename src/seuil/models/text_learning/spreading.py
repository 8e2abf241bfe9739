"""Learning from unlabelled rows: guess their labels, smooth the guesses over neighbours, and fit on the result."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from seuil.arrays import Array, Floats, Ints, Matrix
from seuil.features.pretrained.pooling import unit_length
from seuil.models.examples import Examples
from seuil.models.interface import Fit, Learner
from seuil.models.network import Network
from seuil.models.text_learning.descriptions import DescriptionLearner, typical_rows
from seuil.models.text_learning.neighbours import Neighbours
from seuil.models.text_learning.svm import SvmLearner

# For each round: the standard deviation of the logits that it starts from, and the share that neighbours then have.
_FIRST_ROUND, _SECOND_ROUND = (2.5, 0.9), (4.0, 0.85)
_LABELS_OVER_DESCRIPTIONS = 2.0  # in the first guess
_PULL_OF_A_LABEL = 20.0  # on its neighbours, where a guess has 1
_WEIGHT_OF_A_LABEL = 6.0  # in the fit, likewise
# Among many classes, some draw the rows of their neighbours, so the classes' shares among the guesses are moved
# toward those among the labels. Among few, uneven shares are more often true, since labels may be picked by class.
_MOST_BALANCING, _HALF_BALANCING_CLASSES = 0.7, 22


@dataclass(frozen=True)
class SpreadingLearner:
    """Label spreading over the nearest neighbours, then a support vector machine on the labels and the guesses."""

    first: SvmLearner  # which makes the first guess, beside any descriptions of the classes
    final: SvmLearner

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """Labelled rows that are not among `rows` play no part, not even as neighbours."""
        everything = Neighbours.of(examples)
        count, unlabelled = everything.features.shape[0], slice(len(examples), None)
        nodes = np.concatenate([rows, np.arange(count)[unlabelled]])
        known = _as_flags(examples, examples.targets[rows])
        guess = _Guess(everything.take(nodes), known, _shares(known, examples.weights[rows]))
        logits, weights = self._first_logits(examples, rows, everything.features, seed)

        targets = np.zeros((count, *examples.targets.shape[1:]), examples.targets.dtype)
        trust = np.zeros(count)
        if examples.softmax or examples.outputs == 1:
            by_class = [own[nodes] if examples.softmax else np.hstack([-own, own])[nodes] for own in logits]
            classes, trust[unlabelled] = guess.classes(np.average(list(map(standardised, by_class)), 0, weights))
            targets[unlabelled] = classes if examples.softmax else classes[:, None] == 1
        else:
            targets[unlabelled], trust[unlabelled] = guess.labels(np.average(logits, 0, weights)[nodes]), 1
        if len(rows):
            targets[rows] = examples.targets[rows]
            trust[rows] = _WEIGHT_OF_A_LABEL * examples.weights[rows] / examples.weights[rows].mean()
        return self.final.solve(examples, everything.features, targets, trust, seed)

    def _first_logits(
        self, examples: Examples, rows: Ints, features: Matrix, seed: int
    ) -> tuple[list[Floats], list[float]]:
        """Those of the labels' model and of the descriptions, where there are such, and how much each counts."""
        learners: list[tuple[Learner[Network], float]] = [(self.first, _LABELS_OVER_DESCRIPTIONS)] if len(rows) else []
        if examples.class_texts is not None:
            learners.append((DescriptionLearner(), 1.0))
        logits = [own.fit(examples, rows, seed).predictor.forward(features) for own, _ in learners]
        return logits, [weight for _, weight in learners]


@dataclass(frozen=True)
class _Guess:
    """Turns first logits of some rows, the labelled ones first, into guesses for the unlabelled ones."""

    neighbours: Neighbours
    known: Array  # labelled rows × classes, yes or no
    shares: Floats  # of each class

    @property
    def _balancing(self) -> float:
        """The power of the correction of each class's share: 0 leaves it, and 1 would make it that of the labels."""
        beyond_two = len(self.shares) - 2
        return _MOST_BALANCING * beyond_two / (beyond_two + _HALF_BALANCING_CLASSES)

    def classes(self, logits: Floats) -> tuple[Ints, Floats]:
        """Each unlabelled row's class, and a weight that is higher for a clear guess and for a rare class.

        The first round shows where each class lies. The second starts from each row's likeness to that as well.
        """
        first, vectors = standardised(logits), self.neighbours.vectors
        vectors = unit_length(vectors - vectors[typical_rows(first)].mean(axis=0))
        classes, clearness = self._round(first, *_FIRST_ROUND)
        members = (classes[:, None] == np.arange(len(self.shares))) * clearness[:, None]
        centres = unit_length(np.vstack([self.known, members]).T @ vectors)
        second = standardised(first + standardised(np.asarray(vectors @ centres.T, np.float64)))
        classes, clearness = self._round(second, *_SECOND_ROUND)
        weights = (
            clearness
            * (self.shares / np.bincount(classes, minlength=len(self.shares)).clip(1))[classes] ** self._balancing
        )
        return classes, weights / (weights.mean() or 1.0)

    def labels(self, logits: Floats) -> Array:
        """In multilabel: each label goes to its share of the unlabelled rows."""
        smoothed = self._smoothed(expit(logits), _FIRST_ROUND[1])
        cuts = [np.quantile(own, 1 - share) for own, share in zip(smoothed.T, self.shares, strict=True)]
        return np.asarray(smoothed > cuts)

    def _round(self, logits: Floats, sharpness: float, reach: float) -> tuple[Ints, Floats]:
        """Each unlabelled row's class, and from 0 to 1 how far it leads the next."""
        chances = self._smoothed(softmax(sharpness * logits, axis=1), reach)
        chances *= (self.shares / chances.sum(axis=0).clip(1e-30)) ** self._balancing
        second, best = np.partition(chances, -2, axis=1)[:, -2:].T
        return chances.argmax(axis=1), 1 - second / best

    def _smoothed(self, chances: Floats, reach: float) -> Floats:
        """Those of the unlabelled rows, as means over their neighbourhoods in which labels count most."""
        labelled = len(self.known)
        seeds = np.column_stack([np.vstack([self.known, chances[labelled:]]), np.ones(len(chances))])
        seeds[:labelled] *= _PULL_OF_A_LABEL
        spread = self.neighbours.spread(seeds, reach)[labelled:].astype(np.float64)
        return np.asarray(spread[:, :-1] / spread[:, -1:])


def standardised(logits: Floats) -> Floats:
    """Logits whose rows have a mean of 0, and whose standard deviation is 1."""
    centred = logits - logits.mean(axis=1, keepdims=True)
    return np.asarray(centred / (centred.std() or 1.0))


def _as_flags(examples: Examples, targets: Array) -> Array:
    """A column for each class or label. A binary task has two."""
    if examples.softmax:
        return np.asarray(targets[:, None] == np.arange(examples.outputs))
    return targets if examples.outputs > 1 else np.hstack([~targets, targets])


def _shares(known: Array, weights: Floats) -> Floats:
    """The share of each class among the labels. One that has no label counts as a usual one."""
    if not known.any():
        return np.full(known.shape[1], 1 / known.shape[1])
    shares = np.average(known, axis=0, weights=weights)
    return np.where(shares > 0, shares, np.median(shares[shares > 0]))
