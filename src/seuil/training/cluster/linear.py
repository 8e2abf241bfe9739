"""Linear models of all a cluster's rows. Neither fit depends on the workers, nor on how the files are sorted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from seuil.arrays import Array, Floats, Ints
from seuil.errors import WarningLog
from seuil.execution.batches import Batches, OnDask, Position
from seuil.features.encoder import Encoder
from seuil.kernels.threads import blocks, serial_blas
from seuil.links import sigmoid, softmax
from seuil.models.examples import Examples
from seuil.models.interface import Fit
from seuil.models.linear import LbfgsLearner, SgdLearner
from seuil.models.network import Network
from seuil.training.cluster.shards import Shard

NewtonStep = Callable[[Floats], Floats]

_BLOCK_FEATURES = 1_000_000
_CURVATURE_WORK = 5e9  # rows × features² × outputs
_LEAST_CURVATURE_ROWS = 5_000
_UNSEEN_CURVATURE = 0.25  # in rows of the sample: what a feature that it lacks is taken to have
_ENOUGH_DECREASE = 1e-4  # of the decrease that the slope promises
_WAVES = 24  # in an epoch, at most


@dataclass(frozen=True)
class _Gradient:
    """Weighted sums over some rows."""

    weight: float
    loss: float
    slopes: Floats  # by each feature's weights, then by the biases

    def __add__(self, other: "_Gradient") -> "_Gradient":
        return _Gradient(self.weight + other.weight, self.loss + other.loss, self.slopes + other.slopes)


def solve(
    learner: LbfgsLearner,
    shards: Batches[Shard],
    with_validation: bool,
    encoder: Encoder,
    start: Network,
    newton_step: NewtonStep,
    warnings: WarningLog,
) -> Fit[Network]:
    """Minimise the loss of all the rows by L-BFGS, from a fit on the sample, in one pass for each step.

    The sample's curvature shapes the steps, so that two or three reach the optimum. The last step, which no pass
    checks, is one that would lower the loss by less than the learner's `tolerance`, as a share of it.
    """

    def objective(theta: Floats) -> tuple[float, Floats]:
        sums = shards.reduce(partial(_gradient, encoder, with_validation, theta)).state
        assert sums is not None, "the sample has rows to learn from"
        penalised = learner.penalty * np.vstack([theta[:-1], np.zeros(start.outputs)])
        return (sums.loss + float((penalised * theta).sum()) / 2) / sums.weight, (sums.slopes + penalised) / sums.weight

    theta = np.vstack([start.weights[0], start.biases[0]]).astype(np.float64)
    (loss, slopes), reach = objective(theta), 1.0
    losses: list[float] = [loss]
    history: list[tuple[Floats, Floats]] = []
    for _ in range(learner.iterations):
        step = -reach * _two_loops(slopes, history, newton_step)
        promised = -float((slopes * step).sum())
        if promised / reach / 2 < learner.tolerance * loss:
            theta += step
            break
        new_loss, new_slopes = objective(theta + step)
        if ((new_slopes - slopes) * step).sum() > 0:
            history.append((step, new_slopes - slopes))
        if new_loss <= loss - _ENOUGH_DECREASE * promised:
            theta, loss, slopes, reach = theta + step, new_loss, new_slopes, 1.0
        else:
            reach /= 2
        losses.append(loss)
    else:
        warnings.add("cluster_not_converged", passes=learner.iterations)
    return Fit(Network((theta[:-1],), (theta[-1],)), losses)


def descend(
    learner: SgdLearner, shuffled: OnDask[Shard], with_validation: bool, sample: Examples, seed: int
) -> Fit[Network]:
    """Stochastic descent in waves: a few partitions each go on from the same weights, and are then averaged."""
    count, rng = len(shuffled.pieces), np.random.default_rng(seed)
    waves = blocks(count, max(2, -(-count // _WAVES)))
    rates = np.linspace(1, 0, learner.epochs * len(waves) + 1)
    network = learner.start(sample, np.arange(len(sample)))
    losses = []
    for epoch in range(learner.epochs):
        order, loss, weight = rng.permutation(count), 0.0, 0.0
        for number, wave in enumerate(waves, epoch * len(waves)):
            run = partial(_run, learner, sample.inputs.encoder, with_validation, network, rates[number : number + 2])
            some = replace(shuffled, pieces=[shuffled.pieces[k] for k in order[wave]])
            if (runs := some.reduce(partial(run, int(rng.integers(2**62)))).state) is not None:
                network, loss, weight = runs.mean, loss + runs.loss, weight + runs.rows
        losses.append(loss / weight)
    return Fit(network, losses)


@dataclass(frozen=True)
class _Runs:
    """Sums over the runs of a wave."""

    rows: int
    loss: float
    weights: Array
    bias: Array
    runs: int

    def __add__(self, other: "_Runs") -> "_Runs":
        return _Runs(*(own + vars(other)[name] for name, own in vars(self).items()))

    @property
    def mean(self) -> Network:
        """The mean of the runs' models."""
        return Network((self.weights / np.float32(self.runs),), (self.bias / np.float32(self.runs),))


