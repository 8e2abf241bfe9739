"""Fit a calibrator by a named method, or let cross-validation name it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from seuil.arrays import Bools, Floats, Ints, Scale
from seuil.calibration import sigmoids, softmaxes
from seuil.calibration.calibrator import Bend, Calibrator, as_logits
from seuil.errors import SeuilError, check_choice
from seuil.inputs.folds import assign_folds
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.kernels.threads import serial_blas, spread
from seuil.links import class_log_odds
from seuil.messages import Message, say
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.formulas import log_loss
from seuil.metrics.tally import class_weights, tally

CalibrationMethod: TypeAlias = Literal[
    "auto", "none", "temperature", "logistic", "spline", "isotonic", "vector", "matrix"
]
METHODS: tuple[CalibrationMethod, ...] = get_args(CalibrationMethod)

FITTED_SCORES = 2_000_000  # more than these add nothing to so few parameters
_FOLDS = 5
_CROSS_VALIDATED_SCORES = 1_000_000  # over all the folds
_CLEAR_LEAD = 0.02  # as a share of the log loss
_MOST_MATRIX_CLASSES = 64
_MATRIX_PENALTIES = (30.0, 300.0)
_VECTOR_PENALTY = 50.0
_FEWEST_ROWS_TO_WARN = 10  # of a label whose scores run backwards

# Logits just past those of the first float over 0, and of the last one under 1.
_LOWEST_LOGIT = -745.0
HIGHEST_LOGIT = 37.0
UNCALIBRATED_REACH = 690.0  # the logit of a probability of about 1e-300, but for its sign


class _Candidate(NamedTuple):
    """A method, with the strength of its penalty, which only vector and matrix scaling have."""

    method: str
    penalty: float = _VECTOR_PENALTY


def exceeds_sample(rows: int, space: LabelSpace) -> bool:
    """Whether so many rows are more than a calibrator is fitted on."""
    return rows * space.outputs > FITTED_SCORES


def calibrate(predictions: Predictions, method: str = "auto", seed: int = 0, *, sampled: bool = False) -> Calibrator:
    """Fit a calibrator to checked predictions. Very many rows are sampled first, unless they are `sampled` already."""
    _check_method(method, predictions)
    predictions = replace(predictions, ranks=None)
    if exceeds_sample(len(predictions), predictions.space) and not sampled:
        class_rows = class_weights(replace(predictions, weights=None))
        predictions = fitted_sample(predictions, seed, len(predictions), class_rows)
    with serial_blas():
        if method == "auto":
            chosen, losses = _cross_validate(predictions, _candidates(predictions), seed)
        elif method == "matrix" and predictions.space.task == "multiclass":
            matrices = [_Candidate("matrix", penalty) for penalty in _MATRIX_PENALTIES]
            chosen, losses = _cross_validate(predictions, matrices, seed)
        else:
            chosen, losses = _Candidate(method), None
        calibrator = next(_fit_each(predictions, [chosen]))
        return replace(calibrator, losses=losses, warnings=_backwards_warnings(predictions))


def fitted_sample(
    predictions: Predictions, seed: int, rows: int, class_rows: Floats | None, before: int = 0
) -> Predictions:
    """A sample that keeps every row of a rare class, reweighted to stand for all the rows.

    These predictions may be some of that many `rows`, with that many `before` them. Without `class_rows`, every row has
    the same chance and keeps its weight.
    """
    space = predictions.space
    chances = np.full(len(predictions), FITTED_SCORES / (rows * space.outputs))
    if class_rows is not None and space.task != "multilabel":
        chances = np.minimum(1, chances * rows / space.size / class_rows[predictions.truth])
    rng = np.random.default_rng(seed)
    # A row then gets the same draw, however the rows are cut into pieces.
    rng.bit_generator.advance(before)  # type: ignore[attr-defined]
    drawn: Ints = np.flatnonzero(rng.random(len(predictions)) < chances)
    sample = replace(predictions.take(drawn), rows=drawn)
    if class_rows is None:
        return sample
    weights = 1.0 if predictions.weights is None else predictions.weights
    return replace(sample, weights=(weights / chances)[drawn])


def _check_method(method: str, predictions: Predictions) -> None:
    """Refuse a method that is unknown, or that cannot work on these rows."""
    check_choice("method", method, METHODS)
    space = predictions.space
    # Neither of these fits an intercept, so neither can tell which rank stands for a probability of one half.
    trusts_zero = method == "none" or (method == "temperature" and space.task != "multiclass")
    if predictions.scale == "rank" and trusts_zero:
        raise SeuilError("rank_needs_calibration", method=method)
    if method != "none" and space.task != "multilabel" and np.count_nonzero(class_weights(predictions)) < 2:
        raise SeuilError("one_class", value=space.classes[predictions.truth[0]])


def _candidates(predictions: Predictions) -> list[_Candidate]:
    """What `method="auto"` chooses among, from the simplest."""
    candidates = [] if predictions.scale == "rank" else [_Candidate("none")]
    if predictions.space.task != "multiclass":
        return candidates + [_Candidate(method) for method in ("logistic", "spline", "isotonic")]
    candidates += [_Candidate(method) for method in ("temperature", "spline", "vector")]
    if predictions.space.size <= _MOST_MATRIX_CLASSES:
        candidates += [_Candidate("matrix", penalty) for penalty in reversed(_MATRIX_PENALTIES)]
    return candidates


def _cross_validate(
    predictions: Predictions, candidates: list[_Candidate], seed: int
) -> tuple[_Candidate, dict[str, float] | None]:
    """The best candidate by held-out log loss, and each method's loss if the rows could be split.

    A candidate displaces an earlier one only if its lead exceeds the lead's standard error.
    """
    folds = assign_folds(predictions, _FOLDS, seed)
    most_folds = max(1, _CROSS_VALIDATED_SCORES // predictions.given_scores.size)
    used_folds = [fold for fold in np.unique(folds) if (folds != fold).any()][:most_folds]
    if not used_folds:
        return candidates[0], None

    def held_out_losses(fold: int) -> Floats:
        held_out = predictions.take(folds == fold)
        losses = []
        for calibrator in _fit_each(predictions.take(folds != fold), candidates):
            logits = calibrator.logits(held_out.given_scores)
            losses.append(log_loss(replace(held_out, scores=logits, scale="logit")))
        return np.array(losses)

    losses = np.hstack(spread(held_out_losses, used_folds))  # candidates × rows
    shares = np.concatenate([_unit_mean_weights(predictions)[folds == fold] for fold in used_folds])
    shares /= shares.sum()
    means = losses @ shares
    best = 0
    for other in range(1, len(candidates)):
        lead = means[best] - means[other]
        standard_error = np.linalg.norm(shares * (losses[best] - losses[other] - lead))
        # A few huge losses make a large lead look uncertain, though they are the very thing to be rid of.
        if lead > min(standard_error, _CLEAR_LEAD * means[other]):
            best = other
    methods = [candidate.method for candidate in candidates]
    return candidates[best], {method: float(means[np.equal(methods, method)].min()) for method in methods}


def _fit_each(predictions: Predictions, candidates: Sequence[_Candidate]) -> Iterator[Calibrator]:
    """Fit the candidates in turn to the same rows, doing once the work that they share."""
    space, scale, truth = predictions.space, predictions.scale, predictions.truth
    multiclass = space.task == "multiclass"
    weights = _unit_mean_weights(predictions)
    z = as_logits(predictions.given_scores, space, scale)
    limits = _limits(z, scale)
    z = z.clip(*limits)
    spline: Bend | None = None  # vector and matrix scaling start from it
    for method, penalty in candidates:
        identity = Calibrator(method, space, scale, limits, np.zeros(space.outputs))
        if method == "none":
            highest = UNCALIBRATED_REACH if scale == "logit" else HIGHEST_LOGIT
            yield replace(identity, limits=(-UNCALIBRATED_REACH, highest))
        elif not multiclass or method in ("logistic", "isotonic"):
            log_odds = class_log_odds(z) if multiclass else z
            bends = _fit_by_column(method, log_odds, predictions.targets, weights)
            yield replace(identity, bends=bends, one_against_rest=multiclass)
        elif method == "temperature":
            yield replace(identity, bends=(softmaxes.temperature(z, truth, weights),))
        else:
            if spline is None:
                spline = softmaxes.spline(z, truth, weights)
            if method == "spline":
                yield replace(identity, bends=(spline,))
            else:
                mixing, offsets = softmaxes.scaling(spline(z), truth, weights, penalty, full=method == "matrix")
                yield replace(identity, bends=(spline,), mixing=mixing, offsets=offsets)


def _fit_by_column(method: str, z: Floats, targets: Bools, weights: Floats) -> tuple[Bend, ...]:
    """A bend for each yes/no question. For one such question, vector and matrix scaling are the logistic method."""
    z = z.reshape(len(z), -1)
    targets = targets.reshape(len(z), -1)
    if method == "spline":
        return sigmoids.spline(z, targets, weights)
    if method == "isotonic":
        return sigmoids.isotonic_bends(z, targets, weights)
    return sigmoids.logistic(z, targets, weights, intercept=method != "temperature")


def _limits(z: Floats, scale: Scale) -> tuple[float, float]:
    """What logits are clipped to.

    A probability of 0 or 1 counts as a step beyond the farthest other score. Other scales keep their far scores.
    """
    finite = z[np.isfinite(z)]
    low = float(finite.min()) if len(finite) else 0.0
    high = float(finite.max()) if len(finite) else 0.0
    if scale == "probability":
        lowest = low - 1 if z.min() == -np.inf else _LOWEST_LOGIT
        highest = high + 1 if z.max() == np.inf else HIGHEST_LOGIT
        return lowest, highest
    width = high - low if high > low else abs(high) or 1.0
    all_finite = len(finite) == z.size
    reach = width * (1e3 if all_finite else 0.1)
    return max(low - reach, -1e300), min(high + reach, 1e300)


def _unit_mean_weights(predictions: Predictions) -> Floats:
    weights = predictions.weights
    return np.ones(len(predictions)) if weights is None else weights / weights.mean()


def _backwards_warnings(predictions: Predictions) -> tuple[Message, ...]:
    """A warning if some scores rank the rows worse than chance, which no rising line can mend."""
    space = predictions.space
    if space.task == "multiclass":
        return ()
    roc_auc = CATALOG["roc_auc"]
    areas = tally(predictions, [Figure(roc_auc, "macro")], Settings()).sums.by_class(roc_auc)
    if space.task == "binary":
        columns = [space.positive]
    else:
        columns = np.flatnonzero(predictions.truth.sum(axis=0) >= _FEWEST_ROWS_TO_WARN).tolist()
    backwards = [k for k in columns if areas[k] < 0.5]
    if not backwards:
        return ()
    return (say("scores_backwards", classes=[space.classes[k] for k in backwards], auc=float(areas[backwards].min())),)
