"""Each metric's formula, once, in the order of results. A 0/0 gives NaN: callers silence NumPy's warning of it."""

import numpy as np

from seuil.arrays import Array, Average, Floats, Task
from seuil.inputs.predictions import Predictions
from seuil.losses import binary_cross_entropy, cross_entropy
from seuil.metrics.catalog import metric
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import dot
from seuil.metrics.tallies.reliability import Reliability
from seuil.metrics.tallies.sweep import TINY_WEIGHT, Sweep

_UNBOUNDED = (-np.inf, np.inf)
_OVER_CLASSES: dict[Task, tuple[Average, ...]] = {
    "multiclass": ("macro", "weighted"),
    "multilabel": ("macro", "weighted"),
}


@metric("rows", needs="costs", better="lower", bounds=_UNBOUNDED)
def cost(p: Predictions) -> Floats:
    """Mean cost of a row, review included."""
    assert p.costs is not None
    return p.costs


@metric("rows", needs="costs", bounds=_UNBOUNDED)
def gain(p: Predictions) -> Floats:
    """Mean gain of a row: the cost's opposite."""
    return 0.0 - cost(p)  # a bare minus sign would turn 0 into −0


@metric("rows", needs="review", yes_no=True)
def coverage(p: Predictions) -> Floats:
    """Share of the rows that are decided without review."""
    assert p.review is not None
    return (~p.review).astype(np.float64)


@metric("rows", needs="review", yes_no=True, undefined="none_decided")
def accuracy_decided(p: Predictions) -> Floats:
    """Accuracy on the rows that are decided without review."""
    return np.where(coverage(p), accuracy(p), np.nan)


@metric("rows", yes_no=True)
def accuracy(p: Predictions) -> Floats:
    """Share of the rows that are right; in multilabel, whose whole label set is."""
    right = p.truth == p.decisions
    return np.asarray(right if right.ndim == 1 else right.all(axis=1), dtype=np.float64)


@metric("rows", better="lower", yes_no=True)
def error_rate(p: Predictions) -> Floats:
    """Share of the rows that are wrong."""
    return 1 - accuracy(p)


@metric("rows", better="lower")
def hamming_loss(p: Predictions) -> Floats:
    """Share of the labels that are wrong."""
    return _across_labels((p.truth != p.decisions).astype(np.float64))


@metric("counts", trials=lambda c: c.tp + c.fp, undefined="none_flagged", by_row=True)
def precision(c: Counts) -> Floats:
    """Share of the flagged rows that are truly positive."""
    return c.tp / (c.tp + c.fp)


@metric("counts", trials=lambda c: c.tp + c.fn, undefined="no_positive_row", by_row=True)
def recall(c: Counts) -> Floats:
    """Share of the positive rows that are flagged."""
    return c.tp / (c.tp + c.fn)


@metric("counts", trials=lambda c: c.tn + c.fp, undefined="no_negative_row")
def specificity(c: Counts) -> Floats:
    """Share of the negative rows that are left alone."""
    return c.tn / (c.tn + c.fp)


@metric("counts", trials=lambda c: c.tn + c.fn, undefined="all_flagged")
def npv(c: Counts) -> Floats:
    """Share of the rows left alone that are truly negative."""
    return c.tn / (c.tn + c.fn)


@metric("counts", better="lower", trials=lambda c: c.tn + c.fp, undefined="no_negative_row")
def fpr(c: Counts) -> Floats:
    """Share of the negative rows that are flagged."""
    return c.fp / (c.fp + c.tn)


@metric("counts", better="lower", trials=lambda c: c.tp + c.fn, undefined="no_positive_row")
def fnr(c: Counts) -> Floats:
    """Share of the positive rows that are missed."""
    return c.fn / (c.fn + c.tp)


@metric("counts", undefined="class_absent", by_row=True)
def f1(c: Counts) -> Floats:
    """Harmonic mean of precision and recall."""
    return fbeta(c, 1.0)


@metric("counts", undefined="class_absent", by_row=True, parameter="beta")
def fbeta(c: Counts, beta: float) -> Floats:
    """Weighted harmonic mean of precision and recall, in which recall counts β times as much."""
    return (1 + beta**2) * c.tp / ((1 + beta**2) * c.tp + beta**2 * c.fn + c.fp)


@metric("counts", trials=lambda c: c.tp + c.fp + c.fn, undefined="class_absent", by_row=True)
def jaccard(c: Counts) -> Floats:
    """Share of the rows that are both positive and flagged, among those that are either."""
    return c.tp / (c.tp + c.fp + c.fn)


# Classes that compete share out all the rows, so an average over them would say nothing of the model.
@metric(
    "counts",
    better="neither",
    trials=lambda c: c.total,
    only_averages={"multilabel": ("micro",)},
    not_an_aim="flagged_is_no_aim",
)
def flagged(c: Counts) -> Floats:
    """Share of all the rows that are flagged."""
    return (c.tp + c.fp) / c.total


@metric("counts", bounds=(0.0, np.inf), undefined="no_lift", only_averages=_OVER_CLASSES, not_an_aim="lift_is_no_aim")
def lift(c: Counts) -> Floats:
    """Precision over prevalence: how many times more positives the flagged rows hold than as many taken at random."""
    return precision(c) / (c.support / c.total)


@metric("matrix")
def balanced_accuracy(c: Counts) -> Floats:
    """Mean recall of the classes that have rows."""
    return np.asarray(np.nansum(recall(c), axis=-1) / (c.support > 0).sum(axis=-1))


