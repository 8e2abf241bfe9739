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
_BLOCK_ROWS = 1 << 18
_MOST_BUCKETS = 2_048
_MOST_DIGITS = 1 << 16
_CROWDED = 32  # keys of one digit: a bucket that has more is sorted
_SLOTS = 1 << 15  # how finely the scores of each sign are told apart when they are given a bucket
_SHORT = 20  # a range of up to this many keys is left to insertion sort
_MAGNITUDE = np.uint64((1 << 63) - 1)
_ONE = np.uint64(1)
_SIGN = np.uint64(63)


@dataclass(frozen=True)
class Buckets:
    """Rows grouped by range of score, best range first; within a range, in no order yet.

    Each block of rows is grouped by itself, within the cache. So a bucket has a run of keys in each block.
    """

    keys: Hashes
    weights: Floats  # empty when rows have none
    runs: Ints  # (bucket, block): where each run starts; a last row says where each block ends
    first_negative: int  # the first bucket of scores under 0
    sizes: Ints
    totals: Floats  # (bucket, label): the weight of negatives and of positives

    def cells(self, chosen: Ints, above: Floats) -> Floats:
        """Sort consecutive buckets. By distinct score: threshold, neg, pos, fp, tp, and any squared weights.

        `above[bucket]` is the weight of the negatives and of the positives in all the buckets before it.
        """
        keys, weights, bounds = self._collected(chosen)
        starts = np.zeros(len(chosen) + 1, np.int64)
        _sort_buckets(keys, weights, bounds, starts)
        cells = np.empty((7 if len(weights) else 5, starts[-1]))
        negative = chosen >= self.first_negative
        _fill_cells(keys, weights, bounds, negative, above[chosen], starts, cells, cells[0].view(np.uint64))
        return cells

    def pairs_within(self, chosen: Ints) -> int:
        """Twice the pairs of one bucket in which the positive row outranks the negative one; a tie counts half."""
        most = int(self.sizes[chosen].max())
        sides, ends = np.empty((3, most + 2), np.uint64), np.empty(_MOST_DIGITS + 2, np.uint32)
        doubled = np.empty(len(chosen), np.int64)
        _look_up_pairs(self.keys, self.runs, chosen, sides[0], sides[1], sides[2], ends, doubled)
        crowded = chosen[doubled < 0]
        for bucket in crowded[:, None]:
            neg, pos, _, tp = self.cells(bucket, np.zeros_like(self.totals))[1:].astype(np.int64)
            doubled[chosen == bucket] = neg @ (2 * tp - pos)
        return sum(doubled.tolist())

    def _collected(self, chosen: Ints) -> tuple[Hashes, Floats, Ints]:
        """The keys and the weights of some buckets, and where each one starts among them."""
        bounds = np.append(0, self.sizes[chosen].cumsum())
        keys, weights = np.empty(bounds[-1], np.uint64), np.empty(bounds[-1] if len(self.weights) else 0)
        _collect(self.keys, self.weights, self.runs, chosen, keys, weights)
        return keys, weights, bounds


def partition(positive: Bools, scores: Floats, weights: Floats | None) -> Buckets:
    """Scatter rows into buckets of about equal size, whose bounds come from a sample."""
    bits, labels = frozen(scores, np.float64).view(np.uint64), frozen(positive, np.bool_).view(np.uint8)
    row_weights = frozen(np.empty(0) if weights is None else weights, np.float64)
    table, floor, shift = _bucket_table(bits)
    count, parts = int(table[-1]) + 1, blocks(len(bits), _BLOCK_ROWS)
    sizes, sums = np.zeros((len(parts), count, 2), np.int64), np.zeros((len(parts), count, 2))
    keys, moved, runs = (
        np.empty(len(bits), np.uint64),
        np.empty(len(row_weights)),
        np.empty((count + 1, len(parts)), int),
    )

    def group(i: int) -> None:
        part, buckets = parts[i], np.empty(parts[i].stop - parts[i].start, np.uint16)
        _count(bits[part], labels[part], row_weights[part], table, floor, shift, buckets, sizes[i], sums[i])
        runs[:, i] = cursors = part.start + np.append(0, sizes[i].sum(axis=1).cumsum())
        _scatter(bits[part], labels[part], row_weights[part], buckets, cursors, keys, moved)

    spread(group, range(len(parts)))
    totals = (sizes if weights is None else sums).sum(axis=0, dtype=np.float64)
    return Buckets(keys, moved, runs, int(table[_SLOTS]), sizes.sum(axis=(0, 2)), totals)


