"""Trees as the attributes of ONNX's `TreeEnsemble`, which has doubles and missing values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import numpy_helper

from seuil.arrays import Array, Floats
from seuil.models.tabular.forest import Forest

_AT_MOST, _AT_LEAST, _EQUAL = 0, 2, 4  # the operator's modes; a missing value fails each


def forest_attributes(forest: Forest) -> dict[str, Any]:
    """A forest without its bias."""
    trees, splits = len(forest.tree_outputs), len(forest.split_nodes)
    low, high = forest.intervals.astype(np.float64).T
    assert (np.isinf(low) | np.isinf(high) | (low == high)).all(), "a split has one cut, or one value"
    modes = np.where(low == high, _EQUAL, np.where(np.isinf(low), _AT_MOST, _AT_LEAST))
    is_leaf = np.ones(trees + 2 * splits, np.bool_)
    is_leaf[forest.split_nodes] = False
    places = np.cumsum(is_leaf) - 1  # each node's number among the leaves, or else among the splits
    places[forest.split_nodes] = np.arange(splits)
    outputs = np.append(forest.tree_outputs, np.zeros(2 * splits, np.int64))
    for split, node in enumerate(forest.split_nodes.tolist()):
        outputs[trees + 2 * split : trees + 2 * split + 2] = outputs[node]
    # A tree that is only a leaf gets a split, both of whose sides lead to it.
    stumps = np.flatnonzero(is_leaf[:trees])
    roots = places[:trees].copy()
    roots[stumps] = splits + np.arange(len(stumps))
    outside, inside = (np.append(trees + 2 * np.arange(splits) + side, stumps) for side in (0, 1))
    tests = (np.pad(own, (0, len(stumps))) for own in (forest.split_inputs, modes, np.where(np.isinf(low), high, low)))
    sides = [(is_leaf[own], places[own]) for own in (inside, outside)]
    return _attributes(roots, *tests, *sides, outputs[is_leaf], forest.leaf_values, forest.shape[1])


def ranking_attributes(knots: Sequence[Floats]) -> dict[str, Any]:
    """For each input, a balanced tree that counts its knots at or under the value. Its leaves are the ranks."""
    knots = [own if len(own) else np.array([np.inf]) for own in knots]
    sizes = np.array(list(map(len, knots)))
    first_splits, first_leaves = np.cumsum(sizes) - sizes, np.cumsum(sizes + 1) - sizes - 1
    is_leaf, children = np.zeros((2, sizes.sum()), np.bool_), np.zeros((2, sizes.sum()), np.int64)
    owners, lows, highs = np.arange(len(knots)), np.zeros_like(sizes), sizes
    while len(owners):  # each turn is one level of all the trees
        middles = (lows + highs) // 2
        halves = (middles + 1, highs), (lows, middles)
        for side, (low, high) in enumerate(halves):
            nodes = first_splits[owners] + middles
            is_leaf[side, nodes] = low == high
            children[side, nodes] = np.where(
                low == high, first_leaves[owners] + low, first_splits[owners] + (low + high) // 2
            )
        lows, highs = map(np.concatenate, zip(*halves, strict=True))
        owners, lows, highs = np.array([np.tile(owners, 2), lows, highs])[:, lows < highs]
    inputs, ranks = np.arange(len(knots)), np.concatenate([np.arange(size + 1) for size in sizes])
    tests = inputs.repeat(sizes), np.full(sizes.sum(), _AT_LEAST), np.concatenate(knots)
    sides = (is_leaf[0], children[0]), (is_leaf[1], children[1])
    return _attributes(first_splits + sizes // 2, *tests, *sides, inputs.repeat(sizes + 1), ranks, len(knots))


def _attributes(roots: Array, *parts: Any) -> dict[str, Any]:
    inputs, modes, cuts, if_true, if_false, leaf_outputs, leaf_values, outputs = parts
    lists = {
        "tree_roots": roots,
        "nodes_featureids": inputs,
        "nodes_trueleafs": if_true[0],
        "nodes_truenodeids": if_true[1],
        "nodes_falseleafs": if_false[0],
        "nodes_falsenodeids": if_false[1],
        "leaf_targetids": leaf_outputs,
    }
    return {name: own.astype(np.int64).tolist() for name, own in lists.items()} | {
        "nodes_modes": numpy_helper.from_array(modes.astype(np.uint8)),
        "nodes_splits": numpy_helper.from_array(cuts.astype(np.float64)),
        "leaf_weights": numpy_helper.from_array(leaf_values.astype(np.float64)),
        "n_targets": outputs,
    }