@metric("matrix", bounds=(-1.0, 1.0), undefined="constant_side")
def mcc(c: Counts) -> Floats:
    """Matthews' correlation between truth and decisions, in Gorodkin's form for any number of classes."""
    covariance = dot(c.tp, c.tn) - dot(c.fp, c.fn)
    variance_product = dot(c.tp + c.fp, c.tn + c.fn) * dot(c.tp + c.fn, c.tn + c.fp)
    return np.asarray((covariance / np.sqrt(variance_product)).clip(-1, 1))


@metric("matrix", bounds=(-1.0, 1.0), undefined="one_class_only")
def kappa(c: Counts) -> Floats:
    """Cohen's kappa: the agreement beyond what chance gives."""
    return (dot(c.tp, c.tn) - dot(c.fp, c.fn)) / dot(c.tp + c.fp, c.fp + c.tn)


@metric("sweep", needs="scores", undefined="cannot_rank", by_row=True)
def roc_auc(s: Sweep) -> Floats:
    """Chance that a positive row outranks a negative one; a tie counts half."""
    return (dot(s.neg, s.tp) - dot(s.neg, s.pos) / 2) / (s.positives * s.negatives)


@metric("sweep", needs="scores", undefined="no_positive_row", by_row=True)
def average_precision(s: Sweep) -> Floats:
    """Mean precision at the positive rows' scores, not interpolated."""
    return dot(s.pos, s.tp / np.maximum(s.tp + s.fp, TINY_WEIGHT)) / s.positives


@metric("sweep", needs="scores", undefined="cannot_rank", peak=True, only_averages=_OVER_CLASSES)
def ks(s: Sweep) -> Floats:
    """Kolmogorov-Smirnov statistic: the widest gap, either way, between recall and the false positive rate."""
    gaps = s.tp / np.asarray(s.positives)[..., None]
    gaps -= s.fp / np.asarray(s.negatives)[..., None]
    return np.asarray(np.maximum(gaps.max(axis=-1), 0.0 - gaps.min(axis=-1)))


@metric("sweep", needs="scores", bounds=(-1.0, 1.0), undefined="cannot_rank", only_averages=_OVER_CLASSES)
def gini(s: Sweep) -> Floats:
    """Gini coefficient, 2 AUC − 1: the share of pairs in the right order, less the share in the wrong one."""
    share_of_negatives: Floats = s.neg.sum(axis=-1) / s.negatives  # 1 in a whole sweep, and less in a range of it
    return 2 * roc_auc(s) - share_of_negatives


@metric("rows", needs="scores", tasks=("multiclass",), parameter="k")
def top_k_accuracy(p: Predictions, k: int) -> Floats:
    """Share of the rows whose class is among the k best scores; tied classes share the places left."""
    true_score = _of_true_class(p, p.given_scores)[:, None]
    ahead = (p.given_scores > true_score).sum(axis=1, dtype=np.int32)
    tied = (p.given_scores == true_score).sum(axis=1, dtype=np.int32)
    return np.asarray(((k - ahead) / tied).clip(0, 1))


@metric("rows", needs="probabilities", better="lower", bounds=(0.0, np.inf))
def log_loss(p: Predictions) -> Floats:
    """Mean of −ln(the probability given to the truth); never clipped."""
    if p.space.task == "multiclass":
        if p.scale == "logit":
            return cross_entropy(p.truth, p.given_scores)
        return 0.0 - np.log(_of_true_class(p, p.given_scores))
    if p.scale == "logit":
        return _across_labels(binary_cross_entropy(p.targets, p.given_scores))
    # The absolute value is the score itself on a positive row, and 1 − score on a negative one.
    return _across_labels(0.0 - np.log(np.abs(p.given_scores - ~p.targets)))


@metric("rows", needs="probabilities", better="lower")
def brier(p: Predictions) -> Floats:
    """Mean squared gap between probability and outcome: summed over classes, or averaged over labels."""
    if p.space.task != "multiclass":
        return _across_labels(np.square(p.probabilities - p.targets))
    gaps = p.probabilities.copy(order="K")
    gaps[np.arange(len(p)), p.truth] -= 1
    return dot(gaps, gaps)


@metric("reliability", needs="probabilities", better="lower")
def ece(r: Reliability) -> Floats:
    """Mean gap between probability and observed rate, in ten bins of equal width."""
    by_column = np.abs(r.bins.hits - r.bins.expected).sum(axis=-1) / r.bins.weights.sum(axis=-1)
    return np.asarray(by_column.mean(axis=-1))


@metric("reliability", needs="probabilities", better="lower")
def miscalibration(r: Reliability) -> Floats:
    """The part of the Brier score that a perfect recalibration would remove."""
    return np.maximum(r.brier - r.recalibrated, 0.0)


@metric("reliability", needs="probabilities")
def discrimination(r: Reliability) -> Floats:
    """How far recalibrated scores beat the Brier score of a constant forecast."""
    return np.maximum(r.constant - r.recalibrated, 0.0)


@metric("reliability", needs="probabilities", better="lower")
def uncertainty(r: Reliability) -> Floats:
    """The Brier score of always forecasting the classes' shares."""
    return r.constant


def _across_labels(values: Floats) -> Floats:
    """Each row's mean over its labels, where it has several."""
    return values if values.ndim == 1 else np.asarray(values.mean(axis=1))


def _of_true_class(p: Predictions, values: Floats) -> Array:
    """Each row's value in the column of its true class."""
    return np.asarray(values[np.arange(len(p)), p.truth])
