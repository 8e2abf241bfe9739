"""Sort scores with their labels, best first, in ranges small enough to stay in cache.

A score becomes an integer key that falls as the score rises. Positive and negative scores never share a bucket, so the
key's sign bit is spare and carries the label: one array is sorted, with no argsort and no merge.
"""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Array, Bools, Floats, Hashes, Ints
from seuil.kernels.jit import kernel
from seuil.kernels.threads import blocks, spread

_BUCKET_ROWS = 12_288  # few enough to sort in cache
_MOST_BUCKETS = 2_048
_SLOTS = 1 << 15  # how finely the scores of each sign are told apart when they are row_weights a bucket
_SHORT = 20  # a range of up to this many keys is left to insertion sort
_MAGNITUDE = np.uint64((1 << 63) - 1)
_ONE = np.uint64(1)
_SIGN = np.uint64(63)


@dataclass(frozen=True)
class Buckets:
    """Rows grouped by range of score, best range first; within a range, in no order yet."""

    keys: Hashes
    weights: Floats  # empty when rows have none
    bounds: Ints  # where each bucket starts, and the last one ends
    first_negative: int  # the first bucket of scores under 0
    totals: Floats  # (bucket, label): the weight of negatives and of positives

    def cells(self, chosen: Ints, above: Floats) -> Floats:
        """Sort consecutive buckets. By distinct score: threshold, neg, pos, fp, tp, and any squared weights.

        `above[bucket]` is the weight of the negatives and of the positives in all the buckets before it.
        """
        return _cells(self.keys, self.weights, self.bounds, chosen, self.first_negative, above)


