"""Decision trees as arrays. No tree library is needed to use them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.trees import ABREAST, add_leaves, path_contributions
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
    values: Singles  # of each node: what a leaf adds, or the mean of that over the training rows that reach a split

    def __post_init__(self) -> None:
        trees, splits = len(self.tree_outputs), len(self.split_nodes)
        shapes = [array.shape for array in (self.split_nodes, self.split_inputs, self.intervals, self.values)]
        if shapes != [(splits,), (splits,), (splits, 2), (trees + 2 * splits,)]:
            raise ValueError("the trees' arrays do not fit")
        if (self.bias.ndim, self.tree_outputs.ndim) != (1, 1) or self.split_nodes.dtype != self.split_inputs.dtype:
            raise ValueError("the trees' arrays are not of the right kind")
        if self.split_nodes.dtype != np.uint32 or (self.split_nodes >= trees + 2 * np.arange(splits)).any():
            raise ValueError("a split does not come before its children")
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

    def contributions(self, inputs: Singles, toward: Floats) -> Floats:
        """Along a row's path, each split's input gets the change in the mean value. Together they are exact."""
        return path_contributions(inputs, *self._layout, np.ascontiguousarray(toward, np.float64))

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Array, Singles, Singles]:
        """The trees as the kernels take them. A last leaf, of value 0, fills the last group."""
        trees, nodes = len(self.tree_outputs), len(self.values) + 1
        links = np.zeros((nodes, 2), np.uint32)
        links[:, 1] = np.arange(nodes)
        links[self.split_nodes] = np.column_stack([self.split_inputs, trees + 2 * np.arange(len(self.split_nodes))])
        bounds = np.full((nodes, 2), np.nan, np.float32)
        bounds[self.split_nodes] = self.intervals
        padding = (0, -trees % ABREAST)
        roots = np.pad(np.arange(trees), padding, constant_values=nodes - 1)
        return roots, np.pad(self.tree_outputs, padding), links, bounds, np.append(self.values, np.float32(0))
