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
_LABEL_PENALTY = (32.0, 4.0)  # how firmly a label's slope and intercept are held to those of all labels together
_NO_PENALTY = 1e-9  # only keeps the Hessian invertible
_PINNING_PENALTY = 1e30  # holds a parameter at its prior
_KINK_PENALTY = 3.0  # on the differences between the rises of a spline's consecutive pieces
_FEWEST_SPLINE_ROWS = 10  # of the rarer class
_MOST_SPLINE_PIECES = 16
_NEWTON_STEPS = 60
_STEP_HALVINGS = 30


def logistic(z: Floats, truth: Bools, weights: Floats, *, intercept: bool = True) -> tuple[Bend, ...]:
    """A straight line for each column. With several, each is drawn to the line of all, the more so the rarer it is.

    Without an `intercept` this is temperature scaling: one line through the origin, which all the columns share.
    """
    columns = z.shape[1]
    centre = float(np.median(z)) if intercept else 0.0
    spread = _standard_deviation(z)
    x = (z - centre) / spread
    pooled_weights = weights.repeat(columns)
    pooled_targets = _smoothed_targets(truth.reshape(-1, 1), pooled_weights)
    penalty = (_NO_PENALTY, _NO_PENALTY if intercept else _PINNING_PENALTY)
    slopes, intercepts = _fit_lines(x.reshape(-1, 1), pooled_targets, pooled_weights, (0.0, 0.0), penalty)
    if columns > 1 and intercept:
        # The prior is about the line's height where p is one half, and about its slope in calibrated logits.
        pooled_logits = slopes * x + intercepts
        factors, shifts = _fit_lines(pooled_logits, truth.astype(np.float64), weights, (1.0, 0.0), _LABEL_PENALTY)
        slopes = factors * slopes
        intercepts = factors * intercepts + shifts
    knots = np.array([centre, centre + spread])
    return tuple(
        Bend(knots, np.array([height, height + max(slope, _LEAST_SLOPE)]))
        for slope, height in zip(slopes, intercepts, strict=True)
    )


def spline(z: Floats, truth: Bools, weights: Floats) -> tuple[Bend, ...]:
    """For each column, a rising line that bends at a few quantiles: smoother than isotonic, freer than logistic."""
    lines = logistic(z, truth, weights)
    return tuple(_column_spline(z[:, k], truth[:, k], weights, lines[k]) for k in range(z.shape[1]))


def isotonic_bends(z: Floats, truth: Bools, weights: Floats) -> tuple[Bend, ...]:
    """Isotonic regression of each column, as a line through the centres of its steps.

    Each step gets two more rows that follow the logistic line, which keeps it off 0 and 1 and steadies rare labels.
    """
    lines = logistic(z, truth, weights)
    return tuple(_column_isotonic(z[:, k], truth[:, k], weights, line) for k, line in enumerate(lines))


def _column_isotonic(z: Floats, truth: Bools, weights: Floats, line: Bend) -> Bend:
    """One column's isotonic bend, or its logistic `line` if the regression has a single step."""
    steps = Pools.of(Sweep.of(truth, z, weights))  # from the highest scores down
    step_of_row = np.searchsorted(-steps.lowest, -z)
    sizes = steps.neg + steps.pos
    centres = (np.bincount(step_of_row, weights * z) / sizes).clip(steps.lowest, steps.highest)
    if len(centres) <= 1:
        return line
    quarter_row = 0.25 / len(z)
    expected = sigmoid(line(centres)).clip(quarter_row, 1 - quarter_row)
    rates = isotonic((steps.pos + 2 * expected) / (sizes + 2), sizes + 2)[0]
    return _strictly_rising(centres[::-1], logit(rates)[::-1], z)


