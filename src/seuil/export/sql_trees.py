"""A tree as one CASE."""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from seuil.export.sql_syntax import case, double, is_null, number
from seuil.export.sql_terms import Sql
from seuil.models.tabular.forest import Forest


class TreeWriter:
    """The larger side of each split goes on in the same CASE, so that CASEs nest no deeper than log₂ of the leaves."""

    def __init__(self, forest: Forest) -> None:
        trees, splits = len(forest.tree_outputs), len(forest.split_nodes)
        self._first_child = {node: trees + 2 * split for split, node in enumerate(forest.split_nodes.tolist())}
        leaves = (node for node in range(trees + 2 * splits) if node not in self._first_child)
        self._values = dict(zip(leaves, forest.leaf_values.tolist(), strict=True))
        self._sizes = dict.fromkeys(self._values, 1)
        for node, child in reversed(self._first_child.items()):
            self._sizes[node] = self._sizes[child] + self._sizes[child + 1]
        # A cut lies between two numbers of single precision, where no engine's reading of it can change a side.
        low, high = forest.intervals.T
        with np.errstate(over="ignore", invalid="ignore"):
            below = (low.astype(np.float64) + np.nextafter(low, np.float32(-np.inf))) / 2
            above = (high.astype(np.float64) + np.nextafter(high, np.float32(np.inf))) / 2
        cuts = np.where(low == high, low, np.where(np.isinf(low), above, below)).clip(-1e38, 1e38)
        kinds = np.where(low == high, 0, np.where(np.isinf(low), 1, 2))
        tests = zip(forest.split_inputs.tolist(), kinds.tolist(), cuts.tolist(), strict=True)
        self._tests = dict(zip(self._first_child, tests, strict=True))

    def size(self, tree: int) -> int:
        """Its leaves."""
        return self._sizes[tree]

    def written(self, tree: int, inputs: Sequence[Sql]) -> Sql:
        """The value of a row's leaf, from inputs that are null where they are missing."""
        return double(self._from(tree, inputs))

    def _from(self, node: int, inputs: Sequence[Sql]) -> Sql:
        branches: list[tuple[Sql, Sql]] = []
        while node in self._first_child:
            outside, (position, kind, cut) = self._first_child[node], self._tests[node]
            sides = {"this": inputs[position], "expression": number(float(f"{cut:.10g}"))}
            if self._sizes[outside + 1] <= self._sizes[outside]:
                branches.append(((exp.EQ, exp.LT, exp.GT)[kind](**sides), self._from(outside + 1, inputs)))
                node = outside
            else:
                is_outside = exp.Or(this=(exp.NEQ, exp.GT, exp.LT)[kind](**sides), expression=is_null(inputs[position]))
                branches.append((is_outside, self._from(outside, inputs)))
                node = outside + 1
        return case(branches, number(float(f"{self._values[node]:.9g}")))