def _run(
    learner: SgdLearner,
    encoder: Encoder,
    with_validation: bool,
    start: Network,
    rates: Floats,
    seed: int,
    shard: Shard,
    at: Position,
) -> _Runs:
    examples, rows = shard.examples(encoder, start.outputs), shard.learnt(with_validation)
    if not len(rows):
        return _Runs(0, 0.0, start.weights[0], start.biases[0], 1)
    network, (loss,) = learner.descend(examples, rows, seed + at.piece, start, rates)
    return _Runs(len(rows), loss * len(rows), network.weights[0], network.biases[0], 1)


def _gradient(encoder: Encoder, with_validation: bool, theta: Floats, shard: Shard, _: Position) -> _Gradient:
    examples = shard.examples(encoder, theta.shape[1])
    shares = np.where(with_validation | ~shard.validating, shard.weights, 0).astype(np.float32)
    weights, inputs = theta[:-1].astype(np.float32), examples.inputs
    loss, slopes, codes = 0.0, np.zeros_like(theta), inputs.codes
    with serial_blas():
        for span in blocks(len(shard), _BLOCK_FEATURES // encoder.width):
            x = encoder.transform([own[span] for own in shard.cells], codes[:, span])
            own_loss, by_logit = examples.summed_loss(span, shares[span])(x @ weights + theta[-1])
            loss += own_loss
            slopes[:-1] += x.T @ by_logit
            slopes[-1] += by_logit.sum(axis=0, dtype=np.float64)
    return _Gradient(float(shares.sum(dtype=np.float64)), loss, slopes)


def newton_step_of(sample: Examples, start: Network) -> NewtonStep:
    """From a gradient to the step that the sample's curvature gives, for each output by itself."""
    most = max(_LEAST_CURVATURE_ROWS, int(_CURVATURE_WORK / (sample.width**2 * sample.outputs)))
    rows: Ints = np.arange(min(len(sample), most))
    x = np.column_stack([sample.features_of(rows), np.ones(len(rows), np.float32)])
    logits = x @ np.vstack([start.weights[0], start.biases[0]]).astype(np.float32)
    chances = (softmax if sample.softmax else sigmoid)(logits.astype(np.float64))
    inverses = []
    for curves in (chances * (1 - chances) * sample.weights[rows, None]).T:
        scaled = x * np.sqrt(curves, dtype=np.float32)[:, None]
        curvature = (scaled.T @ scaled).astype(np.float64) + _UNSEEN_CURVATURE * np.eye(x.shape[1])
        inverses.append(np.linalg.inv(curvature / len(rows)).astype(np.float32))
    return lambda slopes: np.column_stack([inverse @ own for inverse, own in zip(inverses, slopes.T, strict=True)])


def _two_loops(slopes: Floats, history: list[tuple[Floats, Floats]], newton_step: NewtonStep) -> Floats:
    """L-BFGS's inverse curvature times a gradient. `history` has each step, and its change of gradient."""
    factors = []
    for step, change in reversed(history):
        factors.append((step * slopes).sum() / (step * change).sum())
        slopes = slopes - factors[-1] * change
    direction = newton_step(slopes)
    for (step, change), factor in zip(history, reversed(factors), strict=True):
        direction = direction + step * (factor - (change * direction).sum() / (step * change).sum())
    return direction
