"""Sort scores with their labels, best first, in ranges small enough to stay in cache.

A score becomes an integer key that falls as the score rises. Positive and negative scores never share a bucket, so the
key's sign bit is spare and carries the label: one array is sorted, with no argsort and no merge.
"""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Array, Bools, Floats, Hashes, Ints
from seuil.kernels.jit import kernel
from seuil.kernels.threads import blocks, spread

_BUCKET_ROWS = 12_288
_MOST_BUCKETS = 2_048
_SLOTS = 1 << 15
_SHORT = 20
_MAGNITUDE = np.uint64((1 << 63) - 1)
_ONE = np.uint64(1)
_SIGN = np.uint64(63)


@dataclass(frozen=True)
class Buckets:
    """Rows grouped by range of score, best range first; within a range, in no order yet."""

    keys: Hashes
    weights: Floats  # empty when rows have none
    bounds: Ints
    first_negative: int
    totals: Floats  # (bucket, label): the weight of negatives and of positives

    def cells(self, some: Ints, above: Floats) -> Floats:
        """Sort consecutive buckets. By distinct score: threshold, neg, pos, fp, tp, and any squared weights.

        `above[bucket]` is the weight of the negatives and of the positives in all the buckets before it.
        """
        return _cells(self.keys, self.weights, self.bounds, some, self.first_negative, above)


