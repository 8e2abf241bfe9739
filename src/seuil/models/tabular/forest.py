"""Decision trees as arrays. No tree library is needed to use them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.tree_shap import add_shapley_values, trace_paths
from seuil.kernels.trees import ABREAST, add_leaves
from seuil.models.tabular.table_model import Head
from seuil.persistence.schema import stored


@stored("forest")
@dataclass(frozen=True)
class Forest(Head):
    """A sum of trees, each of which adds to one output.

    The nodes are numbered: first the root of each tree, then the two children of each split, in the order of the
    splits. A row takes the second child if its input lies in the split's interval, and else the first.
    """

    width: int  # how many inputs a row has
    bias: Floats
    tree_outputs: Ints
    split_nodes: Array  # the node that each split is at. Any other node is a leaf
    split_inputs: Array
    intervals: Singles  # splits × 2; both ends are inside
    inside_shares: Singles  # of the training rows that reach each split
    leaf_values: Singles  # in the order of the nodes

    def __post_init__(self) -> None:
        trees, splits = len(self.tree_outputs), len(self.split_nodes)
        arrays = (self.split_nodes, self.split_inputs, self.inside_shares, self.intervals, self.leaf_values)
        if [array.shape for array in arrays] != [(splits,), (splits,), (splits,), (splits, 2), (trees + splits,)]:
            raise ValueError("the trees' arrays do not fit")
        if (self.bias.ndim, self.tree_outputs.ndim) != (1, 1) or self.split_nodes.dtype != self.split_inputs.dtype:
            raise ValueError("the trees' arrays are not of the right kind")
        if self.split_nodes.dtype != np.uint32 or (self.split_nodes >= trees + 2 * np.arange(splits)).any():
            raise ValueError("a split does not come before its children")
        if np.bincount(self.split_nodes).max(initial=0) > 1 or not (np.abs(self.inside_shares - 0.5) < 0.5).all():
            raise ValueError("a split does not part its rows in two")
        if (self.split_inputs >= self.width).any() or not np.isin(self.tree_outputs, range(len(self.bias))).all():
            raise ValueError("a tree names an input or an output that does not exist")

    @property
    def shape(self) -> tuple[int, int]:
        """How many inputs it reads, and how many logits it gives."""
        return self.width, len(self.bias)

    def logits(self, inputs: Singles) -> Floats:
        """Rows × outputs."""
        logits = np.empty((len(inputs), len(self.bias)))
        logits[:] = self.bias
        add_leaves(inputs, *self._layout, logits)
        return logits

    @cached_property
    def reference_logits(self) -> Floats:
        """The mean over the training rows."""
        places, _, passing = self._paths
        sums = np.bincount(self.tree_outputs[places[:, 0]], self._node_values(0) * passing[:, 1], len(self.bias))
        return np.asarray(self.bias + sums)

    def contributions(self, inputs: Singles, toward: Floats) -> Floats:
        """Exact Shapley values, as TreeSHAP defines them from the shares of the training rows."""
        found = np.zeros(inputs.shape[::-1])
        if len(self.split_nodes):
            add_shapley_values(inputs.T.copy(), toward.T.astype(np.float64, order="C"), *self._shapley_layout, found)
        return found.T

    def mean_contributions(self, inputs: Singles) -> Floats:
        """Zeros, since Shapley values are taken against the training rows already."""
        return np.zeros(self.shape)

    def _node_values(self, of_splits: float) -> Singles:
        values = np.full(len(self.leaf_values) + len(self.split_nodes), of_splits, np.float32)
        is_leaf = np.ones(len(values), np.bool_)
        is_leaf[self.split_nodes] = False
        values[is_leaf] = self.leaf_values
        return values

    @cached_property
    def _paths(self) -> tuple[Ints, Ints, Floats]:
        return trace_paths(len(self.tree_outputs), self.split_nodes, self.split_inputs, self.inside_shares)

    @cached_property
    def _shapley_layout(self) -> tuple[Any, Any, Any, Floats]:
        """The trees as `add_shapley_values` takes them."""
        (places, earlier, passing), trees = self._paths, len(self.tree_outputs)
        owners, points = places[:, 0], np.ones(trees, np.int64)
        np.maximum.at(points, owners, (places[:, 1] + 1) // 2)
        by_tree, local = np.argsort(owners, kind="stable"), np.empty(len(owners), np.int64)
        local[by_tree] = np.arange(len(owners)) - owners[by_tree].searchsorted(owners[by_tree])
        order = np.argsort(owners[self.split_nodes], kind="stable")
        starts = owners[self.split_nodes][order].searchsorted(np.arange(trees + 1))
        quadrature = np.zeros((points.max() + 1, 2, points.max()))
        for count in np.unique(points).tolist():
            where, weights = np.polynomial.legendre.leggauss(count)
            quadrature[count, :, :count] = (where + 1) / 2, weights / 2
        nodes = (local, earlier, passing[:, 0].copy(), self._node_values(1))
        splits = (order, self.split_nodes, self.split_inputs, self.intervals)
        return (self.tree_outputs, points, starts), nodes, splits, quadrature

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Array, Singles, Singles]:
        """The trees as the kernels take them. A last leaf, of value 0, fills the last group."""
        values = np.append(self._node_values(0), np.float32(0))
        trees, nodes = len(self.tree_outputs), len(values)
        links = np.zeros((nodes, 2), np.uint32)
        links[:, 1] = np.arange(nodes)
        links[self.split_nodes] = np.column_stack([self.split_inputs, trees + 2 * np.arange(len(self.split_nodes))])
        bounds = np.full((nodes, 2), np.nan, np.float32)
        bounds[self.split_nodes] = self.intervals
        padding = (0, -trees % ABREAST)
        roots = np.pad(np.arange(trees), padding, constant_values=nodes - 1)
        return roots, np.pad(self.tree_outputs, padding), links, bounds, values
