"""Linear models: solved to convergence, or by stochastic descent when features are many and sparse."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize, root

from seuil.arrays import Floats, Ints
from seuil.kernels.descent import sparse_epoch
from seuil.models.examples import Examples
from seuil.models.network import Network

_KEEP_OTHERS = 0.9


@dataclass(frozen=True)
class Ridge:
    """Minimise Σ weight × loss + penalty × ‖w‖² / 2 by L-BFGS. The biases are not penalised."""

    algorithm: ClassVar[str] = "linear"
    penalty: float = 1.0
    tolerance: float = 1e-4
    iterations: int = 200

    def fit(self, data: Examples, rows: Ints, seed: int, start: Network | None = None) -> tuple[Network, list[float]]:
        """The model, and the mean loss with its penalty at each step."""
        x, total = data.features[rows], data.weights[rows].sum()
        shares, strength = (data.weights[rows] / total).astype(x.dtype), self.penalty / total
        # The search runs on centred features, each scaled by its curvature: the same optimum, in far fewer steps.
        centre = np.asarray(shares @ x, np.float64) * (not data.sparse)
        x = x if data.sparse else x - centre.astype(x.dtype)
        shrink = 2.0**-500 * (float(max(x.max(), -x.min())) > 1e150) or 1.0  # or the squares would overflow
        sizes = np.sqrt(np.asarray(shares @ (x * x if shrink == 1 else (x * shrink) ** 2), np.float64) / 10) / shrink
        scale = 1 / np.append(np.hypot(sizes, strength**0.5 + 1e-150), 0.1**0.5)[:, None]
        curve: list[float] = []

        def objective(flat: Floats) -> tuple[float, Floats]:
            theta = flat.reshape(-1, data.outputs) * scale
            logits = x @ theta[:-1].astype(x.dtype) + theta[-1]
            slope = data.gradient(rows, logits) * shares[:, None]
            gradient = np.vstack([x.T @ slope.astype(x.dtype) + strength * theta[:-1], slope.sum(axis=0)])
            loss = float(data.loss(rows, logits) @ shares + strength / 2 * (theta[:-1] ** 2).sum())
            curve.append(min([loss, *curve[-1:]]))
            return loss, (gradient * scale).ravel()

        first = np.vstack([np.zeros((x.shape[1], data.outputs)), data.prior(rows)])
        if start is not None:
            first = np.vstack([start.weights[0], start.biases[0] + centre @ start.weights[0]])
        options = {"gtol": self.tolerance, "ftol": self.tolerance**2 * 10, "maxiter": self.iterations}
        found = minimize(objective, (first / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
        best, steps = found.x, len(curve)
        if self.tolerance < 1e-8:  # so near the optimum the loss no longer tells steps apart, but its gradient does
            with np.errstate(all="ignore"):
                options = {"fatol": 1e-13, "ftol": 0, "maxfev": 100}
                polished = root(lambda flat: objective(flat)[1], best, method="df-sane", options=options)
            best = polished.x if np.abs(polished.fun).max() < np.abs(found.jac).max() else best
        theta, curve = best.reshape(-1, data.outputs) * scale, curve[:steps]
        return Network((theta[:-1],), (theta[-1] - centre @ theta[:-1],)), curve


@dataclass(frozen=True)
class Descent:
    """Stochastic descent with a rate that falls to 0. Dropping inputs at random stands in for a penalty."""

    algorithm: ClassVar[str] = "linear"
    rate: float = 1.0  # for rows of unit length
    epochs: int = 10
    dropout: float = 0.5

    def fit(self, data: Examples, rows: Ints, seed: int, start: Network | None = None) -> tuple[Network, list[float]]:
        """The model, and the mean loss in each epoch."""
        x, rng = data.features, np.random.default_rng(seed)
        # Whole vector registers: the padding stays 0.
        weights = np.zeros((x.shape[1], data.outputs if data.outputs < 3 else -(-data.outputs // 8) * 8), np.float32)
        bias = data.prior(rows).astype(np.float32)
        sample = x[rows[:: max(1, len(rows) // 2_000)]]
        squared_length = float(np.square(sample.data, dtype=np.float64).sum() / sample.shape[0]) or 1.0
        rates = np.linspace(self.rate / squared_length, 0, self.epochs + 1)
        matrix = (
            x.indptr.astype(np.int64),
            x.indices.astype(np.int32, copy=False),
            x.data.astype(np.float32, copy=False),
        )
        codes = np.array(data.targets if data.softmax else [], np.int32)
        flags = np.array([[]] if data.softmax else data.targets, np.uint8, order="C")
        # A heavy row is visited several times rather than in one great step, which would overshoot.
        relative = data.weights / data.weights[rows].mean()
        visits = np.ceil(relative / 2).clip(1)
        importance, schedule = (relative / visits).astype(np.float32), rows.repeat(visits[rows].astype(np.int64))
        # A number or a category has no neighbours that say the same, as an n-gram has, so it is seldom dropped.
        keep = np.full(x.shape[1], 1 - self.dropout, np.float32)
        if data.redundant is not None:
            keep[~data.redundant] = max(_KEEP_OTHERS, 1 - self.dropout)
        curve = []
        for epoch in range(self.epochs):
            order, state = rng.permutation(schedule).astype(np.int64), rng.integers(2**63, dtype=np.uint64)
            first, last, bias_share = rates[epoch], rates[epoch + 1], 0.01 * squared_length
            loss = sparse_epoch(
                *matrix, order, codes, flags, importance, weights, bias, first, last, keep, bias_share, state
            )
            curve.append(loss / len(rows))
        return Network((np.ascontiguousarray(weights[:, : data.outputs]),), (bias,)), curve
