"""Every threshold at once: the rows at and above each distinct score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.kernels.threads import blocks, spread
from seuil.metrics.tallies.confusion import Counts, totals

Result = TypeVar("Result")

# Under this many rows NumPy has finished before Numba has loaded.
COMPILED_FROM = 50_000
# With fewer, threads queue for the interpreter between short NumPy calls; with more, a range leaves the cache.
_BUCKETS_AT_ONCE = 5
# Merging runs of negatives saves time only in a sweep of at least this many scores.
_CORNERS_FROM = 10_000
# A weight under this share of the total is what rounding left of a zero.
_ROUNDING = 1e-14
# The floor of a weight that divides, so that a threshold which flags nothing gives 0 and not NaN.
TINY_WEIGHT = 1e-300


@dataclass(frozen=True)
class Sweep:
    """Distinct scores, best first, along the last axis. It may cover one range of scores of a larger sweep.

    `pos` and `neg` are the weights at each score; `tp` and `fp` those at or above it, earlier ranges included;
    `positives` and `negatives` those of the whole sweep. `pos_squares` and `neg_squares` sum the squared weights at
    each score.
    """

    thresholds: Floats
    neg: Floats
    pos: Floats
    fp: Floats
    tp: Floats
    neg_squares: Floats
    pos_squares: Floats
    negatives: Floats
    positives: Floats

    @classmethod
    def of(cls, positive: Bools, scores: Floats, weights: Floats | None = None) -> "Sweep":
        """The whole sweep of some rows, in one piece."""
        return join(over_ranges(positive, scores, weights, lambda part: part))

    @classmethod
    def of_cells(cls, thresholds: Floats, neg: Floats, pos: Floats, *squares: Floats) -> Self:
        """A sweep from the weights at each score. Leading axes hold several sweeps, such as resamples.

        `squares` are the squared weights of negatives and of positives; without them, each row weighs 1.
        """
        fp, tp = neg.cumsum(axis=-1), pos.cumsum(axis=-1)
        neg_squares, pos_squares = squares if squares else (neg, pos)
        return cls(thresholds, neg, pos, fp, tp, neg_squares, pos_squares, fp[..., -1], tp[..., -1])

    @classmethod
    def of_each_row(cls, positive: Bools, scores: Floats) -> Self:
        """A sweep across the labels of each row. A tie's weight sits in its last cell."""
        order = np.argsort(-scores, axis=1)
        ranked = np.take_along_axis(scores, order, 1)
        hits = np.take_along_axis(positive, order, 1)
        ends_tie = np.ones(scores.shape, np.bool_)
        ends_tie[:, :-1] = ranked[:, 1:] != ranked[:, :-1]

        def by_cell(side: Bools) -> Floats:
            # The running count moves only where a tie ends.
            cumulative = np.maximum.accumulate(side.cumsum(axis=1, dtype=np.float64) * ends_tie, axis=1)
            return np.diff(cumulative, axis=1, prepend=0.0)

        return cls.of_cells(ranked, by_cell(~hits), by_cell(hits))

    def counts(self) -> Counts:
        """The four counts when each score in turn is the threshold."""
        return Counts(self.tp, self.fp, _rest(self.positives, self.tp), _rest(self.negatives, self.fp))

    def flipped(self) -> "Sweep":
        """The other class's sweep: the lowest score is its best."""
        positives_at_or_below = _rest(self.positives, self.tp) + self.pos
        negatives_at_or_below = _rest(self.negatives, self.fp) + self.neg
        return Sweep(
            thresholds=(-self.thresholds)[..., ::-1],
            neg=self.pos[..., ::-1],
            pos=self.neg[..., ::-1],
            fp=positives_at_or_below[..., ::-1],
            tp=negatives_at_or_below[..., ::-1],
            neg_squares=self.pos_squares[..., ::-1],
            pos_squares=self.neg_squares[..., ::-1],
            negatives=self.positives,
            positives=self.negatives,
        )

    def corners(self) -> "Sweep":
        """A large sweep with its runs of negatives merged, which changes nothing that is read at the positives."""
        unweighted = self.neg_squares is self.neg  # then differences of running counts are exact
        short_runs = self.positives > self.negatives / 3
        if not unweighted or len(self.neg) < _CORNERS_FROM or short_runs:
            return self
        # A cell stays if it holds a positive, comes just before one that does, or is the last.
        has_positive = np.append(self.pos > 0, True)
        ends = (has_positive[:-1] | has_positive[1:]).nonzero()[0]
        fp, pos = self.fp[ends], self.pos[ends]
        neg = np.diff(fp, prepend=self.fp[0] - self.neg[0])
        return Sweep(self.thresholds[ends], neg, pos, fp, self.tp[ends], neg, pos, self.negatives, self.positives)

    def take(self, cells: Ints) -> Self:
        """The sweep at some of its thresholds."""
        return replace(self, **{name: getattr(self, name)[cells] for name in _BY_CELL})