def partition(positive: Bools, scores: Floats, weights: Floats | None) -> Buckets:
    """Scatter rows into buckets of about equal size, whose bounds come from a sample."""
    bits = _frozen(scores, np.float64).view(np.uint64)
    labels = _frozen(positive, np.bool_).view(np.uint8)
    given = _frozen(np.empty(0) if weights is None else weights, np.float64)
    table, floor, shift = _bucket_table(bits)
    count = int(table[-1]) + 1
    parts = blocks(len(bits), max(1 << 18, -(-len(bits) // 8)))
    sizes, sums = np.zeros((len(parts), count, 2), np.int64), np.zeros((len(parts), count, 2))

    def measure(i: int) -> None:
        _count(bits[parts[i]], labels[parts[i]], given[parts[i]], table, floor, shift, sizes[i], sums[i])

    spread(measure, range(len(parts)))
    by_part = sizes.sum(axis=2)
    bounds = np.concatenate([[0], by_part.sum(axis=0).cumsum()])
    cursors = bounds[:-1] + by_part.cumsum(axis=0) - by_part
    keys, moved = np.empty(len(bits), np.uint64), np.empty(len(given))

    def move(i: int) -> None:
        _scatter(bits[parts[i]], labels[parts[i]], given[parts[i]], table, floor, shift, cursors[i], keys, moved)

    spread(move, range(len(parts)))
    totals = (sizes if weights is None else sums).sum(axis=0, dtype=np.float64)
    return Buckets(keys, moved, bounds, int(table[_SLOTS]), totals)


def _frozen(values: Array, dtype: type) -> Array:
    view: Array = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def _bucket_table(bits: Hashes) -> tuple[Array, int, int]:
    wanted = min(_MOST_BUCKETS, len(bits) // _BUCKET_ROWS + 1)
    sample = bits[np.random.default_rng(0).integers(len(bits), size=16 * wanted + 256)]
    magnitudes = np.sort(sample & _MAGNITUDE)
    magnitudes = magnitudes[min(np.searchsorted(magnitudes, _ONE), len(magnitudes) - 1) :]
    floor, ceiling = int(magnitudes[len(magnitudes) // 200]), int(magnitudes[-1 - len(magnitudes) // 200])
    shift = ((ceiling - floor) // _SLOTS).bit_length()
    return _fill_table(sample, floor, shift, len(sample) // wanted), floor, shift


@kernel()
def _slot(bits: np.uint64, floor: int, shift: int) -> np.uint64:
    step = np.minimum(np.maximum(np.int64(bits & _MAGNITUDE) - floor, 0) >> shift, _SLOTS - 1)
    negative = np.int64(bits > _MAGNITUDE + _ONE)  # −0.0 stays with 0.0
    return np.uint64(_SLOTS + (step ^ (negative - 1)))


@kernel()
def _fill_table(sample: Hashes, floor: int, shift: int, share: int) -> Array:
    seen = np.zeros(2 * _SLOTS, np.int32)
    for bits in sample:
        seen[_slot(bits, floor, shift)] += 1
    table = np.empty(2 * _SLOTS, np.uint16)
    bucket = held = 0
    for slot in range(2 * _SLOTS):
        if slot == _SLOTS or held >= share or (held > 0 and seen[slot] >= share):
            bucket += 1
            held = 0
        held += seen[slot]
        table[slot] = bucket
    return table


@kernel()
def _count(
    bits: Hashes, labels: Array, weights: Floats, table: Array, floor: int, shift: int, sizes: Ints, sums: Floats
) -> None:
    for i in range(len(bits)):
        bucket, label = table[_slot(bits[i], floor, shift)], np.uint8(labels[i] != 0)
        sizes[bucket, label] += 1
        if len(weights):
            sums[bucket, label] += weights[i]


@kernel()
def _scatter(
    bits: Hashes,
    labels: Array,
    weights: Floats,
    table: Array,
    floor: int,
    shift: int,
    cursors: Ints,
    keys: Hashes,
    moved: Floats,
) -> None:
    for i in range(len(bits)):
        bucket = table[_slot(bits[i], floor, shift)]
        to = np.uint64(cursors[bucket])
        cursors[bucket] += 1
        flip = np.uint64(bits[i] > _MAGNITUDE + _ONE) - _ONE
        keys[to] = (bits[i] ^ flip) << _ONE | np.uint64(labels[i] != 0)
        if len(weights):
            moved[to] = weights[i]


@kernel()
def _sort(keys: Hashes, weights: Floats) -> None:
    """Counting passes on the leading bits of each range, until an insertion pass has little left to do.

    Each pass takes at least five bits off a range's span, which bounds the work on any input.
    """
    if len(keys) > _SHORT:
        spare, spare_weights = np.empty_like(keys), np.empty_like(weights)
        ends = np.empty((1 << 16) + 1, np.uint32)
        ranges = [(np.int64(0), np.int64(len(keys)))]
        while ranges:
            start, stop = ranges.pop()
            digits = _counting_pass(keys[start:stop], weights[start:stop], spare, spare_weights, ends)
            below = np.int64(0)
            for digit in range(digits):
                if ends[digit] - below > _SHORT:
                    ranges.append((start + below, start + np.int64(ends[digit])))
                below = np.int64(ends[digit])
    if len(weights) == 0:
        # Most keys are now within two places of home: swapping without branches spares the mispredictions.
        for _ in range(2):
            _bubble(keys)
    _insert(keys, weights)


@kernel()
def _counting_pass(keys: Hashes, weights: Floats, spare: Hashes, spare_weights: Floats, ends: Array) -> int:
    """Order by the leading digit, and return how many digits may still be out of order inside."""
    low = high = keys[0]
    for key in keys:
        low, high = min(low, key), max(high, key)
    if low >> _ONE == high >> _ONE:
        return 0
    most = np.uint64(min(2 * len(keys), 1 << 16) if len(keys) < 1 << 17 else 1 << 10)
    shift = np.uint64(0)
    while (high - low) >> shift >= most:
        shift += _ONE
    digits = np.int64((high - low) >> shift) + 1
    ends[: digits + 1] = 0
    for key in keys:
        ends[((key - low) >> shift) + _ONE] += 1
    total = np.uint32(0)
    for digit in range(digits):
        total += ends[digit]
        ends[digit] = total
    for i in range(len(keys)):
        lead = (keys[i] - low) >> shift
        to = ends[lead]
        ends[lead] = to + 1
        spare[to] = keys[i]
        if len(weights):
            spare_weights[to] = weights[i]
    for i in range(len(keys)):
        keys[i] = spare[i]
    for i in range(len(weights)):
        weights[i] = spare_weights[i]
    return int(digits) if shift else 0


@kernel()
def _bubble(keys: Hashes) -> None:
    if len(keys):
        carried = keys[0]
        for i in range(len(keys) - 1):
            following = keys[i + 1]
            keys[i] = min(carried, following)
            carried = max(carried, following)
        keys[len(keys) - 1] = carried


@kernel()
def _insert(keys: Hashes, weights: Floats) -> None:
    for i in range(1, len(keys)):
        key = keys[i]
        if keys[i - 1] > key | _ONE:
            weight = weights[i] if len(weights) else 0.0
            j = i
            while j > 0 and keys[j - 1] > key | _ONE:
                keys[j] = keys[j - 1]
                if len(weights):
                    weights[j] = weights[j - 1]
                j -= 1
            keys[j] = key
            if len(weights):
                weights[j] = weight


@kernel()
def _distinct(keys: Hashes) -> int:
    count = min(len(keys), 1)
    for i in range(len(keys) - 1):
        count += (keys[i] ^ keys[i + 1]) > _ONE
    return count


@kernel()
def _sum_ties(keys: Hashes, weights: Floats, negative: bool, fp: float, tp: float, cells: Floats, start: int) -> None:
    thresholds, neg, pos, fps, tps = cells[0].view(np.uint64), cells[1], cells[2], cells[3], cells[4]
    flip = _ONE << _SIGN if negative else _MAGNITUDE
    if len(keys) == 0:
        return
    cell, previous = np.uint64(start), keys[0]
    no = yes = no_squares = yes_squares = all_no = all_yes = 0.0
    for i in range(len(keys)):
        key = keys[i]
        if (key ^ previous) > _ONE:
            cell += _ONE
            no = yes = no_squares = yes_squares = 0.0
        previous = key
        weight = weights[i] if len(weights) else 1.0
        hit = weight * np.float64(np.int64(key & _ONE))
        no, yes, all_no, all_yes = no + (weight - hit), yes + hit, all_no + (weight - hit), all_yes + hit
        thresholds[cell] = (key >> _ONE) ^ flip
        neg[cell], pos[cell], fps[cell], tps[cell] = no, yes, fp + all_no, tp + all_yes
        if len(weights):
            no_squares, yes_squares = no_squares + (weight - hit) * weight, yes_squares + hit * weight
            cells[5, cell], cells[6, cell] = no_squares, yes_squares


@kernel()
def _cells(keys: Hashes, weights: Floats, bounds: Ints, some: Ints, first_negative: int, above: Floats) -> Floats:
    starts = np.zeros(len(some) + 1, np.int64)
    for i, bucket in enumerate(some):
        low, high = bounds[bucket], bounds[bucket + 1]
        _sort(keys[low:high], weights[low:high])
        starts[i + 1] = starts[i] + _distinct(keys[low:high])
    cells = np.empty((7 if len(weights) else 5, starts[-1]))
    for i, bucket in enumerate(some):
        low, high = bounds[bucket], bounds[bucket + 1]
        fp, tp = above[bucket, 0], above[bucket, 1]
        _sum_ties(keys[low:high], weights[low:high], bucket >= first_negative, fp, tp, cells, starts[i])
    return cells
