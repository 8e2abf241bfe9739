"""Fit a calibrator by a named method, or let cross-validation name it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats, Ints, Scale
from seuil.calibration import sigmoids, softmaxes
from seuil.calibration.calibrator import Calibrator, as_logits
from seuil.calibration.prevalence import class_shares, corrected
from seuil.errors import SeuilError, check_choice, warn
from seuil.inputs.folds import assign_folds
from seuil.inputs.gather import gather
from seuil.inputs.predictions import Predictions
from seuil.kernels.threads import serial_blas, spread
from seuil.links import class_log_odds
from seuil.messages import Message, say
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.formulas import log_loss
from seuil.metrics.tally import class_weights, tally

METHODS = ("auto", "none", "temperature", "logistic", "spline", "isotonic", "vector", "matrix")

_FOLDS = 5
FITTED_SCORES = 2_000_000  # more than these add nothing to so few parameters
_TRIED_SCORES = 1_000_000  # over all the folds
_LARGEST_MATRIX = 64
_MATRIX_FIRMNESS = (30.0, 300.0)
_VECTOR_FIRMNESS = 50.0


def fit_calibrator(
    truth: Any,
    scores: Any,
    *,
    method: str = "auto",
    scale: Scale = "probability",
    positive: Any = None,
    classes: Any = None,
    weights: Any = None,
    groups: Any = None,
    prevalence: Any = None,
    seed: int = 0,
) -> Calibrator:
    """Learn to turn scores into probabilities, from rows that the scoring model did not learn from.

    `method="auto"` picks by cross-validated log loss; the result's `method` says what it picked. `prevalence` is the
    positive class's share where the model will be used, or a share for each class, when the sample's differs.
    """
    p = gather(truth, scores, positive=positive, classes=classes, scale=scale, weights=weights, groups=groups)
    calibrator = calibrate(p, method, seed)
    warn([*p.warnings, *calibrator.warnings])
    return calibrator if prevalence is None else corrected(calibrator, p, class_shares(prevalence, p.space))


def calibrate(p: Predictions, method: str = "auto", seed: int = 0, *, sampled: bool = False) -> Calibrator:
    """A calibrator for checked predictions; of very many, for a sample, unless they are `sampled` already."""
    check_choice("method", method, METHODS)
    if p.scale == "rank" and method in ("none", "temperature") and (method == "none" or p.space.task != "multiclass"):
        raise SeuilError("rank_needs_calibration", method=method)
    if method != "none" and p.space.task != "multilabel" and np.count_nonzero(class_weights(p)) < 2:
        raise SeuilError("one_class", value=p.space.classes[p.truth[0]])
    p = replace(p, ranks=None)
    if p.given_scores.size > FITTED_SCORES and not sampled:
        p = fitted_sample(p, seed, len(p), class_weights(replace(p, weights=None)))
    with serial_blas():
        if method != "auto" and not (method == "matrix" and p.space.task == "multiclass"):
            return replace(next(_fit_each(p, [(method, 0.0)])), warnings=_backwards(p))
        candidates = [c for c in _candidates(p) if method == "auto"] or [("matrix", f) for f in _MATRIX_FIRMNESS]
        chosen, losses = _cross_validate(p, candidates, seed)
        return replace(next(_fit_each(p, [chosen])), losses=losses, warnings=_backwards(p))


def _candidates(p: Predictions) -> list[tuple[str, float]]:
    """Methods with their firmness, from the simplest."""
    names = ["none"] * (p.scale != "rank")
    if p.space.task != "multiclass":
        return [(name, 0.0) for name in (*names, "logistic", "spline", "isotonic")]
    matrices = [("matrix", firmness) for firmness in _MATRIX_FIRMNESS[::-1] if p.space.size <= _LARGEST_MATRIX]
    return [(name, 0.0) for name in (*names, "temperature", "spline", "vector")] + matrices


def _cross_validate(
    p: Predictions, candidates: list[tuple[str, float]], seed: int
) -> tuple[tuple[str, float], dict[str, float] | None]:
    """A method displaces a simpler one only if its lead exceeds the lead's standard error."""
    folds = assign_folds(p, _FOLDS, seed)
    used = [fold for fold in np.unique(folds) if (folds != fold).any()][: max(1, _TRIED_SCORES // p.given_scores.size)]
    if not used:
        return candidates[0], None

    def held_out(fold: int) -> Floats:
        held = p.take(folds == fold)
        fits = _fit_each(p.take(folds != fold), candidates)
        return np.array([log_loss(replace(held, scores=c.logits(held.given_scores), scale="logit")) for c in fits])

    losses = np.hstack(spread(held_out, used))
    shares = np.concatenate([_weights(p)[folds == fold] for fold in used])
    shares /= shares.sum()
    means, best = losses @ shares, 0
    for other in range(1, len(candidates)):
        lead = means[best] - means[other]
        error = np.linalg.norm(shares * (losses[best] - losses[other] - lead))
        # A few huge losses make a large lead look uncertain, though they are the very thing to be rid of.
        if lead > min(error, 0.02 * means[other]):
            best = other
    names = [name for name, _ in candidates]
    return candidates[best], {name: float(means[np.equal(names, name)].min()) for name in names}


def _fit_each(p: Predictions, candidates: Sequence[tuple[str, float]]) -> Iterator[Calibrator]:
    z, weights = as_logits(p.given_scores, p.space, p.scale), _weights(p)
    blank = Calibrator("none", p.space, p.scale, _limits(z, p.scale), np.zeros(p.space.outputs))
    z, shared = z.clip(*blank.limits), None
    for method, firmness in candidates:
        named = replace(blank, method=method)
        if method == "none":
            yield replace(named, limits=(-690.0, 690.0 if p.scale == "logit" else 37.0))
        elif p.space.task != "multiclass" or method in ("logistic", "isotonic"):
            rest = p.space.task == "multiclass"
            columns = (class_log_odds(z) if rest else z).reshape(len(z), -1), p.targets.reshape(len(z), -1), weights
            if method in ("spline", "isotonic"):
                bends = sigmoids.spline(*columns) if method == "spline" else sigmoids.isotonic_bends(*columns)
            else:
                bends = sigmoids.logistic(*columns, level=method != "temperature")
            yield replace(named, bends=bends, one_against_rest=rest)
        elif method == "temperature":
            yield replace(named, bends=(softmaxes.temperature(z, p.truth, weights),))
        else:
            shared = shared or softmaxes.spline(z, p.truth, weights)
            named = replace(named, bends=(shared,))
            if method != "spline":
                full = method == "matrix"
                mixing, offsets = softmaxes.scaling(
                    shared(z), p.truth, weights, firmness or _VECTOR_FIRMNESS, full=full
                )
                named = replace(named, mixing=mixing, offsets=offsets)
            yield named


def _limits(z: Floats, scale: Scale) -> tuple[float, float]:
    """A probability of 0 or 1 counts as a step beyond the farthest other score. Other scales keep their far scores."""
    finite = z[np.isfinite(z)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    if scale == "probability":
        return low - 1 if z.min() == -np.inf else -745.0, high + 1 if z.max() == np.inf else 37.0
    reach = (high - low or abs(high) or 1.0) * (1e3 if len(finite) == z.size else 0.1)
    return max(low - reach, -1e300), min(high + reach, 1e300)


def _weights(p: Predictions) -> Floats:
    return np.ones(len(p)) if p.weights is None else p.weights / p.weights.mean()


def fitted_sample(p: Predictions, seed: int, rows: int, class_rows: Floats | None, before: int = 0) -> Predictions:
    """A sample that keeps every row of a rare class, reweighted to stand for all the rows.

    These predictions may be some of that many `rows`, with that many `before` them. Without `class_rows`, every row has
    the same chance and keeps its weight.
    """
    odds, rng = np.full(len(p), FITTED_SCORES / (rows * p.space.outputs)), np.random.default_rng(seed)
    if class_rows is not None and p.space.task != "multilabel":
        odds = np.minimum(1, odds * rows / p.space.size / class_rows[p.truth])
    rng.bit_generator.advance(before)  # type: ignore[attr-defined]
    kept: Ints = np.flatnonzero(rng.random(len(p)) < odds)
    sample = replace(p.take(kept), rows=kept)
    return (
        sample
        if class_rows is None
        else replace(sample, weights=((1.0 if p.weights is None else p.weights) / odds)[kept])
    )


def _backwards(p: Predictions) -> tuple[Message, ...]:
    if p.space.task == "multiclass":
        return ()
    auc = CATALOG["roc_auc"]
    values = tally(p, [Figure(auc, "macro")], Settings()).sums.by_class(auc)
    columns = [p.space.positive] if p.space.task == "binary" else np.flatnonzero(p.truth.sum(axis=0) >= 10).tolist()
    wrong = [k for k in columns if values[k] < 0.5]
    return (
        (say("scores_backwards", classes=[p.space.classes[k] for k in wrong], auc=float(values[wrong].min())),)
        if wrong
        else ()
    )