def _column_spline(z: Floats, truth: Bools, weights: Floats, line: Bend) -> Bend:
    """One column's spline, or its logistic `line` if the rows are too few or all alike."""
    rare = truth if truth.mean() < 0.5 else ~truth
    if rare.sum() < _FEWEST_SPLINE_ROWS or z.min() == z.max():
        return line
    pieces = int(np.clip(np.sqrt(rare.sum()) / 2, 2, _MOST_SPLINE_PIECES))
    # Knots follow the rows of both classes, however few the one has.
    shares = np.where(rare, 1 / rare.sum(), 1 / (~rare).sum())
    knots = np.unique(np.quantile(z, np.linspace(0, 1, pieces + 1), weights=shares, method="inverted_cdf"))
    targets = _smoothed_targets(truth[:, None], weights)[:, 0]
    basis = _ramps(z, knots)
    centre = basis.mean(axis=0)
    basis = np.column_stack([basis - centre, np.ones(len(z))])

    # `theta` holds each piece's rise, then the intercept.
    def loss_and_gradient(theta: Floats) -> tuple[float, Floats]:
        fitted = basis @ theta
        kinks = np.diff(theta[:-1])
        gradient = (weights * (sigmoid(fitted) - targets)) @ basis
        gradient[:-1] -= _KINK_PENALTY * np.diff(kinks, prepend=0.0, append=0.0)
        return float(weights @ binary_cross_entropy(targets, fitted) + _KINK_PENALTY * kinks @ kinks / 2), gradient

    bounds = [(0, None)] * len(centre) + [(None, None)]
    theta = minimize(loss_and_gradient, np.full(len(bounds), 0.3), jac=True, method="L-BFGS-B", bounds=bounds).x
    rises, intercept = theta[:-1], theta[-1]
    return _strictly_rising(knots, np.append(0, rises.cumsum()) + intercept - centre @ rises, z)


def _ramps(z: Floats, knots: Floats) -> Floats:
    """How far each value has climbed across each interval between knots, from 0 to 1."""
    return np.asarray(((z[..., None] - knots[:-1]) / np.diff(knots)).clip(0, 1))


def _strictly_rising(x: Floats, y: Floats, z: Floats) -> Bend:
    """A bend through points that ties no two scores, and is all but flat past its knots, where nothing is known."""
    reach = max(_standard_deviation(z), 1e-6 * float(np.abs(x).max()))
    x = np.concatenate([[x[0] - reach], x, [x[-1] + reach]])
    y = np.concatenate([y[:1], y, y[-1:]])
    return Bend(x, y + _LEAST_SLOPE * np.arange(len(y)))


def _standard_deviation(z: Floats) -> float:
    """The standard deviation, never 0, and of scaled values so that no square overflows."""
    largest = float(np.abs(z).max()) or 1.0
    return max(float((z / largest).std()), 1e-12) * largest


def _smoothed_targets(truth: Bools, weights: Floats) -> Floats:
    """Targets half a row short of 0 and 1, so that perfectly separated classes still give a finite line."""
    positives = weights @ truth
    return np.where(truth, 1 - 0.5 / (positives + 1), 0.5 / (weights.sum() - positives + 1))


def _fit_lines(
    x: Floats, targets: Floats, weights: Floats, prior: tuple[float, float], penalty: tuple[float, float]
) -> Floats:
    """Each column's slope ≥ 0 and intercept of least cross-entropy, as two rows, by Newton's method.

    `penalty` weighs the squared distances of the slope and of the intercept from those of the `prior` line.
    """
    prior_line = np.array(prior)[:, None]
    strengths = np.array(penalty)[:, None]

    def loss(lines: Floats) -> Floats:
        cross_entropy = weights @ binary_cross_entropy(targets, lines[0] * x + lines[1])
        return np.asarray(cross_entropy + (strengths * (lines - prior_line) ** 2).sum(axis=0) / 2)

    lines = np.repeat(prior_line, x.shape[1], axis=1)
    current_loss = loss(lines)
    for _ in range(_NEWTON_STEPS):
        p = sigmoid(lines[0] * x + lines[1])
        error = p - targets
        curvature = p * (1 - p)
        gradient = np.array([weights @ (error * x), weights @ error]) + strengths * (lines - prior_line)
        # Each column's Hessian is [[a, b], [b, c]].
        a = weights @ (curvature * x * x) + strengths[0]
        b = weights @ (curvature * x)
        c = weights @ curvature + strengths[1]
        determinant = np.maximum(a * c - b * b, 1e-12 * a * c)
        slope_step = np.minimum((c * gradient[0] - b * gradient[1]) / determinant, lines[0])  # no slope goes under 0
        step = np.array([slope_step, (gradient[1] - b * slope_step) / c])
        if (gradient * step).sum(axis=0).max() < 1e-12 * len(x):
            return np.asarray(lines - step)
        for _ in range(_STEP_HALVINGS):
            new_loss = loss(lines - step)
            worse = new_loss > current_loss * (1 + 1e-12)
            if not worse.any():
                break
            step[:, worse] /= 2
        lines = lines - step
        current_loss = new_loss
    return lines
