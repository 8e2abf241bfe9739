"""Every threshold at once: the rows at and above each distinct score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.kernels.sorting import frozen, partition
from seuil.kernels.threads import blocks, spread
from seuil.kernels.unsorted import FREE, count_ties, pairs_in_order
from seuil.metrics.tallies.confusion import Counts, totals

Result = TypeVar("Result")

# Under this many rows NumPy has finished before Numba has loaded.
COMPILED_FROM = 700_000
_SORTED_APART_FROM = 5_000  # rows
_SAMPLED_SCORES = 16_384
_TIE_SLOTS = (1 << 14, 1 << 19)  # the fewest and the most, in a table that counts the rows of each score
_TIE_PARTS = 4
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
    if weights is None and (counted := _counted_sweep(positive, scores)) is not None:
        return [read(counted)]
    buckets = partition(positive, scores, weights)
    above = np.concatenate([np.zeros((1, 2)), buckets.totals.cumsum(axis=0)])
    negatives, positives = above[-1]
    filled = np.flatnonzero(buckets.sizes)

    def read_buckets(span: slice) -> Result:
        thresholds, neg, pos, fp, tp, *squares = buckets.cells(filled[span], above)
        neg_squares, pos_squares = squares if squares else (neg, pos)
        return read(Sweep(thresholds, neg, pos, fp, tp, neg_squares, pos_squares, negatives, positives))

    return spread(read_buckets, blocks(len(filled), _BUCKETS_AT_ONCE))


def area_under_curve(positive: Bools, scores: Floats) -> float | None:
    """The ROC AUC of many unweighted rows, from an exact count of pairs. None where a sweep is as quick."""
    positives = int(np.count_nonzero(positive))
    pairs = positives * (len(scores) - positives)
    if len(scores) < COMPILED_FROM or not 0 < pairs < 2**61 or _tie_slots(scores):
        return None
    steps = np.diff(scores[:: len(scores) // 100].clip(-1e300, 1e300))
    if (steps >= 0).all() or (steps <= 0).all():
        rising = bool(steps.sum() >= 0)
        labels = frozen(positive, np.bool_).view(np.uint8)
        if (doubled := pairs_in_order(labels, frozen(scores, np.float64), 1.0 if rising else -1.0)) >= 0:
            return (doubled if rising else 2 * pairs - doubled) / (2 * pairs)
    buckets = partition(positive, scores, None)
    neg, pos = buckets.totals.T.astype(np.int64)
    filled = np.flatnonzero(buckets.sizes)
    within = spread(lambda span: buckets.pairs_within(filled[span]), blocks(len(filled), 8 * _BUCKETS_AT_ONCE))
    return (2 * int(neg @ (pos.cumsum() - pos)) + sum(within)) / (2 * pairs)


def tie_starts(ranked: Floats) -> Ints:
    """Where each run of equal scores begins."""
    starts = np.ones(len(ranked), np.bool_)
    np.not_equal(ranked[1:], ranked[:-1], out=starts[1:])
    return starts.nonzero()[0]


def _small_sweep(positive: Bools, scores: Floats, weights: Floats | None) -> Sweep:
    """The sweep of a few rows, sorted by NumPy."""
    if weights is None and len(scores) >= _SORTED_APART_FROM:  # two sorts of values beat one of their places
        rising = np.sort(scores)
        starts = tie_starts(rising)
        rows = np.diff(starts, append=len(scores))
        pos = np.diff(np.sort(scores[positive]).searchsorted(rising[starts], side="right"), prepend=0)
        return Sweep.of_cells(rising[starts[::-1]], (rows - pos)[::-1].astype(float), pos[::-1].astype(float))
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


def _tie_slots(scores: Floats) -> int:
    """The size of a hash table that should hold all the distinct scores, to judge by a sample; 0 if they are many."""
    sample = scores[np.random.default_rng(0).integers(len(scores), size=_SAMPLED_SCORES)]
    repeats = np.diff(tie_starts(np.sort(sample)), append=len(sample))
    distinct = len(repeats) + (repeats == 1).sum() ** 2 / (2 * (repeats == 2).sum() + 1)  # Chao's estimate
    return max(_TIE_SLOTS[0], 1 << int(4 * distinct).bit_length()) if 4 * distinct < _TIE_SLOTS[1] else 0


def _counted_sweep(positive: Bools, scores: Floats) -> Sweep | None:
    """The sweep of unweighted rows that have few distinct scores, as rounded ones do; None if they have many."""
    if not (slots := _tie_slots(scores)):
        return None
    bits, labels = frozen(scores, np.float64).view(np.uint64), frozen(positive, np.bool_).view(np.uint8)
    parts = blocks(len(bits), -(-len(bits) // _TIE_PARTS))
    found, counts = np.full((len(parts), slots), FREE), np.zeros((len(parts), slots, 2), np.int64)
    if not all(spread(lambda i: count_ties(bits[parts[i]], labels[parts[i]], found[i], counts[i]), range(len(parts)))):
        return None
    used = found != FREE
    negated, cells = np.unique(-found[used].view(np.float64), return_inverse=True)
    return Sweep.of_cells(0.0 - negated, *(np.bincount(cells, side).astype(float) for side in counts[used].T))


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