_BY_CELL = ("thresholds", "neg", "pos", "fp", "tp", "neg_squares", "pos_squares")


def join(parts: Sequence[Sweep]) -> Sweep:
    """Consecutive ranges as one sweep."""
    if len(parts) == 1:
        return parts[0]
    return replace(parts[0], **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _BY_CELL})


def over_ranges(
    positive: Bools, scores: Floats, weights: Floats | None, read: Callable[[Sweep], Result]
) -> list[Result]:
    """The results of `read` on each range of the rows' sweep, best first. A large sweep never exists whole."""
    if len(scores) < COMPILED_FROM:
        return [read(_small_sweep(positive, scores, weights))]
    if _all_tied(scores):
        return [read(_one_tie(positive, scores[:1], weights))]
    from seuil.kernels.sorting import partition

    buckets = partition(positive, scores, weights)
    above = np.concatenate([np.zeros((1, 2)), buckets.totals.cumsum(axis=0)])
    negatives, positives = above[-1]
    filled = np.flatnonzero(np.diff(buckets.bounds))

    def read_buckets(span: slice) -> Result:
        thresholds, neg, pos, fp, tp, *squares = buckets.cells(filled[span], above)
        neg_squares, pos_squares = squares if squares else (neg, pos)
        return read(Sweep(thresholds, neg, pos, fp, tp, neg_squares, pos_squares, negatives, positives))

    return spread(read_buckets, blocks(len(filled), _BUCKETS_AT_ONCE))


def tie_starts(ranked: Floats) -> Ints:
    """Where each run of equal scores begins."""
    starts = np.ones(len(ranked), np.bool_)
    np.not_equal(ranked[1:], ranked[:-1], out=starts[1:])
    return starts.nonzero()[0]


def _small_sweep(positive: Bools, scores: Floats, weights: Floats | None) -> Sweep:
    """The sweep of a few rows, sorted by NumPy."""
    order = (-scores).argsort()
    ranked = scores[order]
    pos = positive[order].astype(np.float64)
    neg = 1 - pos
    if weights is None:
        amounts = [neg, pos]
    else:
        weight = weights[order]
        square = weight * weight
        amounts = [neg * weight, pos * weight, neg * square, pos * square]
    starts = tie_starts(ranked)
    if len(starts) < len(ranked):
        ranked = ranked[starts]
        amounts = [np.add.reduceat(amount, starts) for amount in amounts]
    return Sweep.of_cells(ranked, *amounts)


def _all_tied(scores: Floats) -> bool:
    """Whether all of many scores are equal. About a hundred are tried first, which nearly always spares the pass."""
    sample = scores[:: len(scores) // 100]
    return bool((sample == scores[0]).all() and (scores == scores[0]).all())


def _one_tie(positive: Bools, score: Floats, weights: Floats | None) -> Sweep:
    """The sweep of rows that all have the same score."""
    threshold = score + 0.0  # turns −0 into 0
    if weights is None:
        hits = np.count_nonzero(positive)
        neg = np.array([len(positive) - hits], np.float64)
        pos = np.array([hits], np.float64)
        return Sweep.of_cells(threshold, neg, pos)
    neg, pos = totals(positive, weights, 2).reshape(2, 1)
    neg_squares, pos_squares = totals(positive, weights * weights, 2).reshape(2, 1)
    return Sweep.of_cells(threshold, neg, pos, neg_squares, pos_squares)


def _rest(total: Floats, part: Floats) -> Floats:
    """What a running sum has not reached; rounding must not leave a trace of weight, or a negative one."""
    whole = np.asarray(total)[..., None]
    rest: Floats = whole - part
    rest[rest < _ROUNDING * whole] = 0.0
    return rest
