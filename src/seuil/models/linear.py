"""Linear models: solved to convergence, or by stochastic descent when features are many and sparse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from seuil.arrays import Floats, Ints, Matrix, Singles
from seuil.features.numeric import NumberEncoder
from seuil.kernels.descent import sparse_epoch
from seuil.models.examples import Examples
from seuil.models.interface import Fit, Learner, ModelRequest, SearchSpace, scaling
from seuil.models.network import Network, compact_average

# A number or a category has no neighbours that say the same, as an n-gram has, so it is seldom dropped.
_LEAST_SHOWN_OUTSIDE_TEXT = 0.9
_REGISTER_FLOATS = 8
_FREE = (-np.inf, np.inf)
_CANDIDATE_TOLERANCE = 4e-4
_REACH_ROWS = {"quick": 100, "normal": 300, "thorough": 3_000}
_CANDIDATE_CELLS = 20_000_000  # rows × features from which a dense linear model learns, as one candidate among others


@dataclass(frozen=True)
class LbfgsLearner:
    """Logistic or softmax regression that minimises Σ weight × loss + penalty × ‖w‖² / 2. Biases are not penalised."""

    penalty: float = 1.0
    tolerance: float = 1e-4
    iterations: int = 200
    most_rows: int | None = None  # of more rows, it learns from an evenly spaced sample

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """Solve by L-BFGS. The losses are means, with the penalty, at each step."""
        from scipy.optimize import Bounds, minimize  # late, since prediction does without it

        if self.most_rows is not None and len(rows) > self.most_rows:
            rows = rows[np.linspace(0, len(rows) - 1, self.most_rows).astype(np.int64)]
        x = examples.features_of(rows)
        total = examples.weights[rows].sum()
        shares = (examples.weights[rows] / total).astype(x.dtype)
        strength = self.penalty / total
        # The search runs on centred features, each scaled by its curvature: the same optimum, in far fewer steps.
        centre = np.zeros(x.shape[1])
        if not examples.sparse:
            centre = np.asarray(shares @ x, np.float64)
            x = x - centre.astype(x.dtype)
        scale, mean_loss = _step_scales(x, shares, strength), examples.summed_loss(rows, shares)
        losses: list[float] = []

        def objective(flat: Floats) -> tuple[float, Floats]:
            theta = flat.reshape(-1, examples.outputs) * scale
            loss, slope = mean_loss(x @ theta[:-1].astype(x.dtype) + theta[-1])
            gradient = np.vstack([x.T @ slope + strength * theta[:-1], slope.sum(axis=0, dtype=np.float64)])
            loss += float(strength / 2 * (theta[:-1] ** 2).sum())
            losses.append(min([loss, *losses[-1:]]))
            return loss, (gradient * scale).ravel()

        if start is None:
            first = np.vstack([np.zeros((x.shape[1], examples.outputs)), examples.prior(rows)])
        else:
            first = np.vstack([start.weights[0], start.biases[0] + centre @ start.weights[0]])
        options = {"gtol": self.tolerance, "ftol": self.tolerance**2 * 10, "maxiter": self.iterations}
        bounds = None
        if examples.monotone:
            lowest, highest = (np.append(side, free) for side, free in zip(_slope_limits(examples), _FREE, strict=True))
            bounds = Bounds(lowest.repeat(examples.outputs), highest.repeat(examples.outputs))
        start_at = (first / scale).ravel()
        solution = minimize(objective, start_at, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        curve = list(losses)
        best = _polished(objective, solution) if self.tolerance < 1e-8 else solution.x
        theta = best.reshape(-1, examples.outputs) * scale
        return Fit(Network((theta[:-1],), (theta[-1] - centre @ theta[:-1],)), curve)


@dataclass(frozen=True)
class SgdLearner:
    """Logistic or softmax regression by stochastic descent. Dropping inputs at random stands in for a penalty."""

    rate: float = 1.0  # at the start, for rows of unit length; it falls to 0
    epochs: int = 10
    dropout: float = 0.5

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """Descend on sparse features. The losses are the means of each epoch."""
        return self.descend(examples, rows, seed, self.start(examples, rows), np.linspace(1, 0, self.epochs + 1))

    def start(self, examples: Examples, rows: Ints) -> Network:
        """The model that gives every row the classes' shares."""
        return Network((np.zeros((examples.width, examples.outputs), np.float32),), (examples.prior(rows),))

    def descend(self, examples: Examples, rows: Ints, seed: int, start: Network, shares: Floats) -> Fit[Network]:
        """Go on from a model. `shares` are those of the rate at the start of each epoch, and at the end of the last."""
        x, outputs = examples.features, examples.outputs
        rng = np.random.default_rng(seed)
        # Rows of weights fill whole vector registers. The padding stays 0.
        width = outputs if outputs < 3 else -(-outputs // _REGISTER_FLOATS) * _REGISTER_FLOATS
        weights = np.zeros((x.shape[1], width), np.float32)
        weights[:, :outputs], bias = start.weights[0], start.biases[0].astype(np.float32)
        sample = x[rows[:: max(1, len(rows) // 2_000)]]
        squared_length = float(np.square(sample.data, dtype=np.float64).sum() / sample.shape[0]) or 1.0
        rates = self.rate / squared_length * shares
        bias_share = 0.01 * squared_length

        csr = (x.indptr.astype(np.int64), x.indices.astype(np.int32, copy=False), x.data.astype(np.float32, copy=False))
        codes, flags = examples.kernel_targets(slice(None))
        # A heavy row is visited several times rather than in one great step, which would overshoot.
        relative = examples.weights / examples.weights[rows].mean()
        visits = np.ceil(relative / 2).clip(1)
        importance = (relative / visits).astype(np.float32)
        schedule = rows.repeat(visits[rows].astype(np.int64))
        shown = self._chances_shown(examples)

        losses = []
        for first, last in pairwise(rates):
            order = rng.permutation(schedule).astype(np.int64)
            state = rng.integers(2**63, dtype=np.uint64)
            loss = sparse_epoch(
                *csr, order, codes, flags, importance, weights, bias, first, last, shown, bias_share, state
            )
            losses.append(loss / len(rows))
            if examples.monotone:
                lowest, highest = _slope_limits(examples)
                weights.clip(lowest[:, None], highest[:, None], out=weights)
        return Fit(Network((np.ascontiguousarray(weights[:, :outputs]),), (bias,)), losses)

    def _chances_shown(self, examples: Examples) -> Singles:
        """For each feature, the chance that a step sees it."""
        shown = np.full(examples.features.shape[1], 1 - self.dropout, np.float32)
        encoder = examples.inputs.encoder
        if encoder.columns:
            shown[~encoder.from_text] = max(_LEAST_SHOWN_OUTSIDE_TEXT, 1 - self.dropout)
        return shown


def search_space(examples: Examples, request: ModelRequest) -> SearchSpace[Network]:
    """The rate of a descent on sparse features, and the penalty on dense ones."""
    if examples.sparse:
        faster, slower = (scaling("rate", 2.5),) * 3, (scaling("rate", 0.4),) * 2
        # The mean of linear fits only loses their noise, so one fit stands for it in each fold.
        return SearchSpace(default_sgd(examples), (faster, slower), 0.005, members=3, combine=compact_average, work=0.3)
    firmer, looser = (scaling("penalty", 4),) * 4, (scaling("penalty", 1 / 4),) * 5
    if request.by_name:
        return SearchSpace(_default_lbfgs(examples, None), (firmer, looser), 0.0005, combine=compact_average, work=0.1)
    start = replace(_default_lbfgs(examples, _candidate_rows(examples)), tolerance=_CANDIDATE_TOLERANCE)
    reach = min(1.0, _REACH_ROWS[request.effort] / len(examples))  # the fewer the rows, the more the penalty matters
    return SearchSpace(start, (firmer, looser), 0.003, reach, combine=compact_average, work=0.1)


def base_learner(examples: Examples) -> Learner[Network]:
    """A linear model that suits most data, on which trees and networks can build."""
    return default_sgd(examples) if examples.sparse else _default_lbfgs(examples, _candidate_rows(examples))


def _candidate_rows(examples: Examples) -> int | None:
    most = _CANDIDATE_CELLS // examples.width
    return most if len(examples) > most else None


def _default_lbfgs(examples: Examples, most_rows: int | None) -> LbfgsLearner:
    cells = (most_rows or len(examples)) * examples.width
    return LbfgsLearner(
        8.0, iterations=int(np.clip(2e10 / (cells * (examples.outputs + 8)), 30, 200)), most_rows=most_rows
    )


def _slope_limits(examples: Examples) -> tuple[Floats, Floats]:
    """The lowest and the highest weight of each feature. Those that rise with a monotone column keep one sign."""
    encoder = examples.inputs.encoder
    signs = np.zeros(encoder.width)
    for position, direction in examples.monotone.items():
        part = encoder.parts[position]
        assert isinstance(part, NumberEncoder)
        signs[encoder.bounds[position] :][: part.width - part.gaps] = direction
    return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)


def default_sgd(examples: Examples, total: int | None = None) -> SgdLearner:
    """Settings for sparse rows. The fewer they are, the fewer n-grams each shows at a step, and the more the steps.

    The examples may be a sample of a `total` number of rows.
    """
    rows = total or len(examples)
    shown = max(20.0, 0.42 * rows**0.5) / max(examples.features.nnz / len(examples), 1)
    return SgdLearner(
        rate=1.5 if rows < 25_000 else 0.6,
        epochs=int(np.clip(2e5 / rows, 8 if rows < 200_000 else 4, 250)),
        dropout=round(1 - float(np.clip(shown, 0.04, 0.6)), 2),
    )


def _step_scales(x: Matrix, shares: Floats, strength: float) -> Floats:
    """A column of 1 / √curvature, for each feature and then for the bias."""
    shrink = 1.0
    if float(max(x.max(), -x.min())) > 1e150:  # the squares would overflow
        shrink = 2.0**-500
    squares = x * x if shrink == 1 else (x * shrink) ** 2
    sizes = np.sqrt(np.asarray(shares @ squares, np.float64) / 10) / shrink
    return np.asarray(1 / np.append(np.hypot(sizes, strength**0.5 + 1e-150), 0.1**0.5)[:, None])


def _polished(objective: Callable[[Floats], tuple[float, Floats]], solution: Any) -> Floats:
    """Go on to where the gradient is 0. Near the optimum the loss no longer tells steps apart; its slope does."""
    from scipy.optimize import root

    with np.errstate(all="ignore"):
        options = {"fatol": 1e-13, "ftol": 0, "maxfev": 100}
        polished = root(lambda flat: objective(flat)[1], solution.x, method="df-sane", options=options)
    return np.asarray(polished.x if np.abs(polished.fun).max() < np.abs(solution.jac).max() else solution.x)
