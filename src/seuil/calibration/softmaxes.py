"""Calibration of scores that compete in a softmax. Each row's best logit is 0, and weights have a mean of 1."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from seuil.arrays import Array, Floats
from seuil.calibration.calibrator import Bend

# A spline's knots are quantiles: of the true class's logit where it is not the best, and of the runner-up's logit.
_TRUE_CLASS_KNOTS = 8
_RUNNER_UP_KNOTS = 4
_LOG_FACTOR_BOUNDS = (-14, 14)
_OFFSET_PENALTY = 2.0
_MOST_DIAGONAL_PENALTY = 30.0
_LOWEST_EXPONENT = -30


def temperature(z: Floats, truth: Array, weights: Floats) -> Bend:
    """Temperature scaling: one factor for every logit."""
    spread = float(np.abs(z).mean()) or 1.0
    x = (z / spread).astype(np.float32)

    def loss_and_gradient(log_factor: Floats) -> tuple[float, Floats]:
        factor = np.exp(log_factor[0])
        loss, error = _cross_entropy(x * np.float32(factor), truth, weights)
        return loss, np.array([factor * (error * x).sum(dtype=np.float64)])

    factor = np.exp(_minimize(loss_and_gradient, np.ones(1), len(z), [_LOG_FACTOR_BOUNDS])[0])
    return Bend(np.array([0.0, spread]), np.array([0.0, factor]))


def spline(z: Floats, truth: Array, weights: Floats) -> Bend:
    """One rising line for every class, which tames scores that are far surer of long shots than they should be."""
    knots = _spline_knots(z, truth)
    pieces = len(knots) - 1
    if pieces < 2:
        return temperature(z, truth, weights)
    piece = (knots.searchsorted(z, side="right") - 1).clip(0, pieces - 1)
    climbed = ((z - knots[piece]) / np.diff(knots)[piece]).astype(np.float32)  # how far across its piece, from 0 to 1

    def loss_and_gradient(rises: Floats) -> tuple[float, Floats]:
        single_rises = rises.astype(np.float32)
        starts = single_rises.cumsum() - single_rises
        loss, error = _cross_entropy(starts[piece] + single_rises[piece] * climbed, truth, weights)
        # A piece's rise lifts in full the logits of every later piece, and its own as far as they have climbed.
        piece_errors = np.bincount(piece.ravel(), error.ravel(), pieces)
        from_later_pieces = piece_errors.sum() - piece_errors.cumsum()
        from_own_piece = np.bincount(piece.ravel(), (error * climbed).ravel(), pieces)
        ridge = float(rises @ rises) / 8
        return loss + ridge, from_later_pieces + from_own_piece + rises / 4

    rises = _minimize(loss_and_gradient, np.full(pieces, 0.6), len(z), [(1e-6, None)] * pieces)
    heights = np.append(0, rises.cumsum())
    return Bend(knots, heights - heights[-1])


def scaling(z: Floats, truth: Array, weights: Floats, penalty: float, *, full: bool) -> tuple[Floats, Floats]:
    """The mixing and offsets of vector scaling, or if `full` of matrix scaling, both drawn to changing nothing."""
    classes = z.shape[1]
    centre = z.mean(axis=0)
    x = (z - centre).astype(np.float32)
    # The parameters are one table: the mixing matrix or its diagonal, then a last row of offsets.
    identity = np.vstack([np.eye(classes) if full else np.ones(classes), np.zeros(classes)])
    penalties = np.full(identity.shape, penalty)
    penalties[-1] = _OFFSET_PENALTY
    if full:
        penalties[np.arange(classes), np.arange(classes)] = min(penalty, _MOST_DIAGONAL_PENALTY)
    # Steps are taken in units of each parameter's rough curvature.
    mean_squares = np.square(x).mean(axis=0) if full else np.square(x).mean()
    curvature = np.append(mean_squares, 1.0) * len(z) * 0.2 / classes
    unit = np.sqrt(len(z) / (curvature[:, None] + penalties))

    def loss_and_gradient(steps: Floats) -> tuple[float, Floats]:
        change = steps.reshape(identity.shape) * unit
        theta = (identity + change).astype(np.float32)
        logits = x @ theta[:-1] if full else x * theta[0]
        logits += theta[-1] + centre.astype(np.float32)
        loss, error = _cross_entropy(logits, truth, weights)
        mixing_gradient = x.T @ error if full else (x * error).sum(axis=0)
        gradient = np.vstack([mixing_gradient, error.sum(axis=0)])
        return loss + (penalties * change**2).sum() / 2, ((gradient + penalties * change) * unit).ravel()

    steps = _minimize(loss_and_gradient, np.zeros(identity.size), len(z))
    theta = identity + steps.reshape(identity.shape) * unit
    mixing = theta[:-1] if full else theta[0]
    mixed_centre = centre @ mixing if full else centre * mixing
    return mixing, theta[-1] + centre - mixed_centre


def _spline_knots(z: Floats, truth: Array) -> Floats:
    """Knots where the logits that bear on the loss lie, and at both ends of the range."""
    true_logits = z[np.arange(len(z)), truth]
    runners_up = np.partition(z, -2, axis=1)[:, -2]
    quantiles = [
        np.quantile(logits, np.linspace(0, 1, count), method="nearest")
        for logits, count in ((true_logits[true_logits < 0], _TRUE_CLASS_KNOTS), (runners_up, _RUNNER_UP_KNOTS))
        if len(logits)
    ]
    return np.unique(np.concatenate([*quantiles, [z.min(), 0.0]]))


def _cross_entropy(logits: Array, truth: Array, weights: Floats) -> tuple[float, Array]:
    """The summed loss, and its gradient with respect to the logits, which are overwritten.

    Over all the rows, the targets give half a row to the best wrong class, so that a perfect fit stays finite.
    """
    rows = np.arange(len(logits))
    smoothing = 0.5 / (len(logits) + 1)
    logits -= logits.max(axis=1, keepdims=True)
    exponentials = np.exp(np.maximum(logits, _LOWEST_EXPONENT))
    totals = exponentials.sum(axis=1)
    wrong_logits = logits.copy()
    wrong_logits[rows, truth] = -np.inf
    best_wrong = wrong_logits.argmax(axis=1)
    loss = weights @ (np.log(totals) - (1 - smoothing) * logits[rows, truth] - smoothing * logits[rows, best_wrong])
    gradient = exponentials  # made in place: each row's weight × (softmax − targets)
    gradient *= (weights / totals).astype(gradient.dtype)[:, None]
    gradient[rows, truth] -= weights * (1 - smoothing)
    gradient[rows, best_wrong] -= weights * smoothing
    return float(loss), gradient


def _minimize(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    rows: int,
    bounds: Sequence[tuple[float, float | None]] | None = None,
) -> Floats:
    """Minimise a loss that is summed over rows. It is averaged first, so that one tolerance suits any sample."""

    def mean(theta: Floats) -> tuple[float, Floats]:
        loss, gradient = loss_and_gradient(theta)
        return loss / rows, gradient / rows

    options = {"ftol": 2e-6, "gtol": 1e-4, "maxiter": 100}
    return np.asarray(minimize(mean, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
