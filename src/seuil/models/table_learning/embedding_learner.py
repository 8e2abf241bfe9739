"""Fit the network for tables, by AdamW on small batches, and keep a running average of its weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from seuil.arrays import Array, Ints, Singles
from seuil.kernels.embedding import batch_gradient, embed, places_among_knots, table_of, update
from seuil.kernels.link_terms import link_terms
from seuil.kernels.threads import blocks
from seuil.models.examples import Examples, Fold
from seuil.models.interface import Fit, Predictor, Stage
from seuil.models.network import Network, layer_views
from seuil.models.table_learning.preparation import Preparation, Sample, prepared
from seuil.models.tabular.embedding_network import EmbeddingNetwork

_STAGES = 24
_SURVEYED_ROWS = 20_000
_MASK_ROWS = 509
_SCORED_AT_ONCE = 4_000


@dataclass(frozen=True)
class EmbeddingLearner:
    """The rate warms up, then falls to 0 at the last epoch."""

    hidden: tuple[int, ...] = (64, 64, 64)
    epochs: int = 40
    rate: float = 0.01
    decay: float = 0.05
    dropout: float = 0.1  # of hidden units
    lasso: float = 0.0  # pulls all of a weak input's weights to 0 together, so that useless inputs drop out
    batch: int = 128
    vector: int = 8  # how many numbers stand for an input
    vector_rate: float = 0.3  # as a share of the rate: the lower, the smoother each quantity's curve
    knots: int = 24  # of a quantity, at most
    stop: float = 1.0  # the share of the epochs after which it ends

    patience: ClassVar[int] = 4
    usual_stages: ClassVar[int] = 2 * _STAGES // 3

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Predictor | None = None) -> Fit[Predictor]:
        """Train from random weights. The losses are the means at each stage."""
        run = _Run(self, prepared(examples, rows), seed)
        *_, values = run.stages()
        return run.fit_of(values, len(run.losses))

    def stages(self, examples: Examples, fold: Fold, seed: int) -> Iterator[Stage[Predictor]]:
        """Train a twenty-fourth of the epochs at a time."""
        preparation = prepared(examples, fold.train_rows)
        run, held_out = _Run(self, preparation, seed), preparation.new_sample(fold.held_out)
        places = places_among_knots(held_out.inputs, run.layout.bounds, run.knots)
        for values in run.stages():
            yield Stage(run.loss(values, places, held_out), partial(run.fit_of, values, len(run.losses)))

    def stopped_after(self, stages: int) -> Self:
        """The learner that follows the same rates, for only so many stages."""
        return replace(self, stop=round(stages / _STAGES, 3))


class _Layout(NamedTuple):
    """How the table of vectors is made from what is learnt: the arguments of `table_of`."""

    bounds: Ints
    ordered: Array
    shares: Singles
    slants: Singles


class _Run:
    """One training."""

    def __init__(self, learner: EmbeddingLearner, preparation: Preparation, seed: int) -> None:
        self.learner, self.preparation, self.rng = learner, preparation, np.random.default_rng(seed)
        sample, examples = preparation.training_sample(), preparation.examples
        levels = preparation.inputs.levels(examples.inputs.encoder)
        self.knots, self.layout = _lay_out(sample.inputs, levels, learner.knots)
        self.sample: Sample | None = sample
        self.sizes = np.array([len(levels) * learner.vector, *learner.hidden, examples.outputs])
        self.table_length = len(self.layout.shares) * learner.vector
        self.losses: list[float] = []

    def stages(self) -> Iterator[Singles]:
        """Train stage after stage, and yield the averaged weights."""
        assert self.sample is not None
        learner, places = self.learner, places_among_knots(self.sample.inputs, self.layout.bounds, self.knots)
        offsets, codes, flags, weights = self.sample.offsets, self.sample.codes, self.sample.flags, self.sample.weights
        self.sample = None
        state = self._first_state()
        layout = (self.layout.bounds, self.layout.ordered, self.layout.shares, self.layout.slants)  # plain, for Numba
        # Dropout's masks are windows on one pool, which is far cheaper than drawing them anew.
        alive = self.rng.random((_MASK_ROWS, max(learner.hidden)), np.float32) >= learner.dropout
        alive[0, 0] = True
        masks: Singles = np.divide(alive, 1 - learner.dropout, dtype=np.float32)
        per_stage = -(-learner.epochs * -(-len(places) // learner.batch) // _STAGES)
        progress = (np.arange(_STAGES * per_stage) + 0.5) / (_STAGES * per_stage)
        rates = learner.rate * np.minimum(progress / 0.04, (1 - progress) / 0.96)[:, None] * [learner.vector_rate, 1]
        mask_rows, batches, step = self.rng.integers(_MASK_ROWS, size=len(rates)), self._batches(len(places)), 0
        for _ in range(round(learner.stop * _STAGES)):
            loss, seen = 0.0, 0
            for _ in range(per_stage):
                rows = next(batches)
                targets = (codes[rows], flags, weights[rows]) if len(codes) else (codes, flags[rows], weights[rows])
                own = (places[rows], offsets[rows], targets, masks, int(mask_rows[step]))
                loss, seen = loss + batch_gradient(state[0], state[1], self.sizes, layout, *own), seen + len(rows)
                step += 1
                update(state, self.sizes, layout[0], rates[step - 1], learner.decay, learner.lasso, step)
            self.losses.append(loss / seen)
            yield state[4].copy()

    def loss(self, values: Singles, places: Array, sample: Sample) -> float:
        """The weighted mean of a sample's losses."""
        table, layers = self._parts(values)
        logits = sample.offsets.copy()
        for span in blocks(len(places), _SCORED_AT_ONCE):
            units = embed(places[span], table)
            for weights, bias in layers[:-1]:
                units = np.maximum(units @ weights + bias, 0)
            logits[span] += units @ layers[-1][0] + layers[-1][1]
        unused = np.empty_like(logits), np.empty_like(logits)
        total = link_terms(logits, sample.codes, sample.flags, sample.weights, *unused)
        return total / (float(sample.weights.sum(dtype=np.float64)) or 1.0)

    def fit_of(self, values: Singles, stages: int) -> Fit[Predictor]:
        """The network of the weights that a stage gave."""
        table, layers = self._parts(values.copy())
        layers[-1][1][:] += self.preparation.bias
        network = Network(tuple(weights.copy() for weights, _ in layers), tuple(bias.copy() for _, bias in layers))
        head = EmbeddingNetwork(self.layout.bounds, self.knots, table, network)
        return Fit(self.preparation.predictor(head), self.losses[:stages])

    def _parts(self, values: Singles) -> tuple[Singles, list[tuple[Array, Array]]]:
        table = table_of(values[: self.table_length].reshape(-1, self.learner.vector), *self.layout)
        return table, layer_views(values[self.table_length :], self.sizes.tolist())

    def _batches(self, rows: int) -> Iterator[Ints]:
        while True:
            yield from np.array_split(self.rng.permutation(rows), -(-rows // self.learner.batch))

    def _first_state(self) -> Singles:
        """Each quantity starts as a straight line in a random direction, and the last layer close to 0."""
        sizes, (bounds, ordered, *_) = self.sizes.tolist(), self.layout
        state = np.zeros((5, self.table_length + sum((a + 1) * b for a, b in pairwise(sizes))), np.float32)
        steps = state[0, : self.table_length].reshape(-1, self.learner.vector)
        for first, end, is_ordered in zip(bounds[:-1] + 1, bounds[1:], ordered, strict=True):
            drawn = steps[first : min(first + 1, end) if is_ordered else end]
            drawn[:] = self.rng.standard_normal(drawn.shape) * 0.5
        for weights, _ in (layers := layer_views(state[0, self.table_length :], sizes)):
            weights[:] = self.rng.standard_normal(weights.shape, np.float32) / np.sqrt(len(weights))
        layers[-1][0][:] *= 0.1
        return state


def _lay_out(inputs: Singles, levels: Ints, most: int) -> tuple[Singles, _Layout]:
    """Each input's knots: a category's codes, or quantiles of a quantity's rows and of its distinct values."""
    sample = inputs[:: 1 + len(inputs) // _SURVEYED_ROWS]
    knots: list[Any] = []
    shares, slants = [], []
    for values, level in zip(sample.T, levels, strict=True):
        known = np.sort(values[~np.isnan(values)])
        own = np.arange(level, dtype=np.float32)
        if not level and len(known):
            cuts = np.linspace(0, 1, most // 2 + 1)
            own = np.unique([side[(cuts * (len(side) - 1)).round().astype(int)] for side in (known, np.unique(known))])
        share = slant = np.zeros(len(own))
        if len(known):
            nearest = np.interp(known, own, np.arange(len(own))).round().astype(np.intp)
            share = np.bincount(nearest, minlength=len(own)) / len(known)
            slant = _slants(own.astype(np.float64), share)
        knots += [[np.nan], own]
        shares += [[0], share]
        slants += [[0], slant]
    bounds = np.cumsum([0, *(1 + len(own) for own in knots[1::2])])
    padded = (np.concatenate([*parts, [0]]).astype(np.float32) for parts in (shares, slants))
    return np.concatenate(knots).astype(np.float32), _Layout(bounds, levels == 0, *padded)


def _slants(knots: Array, shares: Array) -> Array:
    """A standardised scale for a quantity: half its values, with outliers drawn in, and half their normal scores."""

    def standardised(values: Array) -> Array:
        centred = values - shares @ values
        return np.asarray(centred / (np.sqrt(shares @ centred**2) or 1.0))

    ranks = (shares.cumsum() - shares / 2).clip(1e-3, 1 - 1e-3)
    return np.asarray(2 * np.tanh(standardised(knots) / 4) + 0.5 * standardised(ndtri(ranks)).clip(-4, 4))