def frozen(values: Array, dtype: type) -> Array:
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


@kernel(inner=True)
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
    bits: Hashes,
    labels: Array,
    weights: Floats,
    table: Array,
    floor: int,
    shift: int,
    buckets: Array,
    sizes: Ints,
    sums: Floats,
) -> None:
    """Write each row's bucket. Add the rows' number to `sizes`, and any weights to `sums`, by (bucket, label)."""
    for i in range(len(bits)):  # a loop of its own, which is vectorised
        buckets[i] = _slot(bits[i], floor, shift)
    for i in range(len(bits)):
        buckets[i] = bucket = table[buckets[i]]
        sizes[bucket, np.uint8(labels[i] != 0)] += 1
    for i in range(len(weights)):
        sums[buckets[i], np.uint8(labels[i] != 0)] += weights[i]


@kernel()
def _scatter(
    bits: Hashes, labels: Array, weights: Floats, buckets: Array, cursors: Ints, keys: Hashes, moved: Floats
) -> None:
    """Write each row's key, and any weight, at its bucket's cursor, which then advances."""
    for i in range(len(bits)):
        to = np.uint64(cursors[buckets[i]])
        cursors[buckets[i]] = to + _ONE
        # All ones for a score of 0 or more, whose bits are inverted so that a higher score gets a lower key.
        flip = np.uint64(bits[i] > _MAGNITUDE + _ONE) - _ONE
        keys[to] = (bits[i] ^ flip) << _ONE | np.uint64(labels[i] != 0)
        if len(weights):
            moved[to] = weights[i]


@kernel()
def _collect(keys: Hashes, weights: Floats, runs: Ints, chosen: Ints, own_keys: Hashes, own_weights: Floats) -> None:
    """Copy the runs of the chosen buckets end to end."""
    to = np.uint64(0)
    for bucket in chosen:
        for block in range(runs.shape[1]):
            start, size = np.uint64(runs[bucket, block]), np.uint64(runs[bucket + 1, block] - runs[bucket, block])
            for i in range(size):
                own_keys[to + i] = keys[start + i]
            if len(weights):
                for i in range(size):
                    own_weights[to + i] = weights[start + i]
            to += size


@kernel()
def _look_up_pairs(
    keys: Hashes, runs: Ints, chosen: Ints, pos: Hashes, neg: Hashes, ranked: Hashes, ends: Array, doubled: Ints
) -> None:
    """Write what `pairs_within` counts for each bucket, or −1 for one that is crowded. The other arrays are scratch."""
    for k in range(len(chosen)):
        positives = negatives = high = np.uint64(0)
        low = ~high
        for block in range(runs.shape[1]):
            for at in range(np.uint64(runs[chosen[k], block]), np.uint64(runs[chosen[k] + 1, block])):
                # Each key is written to both sides, and stays on the one whose count advances.
                key = keys[at]
                pos[positives] = neg[negatives] = key | _ONE
                positives, negatives = positives + (key & _ONE), negatives + (~key & _ONE)
                low, high = min(low, key), max(high, key)
        pairs = np.int64(positives * negatives)
        if pairs == 0 or low >> _ONE == high >> _ONE:
            doubled[k] = pairs
        elif positives <= negatives:
            doubled[k] = _keys_below(pos[:positives], neg[:negatives], low, high | _ONE, ranked, ends)
        else:
            below = _keys_below(neg[:negatives], pos[:positives], low, high | _ONE, ranked, ends)
            doubled[k] = 2 * pairs - below if below >= 0 else -1


