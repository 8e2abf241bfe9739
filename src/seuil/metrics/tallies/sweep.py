"""Every threshold at once: the rows at and above each distinct score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.kernels.threads import blocks, spread
from seuil.metrics.tallies.confusion import Counts

Result = TypeVar("Result")

# Under this many rows NumPy has finished before Numba has loaded.
COMPILED_FROM = 50_000
# With fewer, threads queue for the interpreter between short NumPy calls; with more, a range leaves the cache.
_BUCKETS_AT_ONCE = 5


@dataclass(frozen=True)
class Sweep:
    """Distinct scores, best first, along the last axis. It may cover one range of scores of a larger sweep.

    `pos` and `neg` are the weights at each score; `tp` and `fp` those at or above it, earlier ranges included;
    `positives` and `negatives` those of the whole sweep.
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
        """The whole sweep in one piece."""
        return join(over_ranges(positive, scores, weights, lambda part: part))

    @classmethod
    def of_cells(cls, thresholds: Floats, neg: Floats, pos: Floats, *squares: Floats) -> Self:
        """From the weights at each score. Leading axes hold several sweeps, such as resamples."""
        fp, tp = neg.cumsum(axis=-1), pos.cumsum(axis=-1)
        neg_squares, pos_squares = squares or (neg, pos)
        return cls(thresholds, neg, pos, fp, tp, neg_squares, pos_squares, fp[..., -1], tp[..., -1])

    @classmethod
    def of_each_row(cls, positive: Bools, scores: Floats) -> Self:
        """A sweep across the labels of each row. A tie's weight sits in its last cell."""
        order = np.argsort(-scores, axis=1)
        ranked, hits = np.take_along_axis(scores, order, 1), np.take_along_axis(positive, order, 1)
        ends = np.ones(scores.shape, np.bool_)
        ends[:, :-1] = ranked[:, 1:] != ranked[:, :-1]
        above = (np.maximum.accumulate(side.cumsum(axis=1, dtype=np.float64) * ends, axis=1) for side in (~hits, hits))
        return cls.of_cells(ranked, *(np.diff(side, axis=1, prepend=0.0) for side in above))

    def counts(self) -> Counts:
        """The four counts when each score in turn is the threshold."""
        return Counts(self.tp, self.fp, _rest(self.positives, self.tp), _rest(self.negatives, self.fp))

    def flipped(self) -> "Sweep":
        """The other class's sweep: the lowest score is its best."""
        fp, tp = _rest(self.positives, self.tp) + self.pos, _rest(self.negatives, self.fp) + self.neg
        cells = (-self.thresholds, self.pos, self.neg, fp, tp, self.pos_squares, self.neg_squares)
        thresholds, neg, pos, fp, tp, neg_squares, pos_squares = (cell[..., ::-1] for cell in cells)
        return Sweep(thresholds, neg, pos, fp, tp, neg_squares, pos_squares, self.positives, self.negatives)

    def corners(self) -> "Sweep":
        """A large sweep with its runs of negatives merged, which changes nothing that is read at the positives."""
        unweighted = self.neg_squares is self.neg  # then differences of running counts are exact
        if not unweighted or len(self.neg) < 10_000 or self.positives > self.negatives / 3:
            return self
        hit = np.append(self.pos > 0, True)
        ends = (hit[:-1] | hit[1:]).nonzero()[0]
        fp, pos = self.fp[ends], self.pos[ends]
        neg = np.diff(fp, prepend=self.fp[0] - self.neg[0])
        return Sweep(self.thresholds[ends], neg, pos, fp, self.tp[ends], neg, pos, self.negatives, self.positives)

    def take(self, cells: Ints) -> Self:
        """Some of the thresholds."""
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
    """`read` on each range of the sweep, best first. A large sweep never exists whole."""
    if len(scores) < COMPILED_FROM:
        return [read(_small_sweep(positive, scores, weights))]
    if np.ptp(scores[:: len(scores) // 100].clip(-1e300, 1e300)) == 0 and (scores == scores[0]).all():
        return [read(_one_tie(positive, scores[:1], weights))]
    from seuil.kernels.sorting import partition

    buckets = partition(positive, scores, weights)
    above = np.concatenate([np.zeros((1, 2)), buckets.totals.cumsum(axis=0)])
    negatives, positives = above[-1]

    def read_some(span: slice) -> Result:
        thresholds, neg, pos, fp, tp, *squares = buckets.cells(filled[span], above)
        neg_squares, pos_squares = squares or (neg, pos)
        return read(Sweep(thresholds, neg, pos, fp, tp, neg_squares, pos_squares, negatives, positives))

    filled = np.flatnonzero(np.diff(buckets.bounds))
    return spread(read_some, blocks(len(filled), _BUCKETS_AT_ONCE))


def tie_starts(ranked: Floats) -> Ints:
    """Where each run of equal scores begins."""
    starts = np.ones(len(ranked), np.bool_)
    np.not_equal(ranked[1:], ranked[:-1], out=starts[1:])
    return starts.nonzero()[0]


def _small_sweep(positive: Bools, scores: Floats, weights: Floats | None) -> Sweep:
    order = (-scores).argsort()
    ranked, pos = scores[order], positive[order].astype(np.float64)
    amounts = [1 - pos, pos]
    if weights is not None:
        weight = weights[order]
        amounts = [side * power for power in (weight, weight * weight) for side in amounts]
    starts = tie_starts(ranked)
    if len(starts) < len(ranked):
        ranked, amounts = ranked[starts], [np.add.reduceat(amount, starts) for amount in amounts]
    return Sweep.of_cells(ranked, *amounts)


def _one_tie(positive: Bools, score: Floats, weights: Floats | None) -> Sweep:
    if weights is None:
        hits = np.count_nonzero(positive)
        return Sweep.of_cells(score + 0.0, *np.array([[len(positive) - hits], [hits]], np.float64))
    sums = [np.bincount(positive, power, 2) for power in (weights, weights * weights)]
    return Sweep.of_cells(score + 0.0, *np.concatenate(sums)[:, None])


def _rest(total: Floats, part: Floats) -> Floats:
    """What a running sum has not reached; rounding must not leave a trace of weight, or a negative one."""
    whole = np.asarray(total)[..., None]
    rest: Floats = whole - part
    rest[rest < 1e-14 * whole] = 0.0
    return rest
