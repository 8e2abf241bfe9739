"""The trees of a LightGBM model, read from its text into a forest."""

import re

import numpy as np

from seuil.arrays import Array, Floats, Singles
from seuil.models.tabular.forest import Forest

# The bits of a split's `decision_type`.
_IS_CATEGORY, _MISSING_GOES_LEFT, _SAW_MISSING = 1, 2, 8


def read_forest(text: str, width: int, bias: Floats) -> Forest:
    """Each round must have one tree for each output, and each split of a category must set one value apart."""
    text = text.partition("end of trees")[0]

    def numbers(name: str, kind: type = np.int64) -> Array:
        """A line's numbers, tree after tree."""
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), np.float64).astype(kind)

    leaves, kinds = numbers("num_leaves"), numbers("decision_type")
    trees, splits = len(leaves), len(kinds)
    owners = np.repeat(np.arange(trees), leaves - 1)
    first_split, first_leaf = np.cumsum(leaves - 1) - (leaves - 1), np.cumsum(leaves) - leaves
    intervals, left_is_inside = _intervals(kinds, numbers("threshold", np.float64), numbers("cat_threshold"))

    left, right = numbers("left_child"), numbers("right_child")
    children = np.where(left_is_inside, [right, left], [left, right]).T.ravel()
    # A child is a split's number within its tree, or the complement of a leaf's. A tree with no split is its leaf.
    members = np.concatenate([np.where(leaves > 1, 0, -1), children])
    homes = np.concatenate([np.arange(trees), owners.repeat(2)])
    is_split = members >= 0
    split_numbers = (first_split[homes] + members)[is_split]
    leaf_numbers = (first_leaf[homes] + ~members)[~is_split]
    counts = np.empty(len(members))
    counts[is_split], counts[~is_split] = numbers("internal_count")[split_numbers], numbers("leaf_count")[leaf_numbers]
    sides = counts[trees:].reshape(-1, 2).clip(0.5)
    split_nodes = np.empty(splits, np.uint32)
    split_nodes[split_numbers] = np.flatnonzero(is_split)
    return Forest(
        width,
        bias,
        np.arange(trees) % len(bias),
        split_nodes,
        numbers("split_feature", np.uint32),
        intervals,
        (sides[:, 1] / sides.sum(axis=1)).clip(1e-7, 1 - 1e-7).astype(np.float32),
        numbers("leaf_value", np.float32)[leaf_numbers],
    )


def _intervals(kinds: Array, thresholds: Floats, category_masks: Array) -> tuple[Singles, Array]:
    """Each split's interval, which is the side that missing inputs do not take, and whether that is the left side."""
    is_category = kinds & _IS_CATEGORY > 0
    # Where training had no missing input, LightGBM takes one for 0, which is the median of a quantity.
    missing_goes_left = np.where(kinds & _SAW_MISSING, kinds & _MISSING_GOES_LEFT > 0, thresholds >= 0) & ~is_category
    with np.errstate(over="ignore"):
        highest = thresholds.astype(np.float32)
        highest = np.where(highest > thresholds, np.nextafter(highest, np.float32(-np.inf)), highest)
        lowest = np.nextafter(highest, np.float32(np.inf))
    endless = np.full(len(kinds), np.inf, np.float32)
    intervals = np.where(missing_goes_left, [lowest, endless], [-endless, highest]).T.copy()
    intervals[is_category] = np.log2(category_masks)[:, None]
    return intervals, ~missing_goes_left