@kernel(inner=True)
def _keys_below(few: Hashes, many: Hashes, low: np.uint64, high: np.uint64, ranked: Hashes, ends: Array) -> int:
    """Twice the pairs whose lower key is one of the `few`, a tie counting half; or −1 if a digit is crowded.

    Nothing is sorted. The few are put in the order of a leading digit, so fine that it seldom has over two of them.
    """
    shift = np.uint64(0)
    while (high - low) >> shift >= np.uint64(min(6 * len(few), _MOST_DIGITS)):
        shift += _ONE
    digits, total, most = ((high - low) >> shift) + _ONE, np.uint32(0), np.uint32(0)
    for digit in range(digits + _ONE):
        ends[digit] = 0
    for key in few:
        ends[(key - low) >> shift] += 1
    for digit in range(digits + _ONE):
        total, most = np.uint32(total + ends[digit]), max(most, ends[digit])
        ends[digit] = total
    if most > _CROWDED:
        return -1
    for key in few:  # this turns each digit's end into its start
        ends[(key - low) >> shift] -= 1
        ranked[ends[(key - low) >> shift]] = key
    ranked[len(few)] = ranked[len(few) + 1] = ~np.uint64(0)
    doubled = 0
    for key in many:
        digit = (key - low) >> shift
        start, end = np.uint64(ends[digit]), np.uint64(ends[digit + _ONE])
        first, second = ranked[start], ranked[start + _ONE]
        doubled += 2 * int(np.int64(start))
        if end > start + np.uint64(2) or first == key or second == key:
            for at in range(start, end):
                doubled += (ranked[at] < key) + (ranked[at] <= key)
        else:  # keys of later digits are higher, so these two can be compared without a branch
            doubled += 2 * ((first < key) + (second < key))
    return doubled


@kernel(inner=True)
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


@kernel(inner=True)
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


@kernel(inner=True)
def _bubble(keys: Hashes) -> None:
    """One pass of bubble sort, without branches."""
    if len(keys):
        carried = keys[0]
        for i in range(len(keys) - 1):
            following = keys[i + 1]
            keys[i] = min(carried, following)
            carried = max(carried, following)
        keys[len(keys) - 1] = carried


@kernel(inner=True)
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


@kernel(inner=True)
def _distinct(keys: Hashes) -> int:
    """The number of distinct scores among sorted keys."""
    count = min(len(keys), 1)
    for i in range(len(keys) - 1):
        count += (keys[i] ^ keys[i + 1]) > _ONE
    return count


@kernel()
def _sort_buckets(keys: Hashes, weights: Floats, bounds: Ints, starts: Ints) -> None:
    """Sort each bucket, and write where its distinct scores start among those of all."""
    for i in range(len(bounds) - 1):
        _sort(keys[bounds[i] : bounds[i + 1]], weights[bounds[i] : bounds[i + 1]])
        starts[i + 1] = starts[i] + _distinct(keys[bounds[i] : bounds[i + 1]])


@kernel()
def _fill_cells(
    keys: Hashes,
    weights: Floats,
    bounds: Ints,
    negative: Bools,
    above: Floats,
    starts: Ints,
    cells: Floats,
    thresholds: Hashes,
) -> None:
    """Fill a column of `cells` for each distinct score of sorted buckets. `thresholds` are the bits of its first row.

    For each bucket, `negative` is the sign of its scores, and `above` the weights in the buckets before it.
    """
    neg, pos, fps, tps = cells[1], cells[2], cells[3], cells[4]
    for bucket in range(len(negative)):
        flip = _ONE << _SIGN if negative[bucket] else _MAGNITUDE
        cell, previous, fp, tp = np.uint64(starts[bucket]), keys[bounds[bucket]], above[bucket, 0], above[bucket, 1]
        no = yes = neg_squares = pos_squares = all_neg = all_pos = 0.0
        for i in range(np.uint64(bounds[bucket]), np.uint64(bounds[bucket + 1])):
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
