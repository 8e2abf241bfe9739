"""The network for tables: each input is looked up in a table of vectors, and these feed ReLU layers.

Input j owns the table's rows from `bounds[j]` to `bounds[j + 1]`. The first is for a missing value, and each other is
for one of its `knots`. Between two knots the vector is interpolated; beyond the last, it stays.
"""

from itertools import pairwise

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.descent import adam_step
from seuil.kernels.jit import Twin, kernel
from seuil.kernels.link_terms import link_terms
from seuil.kernels.lookup import first_above

STEPS_BETWEEN_KNOTS = 256
_MEMORY = 0.99  # the share of the running average that a step keeps


def _places_in_numpy(x: Singles, bounds: Ints, knots: Singles) -> Array:
    places = np.tile(bounds[:-1] * STEPS_BETWEEN_KNOTS, (len(x), 1))
    for j, (missing, end) in enumerate(pairwise(bounds.tolist())):
        own, known = knots[missing + 1 : end].astype(np.float64), ~np.isnan(x[:, j])
        if len(own):
            values = x[known, j].astype(np.float64).clip(own[0], own[-1])
            at = own.searchsorted(values, side="right") - 1
            ways = (values - own[at]) / np.append(np.diff(own), 1)[at]
            steps = np.minimum((ways * STEPS_BETWEEN_KNOTS).astype(np.int64), STEPS_BETWEEN_KNOTS - 1)
            places[known, j] = (missing + 1 + at) * STEPS_BETWEEN_KNOTS + steps
    return places.astype(np.uint32)


def _embed_in_numpy(places: Array, table: Singles) -> Singles:
    at, steps = np.divmod(places, STEPS_BETWEEN_KNOTS)
    ways = (steps / STEPS_BETWEEN_KNOTS).astype(np.float32)[..., None]
    vectors: Singles = table[at] + ways * (table[at + 1] - table[at])
    return vectors.reshape(len(places), places.shape[1] * table.shape[1])


@kernel(twin=Twin(_places_in_numpy, lambda x, *_: 4_000 + 0.1 * x.size))
def places_among_knots(x: Singles, bounds: Ints, knots: Singles) -> Array:
    """Where each input falls, as a row of the table × 256, plus the 256ths of the way to the next row."""
    places = np.empty(x.shape, np.uint32)
    for row in range(len(x)):
        for j in range(x.shape[1]):
            value, first, last = x[row, j], bounds[j] + 1, bounds[j + 1] - 1
            at, way = first - 1, 0.0
            if value == value and last >= first:
                at = max(first_above(knots, first, last + 1, value) - 1, first)
                if at < last and value > knots[at]:
                    way = (np.float64(value) - knots[at]) / (np.float64(knots[at + 1]) - knots[at])
            places[row, j] = at * STEPS_BETWEEN_KNOTS + min(int(way * STEPS_BETWEEN_KNOTS), STEPS_BETWEEN_KNOTS - 1)
    return places


@kernel(twin=Twin(_embed_in_numpy, lambda places, _: 4_000 + 0.1 * places.size))
def embed(places: Array, table: Singles) -> Singles:
    """Each row's vectors, side by side. The table ends with a spare row."""
    size = table.shape[1]
    vectors = np.empty((len(places), places.shape[1] * size), np.float32)
    for row in range(len(places)):
        for j in range(places.shape[1]):
            at, way = _row_and_way(places[row, j])
            for k in range(size):
                vectors[row, j * size + k] = table[at, k] + way * (table[at + 1, k] - table[at, k])
    return vectors


