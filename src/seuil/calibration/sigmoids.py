"""Calibration of scores that each answer yes or no. Arrays are rows × columns, and weights have a mean of 1."""

import numpy as np
from scipy.optimize import minimize

from seuil.arrays import Bools, Floats
from seuil.calibration.calibrator import Bend
from seuil.links import logit, sigmoid
from seuil.losses import binary_cross_entropy
from seuil.metrics.tallies.reliability import Pools, isotonic
from seuil.metrics.tallies.sweep import Sweep

_LEAST_SLOPE = 1e-6  # a flat line would tie every score
_LABEL_PRIOR = (8.0, 4.0)  # how firmly a label's slope and level are held to those of all labels together
_STIFFNESS = 3.0


def logistic(z: Floats, truth: Bools, weights: Floats, *, level: bool = True) -> tuple[Bend, ...]:
    """A straight line for each column. With several, each is drawn to the line of all, the more so the rarer it is."""
    centre, spread = (float(np.median(z)) if level else 0.0), _spread(z)
    x = (z - centre) / spread
    pooled = (x.reshape(-1, 1), _softened(truth.reshape(-1, 1), weights.repeat(z.shape[1])), weights.repeat(z.shape[1]))
    lines = _newton(*pooled, np.zeros((2, 1)), np.array([[1e-9], [1e-9 if level else 1e30]]))
    if z.shape[1] > 1 and level:
        # The prior is about the line's height where p is one half, and about its slope in calibrated logits.
        shared = lines[0] * x + lines[1]
        own = _newton(
            shared,
            truth.astype(np.float64),
            weights,
            np.array([[1.0], [0.0]]),
            np.array(_LABEL_PRIOR)[:, None] * [[4], [1]],
        )
        lines = np.array([own[0] * lines[0], own[0] * lines[1] + own[1]])
    knots = np.array([centre, centre + spread])
    return tuple(Bend(knots, np.array([height, height + max(slope, _LEAST_SLOPE)])) for slope, height in lines.T)


def spline(z: Floats, truth: Bools, weights: Floats) -> tuple[Bend, ...]:
    """A rising line that bends at a few quantiles: smoother than isotonic, freer than logistic."""
    lines = logistic(z, truth, weights)
    return tuple(_spline(z[:, k], truth[:, k], weights, lines[k]) for k in range(z.shape[1]))


def isotonic_bends(z: Floats, truth: Bools, weights: Floats) -> tuple[Bend, ...]:
    """Isotonic regression, as a line through the centres of its steps.

    Each step gets two more rows that follow the logistic line, which keeps it off 0 and 1 and steadies rare labels.
    """
    bends = []
    for k, line in enumerate(logistic(z, truth, weights)):
        pools = Pools.of(Sweep.of(truth[:, k], z[:, k], weights))
        step, sizes = np.searchsorted(-pools.lowest, -z[:, k]), pools.neg + pools.pos
        centres = (np.bincount(step, weights * z[:, k]) / sizes).clip(pools.lowest, pools.highest)
        expected = sigmoid(line(centres)).clip(0.25 / len(z), 1 - 0.25 / len(z))
        rates = isotonic((pools.pos + 2 * expected) / (sizes + 2), sizes + 2)[0]
        bends.append(_rising(centres[::-1], logit(rates)[::-1], z[:, k]) if len(centres) > 1 else line)
    return tuple(bends)


def ramps(z: Floats, knots: Floats) -> Floats:
    """How far each value has climbed across each interval, from 0 to 1."""
    return np.asarray(((z[..., None] - knots[:-1]) / np.diff(knots)).clip(0, 1))


def _spline(z: Floats, truth: Bools, weights: Floats, line: Bend) -> Bend:
    rare = truth if truth.mean() < 0.5 else ~truth
    pieces = int(np.clip(np.sqrt(rare.sum()) / 2, 2, 16))
    if rare.sum() < 10 or z.min() == z.max():
        return line
    # Knots follow the rows of both classes, however few the one has.
    shares = np.where(rare, 1 / rare.sum(), 1 / (~rare).sum())
    knots = np.unique(np.quantile(z, np.linspace(0, 1, pieces + 1), weights=shares, method="inverted_cdf"))
    basis, targets = ramps(z, knots), _softened(truth[:, None], weights)[:, 0]
    basis = np.column_stack([basis - (centre := basis.mean(axis=0)), np.ones(len(z))])

    def objective(theta: Floats) -> tuple[float, Floats]:
        fitted, kinks = basis @ theta, np.diff(theta[:-1])
        gradient = (weights * (sigmoid(fitted) - targets)) @ basis
        gradient[:-1] -= _STIFFNESS * np.diff(kinks, prepend=0.0, append=0.0)
        return float(weights @ binary_cross_entropy(targets, fitted) + _STIFFNESS * kinks @ kinks / 2), gradient

    bounds = [(0, None)] * len(centre) + [(None, None)]
    theta = minimize(objective, np.full(len(bounds), 0.3), jac=True, method="L-BFGS-B", bounds=bounds).x
    return _rising(knots, np.append(0, theta[:-1].cumsum()) + theta[-1] - centre @ theta[:-1], z)


def _rising(x: Floats, y: Floats, seen: Floats) -> Bend:
    """Strictly rising, so that no two scores tie, and all but flat past the knots, where nothing is known."""
    reach = max(_spread(seen), 1e-6 * float(np.abs(x).max()))
    x, y = np.concatenate([[x[0] - reach], x, [x[-1] + reach]]), np.concatenate([y[:1], y, y[-1:]])
    return Bend(x, y + _LEAST_SLOPE * np.arange(len(y)))


def _spread(z: Floats) -> float:
    size = float(np.abs(z).max()) or 1.0
    return max(float((z / size).std()), 1e-12) * size


def _softened(truth: Bools, weights: Floats) -> Floats:
    """Targets half a row short of 0 and 1, so that perfectly separated classes still give a finite line."""
    positives = weights @ truth
    return np.where(truth, 1 - 0.5 / (positives + 1), 0.5 / (weights.sum() - positives + 1))


def _newton(x: Floats, targets: Floats, weights: Floats, prior: Floats, firmness: Floats) -> Floats:
    """Each column's (slope ≥ 0, height) of least penalised cross-entropy."""

    def loss(lines: Floats) -> Floats:
        fit = weights @ binary_cross_entropy(targets, lines[0] * x + lines[1])
        return np.asarray(fit + (firmness * (lines - prior) ** 2).sum(axis=0) / 2)

    lines = np.repeat(prior, x.shape[1], axis=1)
    current = loss(lines)
    for _ in range(60):
        p = sigmoid(lines[0] * x + lines[1])
        error, curve = p - targets, p * (1 - p)
        g = np.array([weights @ (error * x), weights @ error]) + firmness * (lines - prior)
        a, b, c = weights @ (curve * x * x) + firmness[0], weights @ (curve * x), weights @ curve + firmness[1]
        turn = np.minimum((c * g[0] - b * g[1]) / np.maximum(a * c - b * b, 1e-12 * a * c), lines[0])
        step = np.array([turn, (g[1] - b * turn) / c])
        if (g * step).sum(axis=0).max() < 1e-12 * len(x):
            return np.asarray(lines - step)
        for _ in range(30):
            if not (worse := (tried := loss(lines - step)) > current * (1 + 1e-12)).any():
                break
            step[:, worse] /= 2
        lines, current = lines - step, tried
    return lines
