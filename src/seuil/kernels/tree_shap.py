"""Exact Shapley values of trees, in time that grows with nodes × depth.

An input that is left out sends a row down both sides of a split, in the shares that training rows took. A leaf's part
in an input's value is then an integral over t from 0 to 1 of a product, with one factor z + (o − z)·t for each other
input on the leaf's path: z is the share of training rows that pass that input's splits, and o is 1 if this row does.
The product is a polynomial, so a few points of Gauss's quadrature give the integral exactly.
"""

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.jit import kernel

_BLOCK_ROWS = 32


def trace_paths(trees: int, split_nodes: Array, split_inputs: Array, shares: Singles) -> tuple[Ints, Ints, Floats]:
    """Follow each node up to its root. The nodes are numbered as in a `Forest`.

    For each node, the first result holds its tree, and how many different inputs its path tests; the second, the
    nearest node above it that was reached by a test of the same input, or −1; the third, its z, and the share of the
    training rows that reach it.
    """
    nodes = trees + 2 * len(split_nodes)
    places, earlier, passing = np.zeros((nodes, 2), np.int64), np.full(nodes, -1), np.ones((nodes, 2))
    _trace(trees, split_nodes, split_inputs, shares, places, earlier, passing)
    return places, earlier, passing


@kernel()
def _trace(
    trees: int, split_nodes: Array, split_inputs: Array, shares: Singles, places: Ints, earlier: Ints, passing: Floats
) -> None:
    for tree in range(trees):
        places[tree, 0] = tree
    for split in range(len(split_nodes)):
        parent = above = np.int64(split_nodes[split])
        while above >= trees and split_inputs[(above - trees) // 2] != split_inputs[split]:
            above = np.int64(split_nodes[(above - trees) // 2])
        for side in range(2):
            child, share = trees + 2 * split + side, np.float64(shares[split]) if side else 1.0 - shares[split]
            places[child, 0], places[child, 1] = places[parent, 0], places[parent, 1] + (above < trees)
            earlier[child] = above if above >= trees else -1
            passing[child, 0], passing[child, 1] = share * passing[above, 0], share * passing[parent, 1]


@kernel(reorder=True)
def add_shapley_values(
    x: Singles,
    toward: Floats,
    trees: tuple[Ints, Ints, Ints],
    nodes: tuple[Ints, Ints, Floats, Singles],
    splits: tuple[Ints, Array, Array, Singles],
    quadrature: Floats,
    found: Floats,
) -> None:
    """Add to `found` each input's value in each row. It and `x` are inputs × rows; `toward` is outputs × rows.

    `trees` holds each one's output, its number of points, and where its splits start in the first array of `splits`,
    which lists them tree by tree. `nodes` holds each one's number within its tree, then `earlier`, z and its value.
    `quadrature[n]` is the n points, then their weights.
    """
    outputs, points, starts = trees
    local, earlier, passing, values = nodes
    order, split_nodes, split_inputs, intervals = splits
    most = 0
    for number in local:
        most = max(most, number + 1)
    terms = np.empty((most, quadrature.shape[2], 5))
    follows, mixed = np.ones((most, _BLOCK_ROWS)), np.empty(_BLOCK_ROWS)
    products = np.empty((most, quadrature.shape[2], _BLOCK_ROWS))
    for tree in range(len(outputs)):
        own, count, weights = order[starts[tree] : starts[tree + 1]], points[tree], toward[outputs[tree]]
        if not weights.any():
            continue
        for split in own:
            for child in range(len(outputs) + 2 * split, len(outputs) + 2 * split + 2):
                before = passing[earlier[child]] if earlier[child] >= 0 else 1.0
                _edge_terms(passing[child], before, quadrature[count], count, terms[local[child]])
        for start in range(0, x.shape[1], _BLOCK_ROWS):
            rows = min(_BLOCK_ROWS, x.shape[1] - start)
            for q in range(count):
                for row in range(rows):
                    products[0, q, row] = weights[start + row]
            for split in own:
                parent, cells = local[split_nodes[split]], x[split_inputs[split], start : start + rows]
                low, high = intervals[split]
                for side in range(2):
                    child = len(outputs) + 2 * split + side
                    at, above = local[child], local[earlier[child]] if earlier[child] >= 0 else 0
                    for row in range(rows):
                        inside = (cells[row] >= low) & (cells[row] <= high)
                        follows[at, row] = follows[above, row] * (inside == side)
                    for q in range(count):
                        left, leaving, staying = terms[at, q, 0], terms[at, q, 1], terms[at, q, 2]
                        for row in range(rows):
                            factor = left + leaving * follows[above, row] + staying * follows[at, row]
                            products[at, q, row] = products[parent, q, row] * factor
            # On the way back, a split's place holds the sum over its leaves of their value times their product.
            for split in own[::-1]:
                parent, first = local[split_nodes[split]], len(outputs) + 2 * split
                above = local[earlier[first]] if earlier[first] >= 0 else 0
                one, other = local[first], local[first + 1]
                mixed[:] = 0
                for q in range(count):
                    a, b, c, d = terms[one, q, 3], terms[one, q, 4], terms[other, q, 3], terms[other, q, 4]
                    for row in range(rows):
                        u, v = values[first] * products[one, q, row], values[first + 1] * products[other, q, row]
                        mixed[row] += (a * u + c * v) * follows[above, row]
                        mixed[row] += b * u * follows[one, row] + d * v * follows[other, row]
                        products[parent, q, row] = u + v
                sums = found[split_inputs[split], start : start + rows]
                for row in range(rows):
                    sums[row] += mixed[row]


@kernel(inner=True)
def _edge_terms(z: float, before: float, quadrature: Floats, count: int, terms: Floats) -> None:
    """At each point, what an edge multiplies the product by, and what it adds to its input's value.

    A row has either left the path at an earlier test of this input, leaves it here, or stays on it. The first three
    terms add up to the factor of each of those cases in turn, and the last two to the value of the last two cases.
    """
    for q in range(count):
        t, weight = quadrature[0, q], quadrature[1, q]
        now, then = z + (1 - z) * t, before + (1 - before) * t
        leaving = z * (1 - t) / then
        terms[q, 0], terms[q, 1], terms[q, 2] = z / before, leaving - z / before, now / then - leaving
        terms[q, 3] = weight * (-1 / (1 - t) - (1 - before) / then)
        terms[q, 4] = weight * ((1 - z) / now + 1 / (1 - t))