@kernel(inner=True)
def _row_and_way(place: np.uint32) -> tuple[int, np.float32]:
    return int(place // STEPS_BETWEEN_KNOTS), np.float32(place % STEPS_BETWEEN_KNOTS / STEPS_BETWEEN_KNOTS)


@kernel(reorder=True)
def table_of(steps: Singles, bounds: Ints, ordered: Array, shares: Singles, slants: Singles) -> Singles:
    """The table from what is learnt, which has the same shape.

    A category's vectors are learnt as they are. A quantity's are sums of the `steps` from knot to knot, which keeps
    neighbours alike, plus the first knot's row times each knot's `slants`, which lets the whole curve tilt at once.
    Each input's vectors are centred, with the `shares` of the training rows as weights.
    """
    table, size = steps.copy(), steps.shape[1]
    total, mean = np.empty(size, np.float32), np.empty(size, np.float32)
    for j in range(len(ordered)):
        first, end = bounds[j] + 1, bounds[j + 1]
        total[:], mean[:] = 0, 0
        for at in range(first, end):
            for k in range(size):
                if ordered[j]:
                    total[k] += steps[at, k] if at > first else np.float32(0)
                    table[at, k] = total[k] + slants[at] * steps[first, k]
                mean[k] += shares[at] * table[at, k]
        for at in range(first, end):
            for k in range(size):
                table[at, k] -= mean[k]
    return table


@kernel(reorder=True, inner=True)
def _step_slopes(slopes: Singles, bounds: Ints, ordered: Array, shares: Singles, slants: Singles) -> None:
    """From the gradient by the table to that by what is learnt, in place: the transpose of `table_of`."""
    size = slopes.shape[1]
    total, later, tilt = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    for j in range(len(ordered)):
        first, end = bounds[j] + 1, bounds[j + 1]
        total[:], later[:], tilt[:] = 0, 0, 0
        for at in range(first, end):
            for k in range(size):
                total[k] += slopes[at, k]
        for at in range(end - 1, first - 1, -1):
            for k in range(size):
                slopes[at, k] -= shares[at] * total[k]
                if ordered[j]:
                    later[k] += slopes[at, k]
                    tilt[k] += slants[at] * slopes[at, k]
                    slopes[at, k] = later[k] if at > first else tilt[k]


@kernel(reorder=True)
def batch_gradient(
    values: Singles,
    gradient: Singles,
    sizes: Ints,
    layout: tuple[Ints, Array, Singles, Singles],
    places: Array,
    offsets: Singles,
    targets: tuple[Array, Array, Singles],
    masks: Singles,
    mask_row: int,
) -> float:
    """Write the gradient of a batch's summed loss, and return that loss.

    `values` holds what `table_of` takes, then each layer's weights and biases. `sizes` counts the units from the
    vectors to the outputs. `layout` and `targets` are the arguments of `table_of` and `link_terms`. Dropout multiplies
    the hidden units by successive rows of `masks`, from `mask_row` on.
    """
    bounds, ordered, shares, slants = layout
    rows, size = len(places), sizes[0] // len(ordered)
    start = len(shares) * size
    units = [embed(places, table_of(values[:start].reshape(len(shares), size), bounds, ordered, shares, slants))]
    for layer in range(len(sizes) - 1):
        end = start + sizes[layer] * sizes[layer + 1]
        z, bias = np.dot(units[layer], values[start:end].reshape(sizes[layer], sizes[layer + 1])), values[end:]
        for row in range(rows):
            if layer < len(sizes) - 2:
                mask = masks[(mask_row + layer * rows + row) % len(masks)]
                for k in range(z.shape[1]):
                    z[row, k] = max(z[row, k] + bias[k], np.float32(0)) * mask[k]
            else:
                for k in range(z.shape[1]):
                    z[row, k] += bias[k] + offsets[row, k]
        units.append(z)
        start = end + z.shape[1]

    delta = np.empty_like(units[-1])
    loss = link_terms(units[-1], targets[0], targets[1], targets[2], delta, np.empty_like(delta))
    kept = np.float32(0)
    for factor in masks[0]:
        kept = max(kept, factor)
    for layer in range(len(sizes) - 2, -1, -1):
        below, end = units[layer], start - sizes[layer + 1]
        bias_slopes = gradient[end:start]
        bias_slopes[:] = 0
        for row in range(rows):
            for k in range(delta.shape[1]):
                bias_slopes[k] += delta[row, k]
        start = end - sizes[layer] * sizes[layer + 1]
        np.dot(below.T, delta, gradient[start:end].reshape(sizes[layer], sizes[layer + 1]))
        delta = np.dot(delta, values[start:end].reshape(sizes[layer], sizes[layer + 1]).T)
        if layer:
            for row in range(rows):
                for k in range(delta.shape[1]):
                    delta[row, k] *= kept if below[row, k] > 0 else np.float32(0)

    gradient[:start] = 0
    slopes = gradient[:start].reshape(len(shares), size)
    for row in range(rows):
        for j in range(len(ordered)):
            at, way = _row_and_way(places[row, j])
            for k in range(size):
                slopes[at, k] += (np.float32(1) - way) * delta[row, j * size + k]
                slopes[at + 1, k] += way * delta[row, j * size + k]
    _step_slopes(slopes, bounds, ordered, shares, slants)
    return loss


@kernel(reorder=True)
def update(state: Singles, sizes: Ints, bounds: Ints, rates: Floats, decay: float, lasso: float, step: int) -> None:
    """One AdamW step, the group lasso's, and that of the running average.

    The rows of `state` are the values, their gradient, Adam's two moments and the average. `rates` are those of the
    table and of the layers. The lasso shortens all the first-layer weights of an input together.
    """
    size = sizes[0] // (len(bounds) - 1)
    start, values, average = (bounds[-1] + 1) * size, state[0], state[4]
    for part, (low, high) in enumerate(((0, start), (start, len(values)))):
        own = (values[low:high], state[1][low:high], state[2][low:high], state[3][low:high])
        adam_step(own[0], own[1], own[2], own[3], rates[part], 1 - rates[1] * decay, step)
    if lasso:
        _shrink_weak_inputs(values[start : start + sizes[0] * sizes[1]].reshape(len(bounds) - 1, -1), rates[1] * lasso)
    fresh = np.float32(1 - min(_MEMORY, (step - 1) / (step + 3)))
    for k in range(len(values)):
        average[k] += fresh * (values[k] - average[k])


@kernel(reorder=True, inner=True)
def _shrink_weak_inputs(weights: Singles, amount: float) -> None:
    """Shorten each input's row of weights: by the whole amount if it is near 0, and by less the stronger it is."""
    lengths, longest = np.empty(len(weights)), 0.0
    for j in range(len(weights)):
        square = np.float32(0)
        for k in range(weights.shape[1]):
            square += weights[j, k] * weights[j, k]
        lengths[j] = np.sqrt(square / weights.shape[1]) + 1e-12
        longest = max(longest, lengths[j])
    for j in range(len(weights)):
        factor = np.float32(max(1 - amount * (1 - lengths[j] / longest) / lengths[j], 1e-3))
        for k in range(weights.shape[1]):
            weights[j, k] *= factor