def partition(positive: Bools, scores: Floats, weights: Floats | None) -> Buckets:
    """Scatter rows into buckets of about equal size, whose bounds come from a sample."""
    bits = _frozen(scores, np.float64).view(np.uint64)
    labels = _frozen(positive, np.bool_).view(np.uint8)
    row_weights = _frozen(np.empty(0) if weights is None else weights, np.float64)
    table, floor, shift = _bucket_table(bits)
    count = int(table[-1]) + 1
    parts = blocks(len(bits), max(1 << 18, -(-len(bits) // 8)))
    sizes, sums = np.zeros((len(parts), count, 2), np.int64), np.zeros((len(parts), count, 2))

    def count_part(i: int) -> None:
        _count(bits[parts[i]], labels[parts[i]], row_weights[parts[i]], table, floor, shift, sizes[i], sums[i])

    spread(count_part, range(len(parts)))
    by_part = sizes.sum(axis=2)
    bounds = np.concatenate([[0], by_part.sum(axis=0).cumsum()])
    cursors = bounds[:-1] + by_part.cumsum(axis=0) - by_part
    keys, moved = np.empty(len(bits), np.uint64), np.empty(len(row_weights))

    def scatter_part(i: int) -> None:
        _scatter(bits[parts[i]], labels[parts[i]], row_weights[parts[i]], table, floor, shift, cursors[i], keys, moved)

    spread(scatter_part, range(len(parts)))
    totals = (sizes if weights is None else sums).sum(axis=0, dtype=np.float64)
    return Buckets(keys, moved, bounds, int(table[_SLOTS]), totals)


def _frozen(values: Array, dtype: type) -> Array:
    """A contiguous, read-only view of that dtype, so that a kernel compiles for one kind of array only."""
    view: Array = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def _bucket_table(bits: Hashes) -> tuple[Array, int, int]:
    """The bucket of each slot, and the `floor` and `shift` that give a score its slot, from a sample of the scores."""
    wanted = min(_MOST_BUCKETS, len(bits) // _BUCKET_ROWS + 1)
    sample = bits[np.random.default_rng(0).integers(len(bits), size=16 * wanted + 256)]
    magnitudes = np.sort(sample & _MAGNITUDE)
    # Zeros, and half a percent at each end, are left out so that they do not stretch the slots' range.
    magnitudes = magnitudes[min(np.searchsorted(magnitudes, _ONE), len(magnitudes) - 1) :]
    floor, ceiling = int(magnitudes[len(magnitudes) // 200]), int(magnitudes[-1 - len(magnitudes) // 200])
    shift = ((ceiling - floor) // _SLOTS).bit_length()
    return _fill_table(sample, floor, shift, len(sample) // wanted), floor, shift


@kernel()
def _slot(bits: np.uint64, floor: int, shift: int) -> np.uint64:
    """The slot of a score's bits. Slots rise as scores fall, and those from `_SLOTS` on hold the negative scores."""
    step = np.minimum(np.maximum(np.int64(bits & _MAGNITUDE) - floor, 0) >> shift, _SLOTS - 1)
    negative = np.int64(bits > _MAGNITUDE + _ONE)  # −0.0 stays with 0.0
    return np.uint64(_SLOTS + (step ^ (negative - 1)))


@kernel()
def _fill_table(sample: Hashes, floor: int, shift: int, per_bucket: int) -> Array:
    """The bucket of each slot, such that a bucket holds about `per_bucket` scores of the sample, all of one sign."""
    seen = np.zeros(2 * _SLOTS, np.int32)
    for bits in sample:
        seen[_slot(bits, floor, shift)] += 1
    table = np.empty(2 * _SLOTS, np.uint16)
    bucket = in_bucket = 0
    for slot in range(2 * _SLOTS):
        if slot == _SLOTS or in_bucket >= per_bucket or (in_bucket > 0 and seen[slot] >= per_bucket):
            bucket += 1
            in_bucket = 0
        in_bucket += seen[slot]
        table[slot] = bucket
    return table


@kernel()
def _count(
    bits: Hashes, labels: Array, weights: Floats, table: Array, floor: int, shift: int, sizes: Ints, sums: Floats
) -> None:
    """Add the rows' number to `sizes`, and any weights to `sums`, by (bucket, label)."""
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
    """Write each row's key, and any weight, at its bucket's cursor, which then advances."""
    for i in range(len(bits)):
        bucket = table[_slot(bits[i], floor, shift)]
        to = np.uint64(cursors[bucket])
        cursors[bucket] += 1
        # All ones for a score of 0 or more, whose bits are inverted so that a higher score gets a lower key.
        flip = np.uint64(bits[i] > _MAGNITUDE + _ONE) - _ONE
        keys[to] = (bits[i] ^ flip) << _ONE | np.uint64(labels[i] != 0)
        if len(weights):
            moved[to] = weights[i]


@kernel()
def _sort(keys: Hashes, weights: Floats) -> None:
    """Sort keys by score in place, with their weights if there are any.

    Counting passes order the leading bits of each range, until an insertion pass has little left to do. Each pass takes
    at least five bits off a range's span, which bounds the work on any input.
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
    """Order keys by their leading digit, and return how many digits may still be out of order inside."""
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
    """One pass of bubble sort, without branches."""
    if len(keys):
        carried = keys[0]
        for i in range(len(keys) - 1):
            following = keys[i + 1]
            keys[i] = min(carried, following)
            carried = max(carried, following)
        keys[len(keys) - 1] = carried


@kernel()
def _insert(keys: Hashes, weights: Floats) -> None:
    """Insertion sort of keys and any weights, by score alone: the label bit does not count."""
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
    """The number of distinct scores among sorted keys."""
    count = min(len(keys), 1)
    for i in range(len(keys) - 1):
        count += (keys[i] ^ keys[i + 1]) > _ONE
    return count


@kernel()
def _sum_ties(keys: Hashes, weights: Floats, negative: bool, fp: float, tp: float, cells: Floats, start: int) -> None:
    """Fill a column of `cells` for each distinct score of one sorted bucket, from the column `start` on.

    `negative` is the sign of the bucket's scores; `fp` and `tp` are the weights in the buckets before it.
    """
    thresholds, neg, pos, fps, tps = cells[0].view(np.uint64), cells[1], cells[2], cells[3], cells[4]
    flip = _ONE << _SIGN if negative else _MAGNITUDE
    if len(keys) == 0:
        return
    cell, previous = np.uint64(start), keys[0]
    no = yes = neg_squares = pos_squares = all_neg = all_pos = 0.0
    for i in range(len(keys)):
        key = keys[i]
        if (key ^ previous) > _ONE:
            cell += _ONE
            no = yes = neg_squares = pos_squares = 0.0
        previous = key
        weight = weights[i] if len(weights) else 1.0
        hit = weight * np.float64(np.int64(key & _ONE))
        no, yes, all_neg, all_pos = no + (weight - hit), yes + hit, all_neg + (weight - hit), all_pos + hit
        thresholds[cell] = (key >> _ONE) ^ flip
        neg[cell], pos[cell], fps[cell], tps[cell] = no, yes, fp + all_neg, tp + all_pos
        if len(weights):
            neg_squares, pos_squares = neg_squares + (weight - hit) * weight, pos_squares + hit * weight
            cells[5, cell], cells[6, cell] = neg_squares, pos_squares


@kernel()
def _cells(keys: Hashes, weights: Floats, bounds: Ints, chosen: Ints, first_negative: int, above: Floats) -> Floats:
    """Sort the chosen buckets. By distinct score: threshold, neg, pos, fp, tp, and any squared weights."""
    starts = np.zeros(len(chosen) + 1, np.int64)
    for i, bucket in enumerate(chosen):
        low, high = bounds[bucket], bounds[bucket + 1]
        _sort(keys[low:high], weights[low:high])
        starts[i + 1] = starts[i] + _distinct(keys[low:high])
    cells = np.empty((7 if len(weights) else 5, starts[-1]))
    for i, bucket in enumerate(chosen):
        low, high = bounds[bucket], bounds[bucket + 1]
        fp, tp = above[bucket, 0], above[bucket, 1]
        _sum_ties(keys[low:high], weights[low:high], bucket >= first_negative, fp, tp, cells, starts[i])
    return cells
