"""Calibration of scores that compete in a softmax. Each row's best logit is 0, and weights have a mean of 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from seuil.arrays import Array, Floats
from seuil.calibration.calibrator import Bend

_PIECES = 8


def temperature(z: Floats, truth: Array, weights: Floats) -> Bend:
    """One factor for every logit."""
    spread = float(np.abs(z).mean()) or 1.0
    x = (z / spread).astype(np.float32)

    def objective(theta: Floats) -> tuple[float, Floats]:
        factor = np.exp(theta[0])
        loss, error = _cross_entropy(x * np.float32(factor), truth, weights)
        return loss, np.array([factor * (error * x).sum(dtype=np.float64)])

    factor = np.exp(_solve(objective, np.ones(1), len(z), [(-14, 14)])[0])
    return Bend(np.array([0.0, spread]), np.array([0.0, factor]))


def spline(z: Floats, truth: Array, weights: Floats) -> Bend:
    """One rising line for every class, which tames scores that are far surer of long shots than they should be."""
    own = z[np.arange(len(z)), truth]
    rivals = np.partition(z, -2, axis=1)[:, -2]
    marks = (
        np.quantile(v, np.linspace(0, 1, n), method="nearest")
        for v, n in ((own[own < 0], _PIECES), (rivals, 4))
        if len(v)
    )
    knots = np.unique(np.concatenate([*marks, [z.min(), 0.0]]))
    if len(knots) < 3:
        return temperature(z, truth, weights)
    piece = (knots.searchsorted(z, side="right") - 1).clip(0, len(knots) - 2)
    climbed = ((z - knots[piece]) / np.diff(knots)[piece]).astype(np.float32)

    def objective(rises: Floats) -> tuple[float, Floats]:
        single = rises.astype(np.float32)
        loss, error = _cross_entropy((single.cumsum() - single)[piece] + single[piece] * climbed, truth, weights)
        whole, part = (np.bincount(piece.ravel(), e.ravel(), len(rises)) for e in (error, error * climbed))
        return loss + float(rises @ rises) / 8, whole.sum() - whole.cumsum() + part + rises / 4

    rises = _solve(objective, np.full(len(knots) - 1, 0.6), len(z), [(1e-6, None)] * (len(knots) - 1))
    heights = np.append(0, rises.cumsum())
    return Bend(knots, heights - heights[-1])


def scaling(z: Floats, truth: Array, weights: Floats, firmness: float, *, full: bool) -> tuple[Floats, Floats]:
    """The mixing and offsets of vector scaling, or if `full` of matrix scaling, both drawn to changing nothing."""
    size = z.shape[1]
    centre = z.mean(axis=0)
    x = (z - centre).astype(np.float32)
    start = np.vstack([np.eye(size), np.zeros(size)]) if full else np.vstack([np.ones(size), np.zeros(size)])
    hold = np.full(start.shape, firmness)
    hold[-1] = 2.0
    if full:
        hold[np.arange(size), np.arange(size)] = min(firmness, 30.0)
    # Steps are taken in units of each parameter's rough curvature.
    curvature = np.append(np.square(x).mean(axis=0) if full else np.square(x).mean(), 1.0) * len(z) * 0.2 / size
    unit = np.sqrt(len(z) / (curvature[:, None] + hold))

    def objective(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(start.shape) * unit
        theta = (start + change).astype(np.float32)
        logits = (x @ theta[:-1] if full else x * theta[0]) + (theta[-1] + centre.astype(np.float32))
        loss, error = _cross_entropy(logits, truth, weights)
        gradient = np.vstack([x.T @ error if full else (x * error).sum(axis=0), error.sum(axis=0)])
        return loss + (hold * change**2).sum() / 2, ((gradient + hold * change) * unit).ravel()

    theta = start + _solve(objective, np.zeros(start.size), len(z)).reshape(start.shape) * unit
    mixing = theta[:-1] if full else theta[0]
    return mixing, theta[-1] + centre - (centre @ mixing if full else centre * mixing)


def _cross_entropy(logits: Array, truth: Array, weights: Floats) -> tuple[float, Array]:
    """The summed loss and its gradient, against targets one row in all short of certain: a perfect fit stays finite."""
    own, doubt = (np.arange(len(logits)), truth), 0.5 / (len(logits) + 1)
    logits -= logits.max(axis=1, keepdims=True)
    p = np.exp(np.maximum(logits, -30))
    total = p.sum(axis=1)
    rival = logits.copy()
    rival[own] = -np.inf
    second = (own[0], rival.argmax(axis=1))
    loss = weights @ (np.log(total) - (1 - doubt) * logits[own] - doubt * logits[second])
    p *= (weights / total).astype(p.dtype)[:, None]
    p[own] -= weights * (1 - doubt)
    p[second] -= weights * doubt
    return float(loss), p


def _solve(objective: Callable[[Floats], tuple[float, Floats]], start: Floats, rows: int, bounds: Any = None) -> Floats:
    def mean(theta: Floats) -> tuple[float, Floats]:
        loss, gradient = objective(theta)
        return loss / rows, gradient / rows

    options = {"ftol": 2e-6, "gtol": 1e-4, "maxiter": 100}
    return np.asarray(minimize(mean, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
