"""Learning from unlabelled rows: guess their labels, smooth the guesses over neighbours, and fit on the result."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import expit, softmax

from seuil.arrays import Array, Floats, Ints, Matrix
from seuil.models.examples import Examples
from seuil.models.interface import Fit, Learner
from seuil.models.network import Network
from seuil.models.text_learning.descriptions import DescriptionLearner
from seuil.models.text_learning.neighbours import neighbour_graph
from seuil.models.text_learning.svm import SvmLearner

_STEPS = 20
_SHARPNESS = 2.5  # the standard deviation of the first guess's logits
_LABELS_OVER_DESCRIPTIONS = 2.0  # in the first guess
_PULL_OF_A_LABEL = 20.0  # on its neighbours, where a guess has 1
_WEIGHT_OF_A_LABEL = 6.0  # in the fit, likewise
_BALANCING = 0.75  # how far the classes' shares among the guesses are moved toward those among the labels


@dataclass(frozen=True)
class SpreadingLearner:
    """Label spreading (Zhou et al., 2004), then a support vector machine on the labels and the guesses."""

    first: SvmLearner  # which makes the first guess, beside any descriptions of the classes
    final: SvmLearner
    reach: float = 0.9  # the share of a row's guess that comes from its neighbours

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """Labelled rows that are not among `rows` play no part, not even as neighbours."""
        features, graph = all_rows(examples)
        nodes = np.concatenate([rows, np.arange(len(examples), features.shape[0])])
        known = _as_flags(examples, examples.targets[rows])
        chances = self._first_guess(examples, rows, features, nodes, seed)
        chances[: len(rows)] = known
        pulls = np.where(nodes < len(examples), _PULL_OF_A_LABEL, 1.0)[:, None]
        smoothed = _spread(graph[nodes][:, nodes], pulls * np.column_stack([chances, np.ones(len(nodes))]), self.reach)
        shares = _shares(examples, rows, known)

        targets = np.zeros((features.shape[0], *examples.targets.shape[1:]), examples.targets.dtype)
        targets[len(examples) :] = _guesses(examples, smoothed[len(rows) :], shares)
        targets[rows] = examples.targets[rows]
        weights = np.zeros(features.shape[0])
        weights[len(examples) :] = 1
        if len(rows):
            weights[rows] = _WEIGHT_OF_A_LABEL * examples.weights[rows] / examples.weights[rows].mean()
        return self.final.solve(examples, features, targets, weights, seed)

    def _first_guess(self, examples: Examples, rows: Ints, features: Matrix, nodes: Ints, seed: int) -> Floats:
        """Each node's probability of each class or label. A binary task has two columns."""
        learners: list[tuple[Learner[Network], float]] = [(self.first, _LABELS_OVER_DESCRIPTIONS)] if len(rows) else []
        if examples.class_texts is not None:
            learners.append((DescriptionLearner(), 1.0))
        logits = [own.fit(examples, rows, seed).predictor.forward(features)[nodes] for own, _ in learners]
        weights = [weight for _, weight in learners]
        if not examples.softmax:
            chances = expit(np.average(logits, axis=0, weights=weights))
            return np.asarray(chances if examples.outputs > 1 else np.hstack([1 - chances, chances]))
        mixed = np.average(list(map(_standardised, logits)), axis=0, weights=weights)
        return np.asarray(softmax(_SHARPNESS * _standardised(mixed), axis=1))


def all_rows(examples: Examples) -> tuple[Matrix, Matrix]:
    """The features of the labelled rows and then of the unlabelled ones, and the graph of their neighbours."""

    def work() -> tuple[Matrix, Matrix]:
        assert examples.unlabelled is not None
        features = vstack([csr_array(examples.features), csr_array(examples.unlabelled.matrix)], "csr")
        return features, neighbour_graph(examples.inputs.encoder, features)

    return examples.shared("all rows", work)


def _standardised(logits: Floats) -> Floats:
    centred = logits - logits.mean(axis=1, keepdims=True)
    return np.asarray(centred / (centred.std() or 1.0))


def _as_flags(examples: Examples, targets: Array) -> Array:
    if examples.softmax:
        return np.asarray(targets[:, None] == np.arange(examples.outputs))
    return targets if examples.outputs > 1 else np.hstack([~targets, targets])


def _shares(examples: Examples, rows: Ints, known: Array) -> Floats:
    """The share of each class among the labels. One that has no label counts as an average class."""
    if not len(rows):
        return np.full(known.shape[1], 1 / known.shape[1])
    shares = np.average(known, axis=0, weights=examples.weights[rows])
    return np.where(shares > 0, shares, 1 / len(shares) if examples.softmax else 0.5 / len(rows))


def _spread(graph: Matrix, seeds: Floats, reach: float) -> Array:
    scales = 1 / np.sqrt(graph.sum(axis=1) + 1e-9)
    step = csr_array(reach * graph * scales[:, None] * scales, dtype=np.float32)
    smoothed = kept = ((1 - reach) * seeds).astype(np.float32)
    for _ in range(_STEPS):
        smoothed = step @ smoothed + kept
    return smoothed


def _guesses(examples: Examples, smoothed: Array, shares: Floats) -> Array:
    """Targets from the smoothed chances, whose last column is the weight that reached each row."""
    chances = smoothed[:, :-1]
    if not examples.softmax and examples.outputs > 1:  # each label goes to its share of the rows
        chances = chances / smoothed[:, -1:]
        cuts = [np.quantile(own, 1 - share) for own, share in zip(chances.T, shares, strict=True)]
        return np.asarray(chances > cuts)
    likeliest = (chances * (shares / np.maximum(chances.sum(axis=0), 1e-30)) ** _BALANCING).argmax(axis=1)
    return np.asarray(likeliest if examples.softmax else likeliest[:, None] == 1)
