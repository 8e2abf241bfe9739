"""The few operations in which a model is written once, and from which both ONNX and SQL are made.

A block is a rows × width matrix of doubles or of flags. A block of width 1 goes with any other, as in NumPy. No block
has a missing value: beside each input stands a flag, and where that is set the input's value must not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from seuil.arrays import Array, Floats
from seuil.models.tabular.forest import Forest

Operand: TypeAlias = "Block | float | Array | Sequence[float]"

CONSTANT = "constant"
LOWEST_EXPONENT = -690.0  # PostgreSQL refuses a power that rounds to 0


@dataclass(frozen=True, eq=False)
class Block:
    """An operation on other blocks. Each back end has a method for each `operation`, which takes its `settings`."""

    operation: str
    width: int
    operands: tuple["Block", ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    __array_ufunc__ = None  # so that an array on the left of an operator leaves the work to the block

    def __add__(self, other: Operand) -> "Block":
        return _each("add", self, other)

    def __radd__(self, other: Operand) -> "Block":
        return _each("add", other, self)

    def __sub__(self, other: Operand) -> "Block":
        return _each("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Block":
        return _each("subtract", other, self)

    def __mul__(self, other: Operand) -> "Block":
        return _each("multiply", self, other)

    def __rmul__(self, other: Operand) -> "Block":
        return _each("multiply", other, self)

    def __truediv__(self, other: Operand) -> "Block":
        return _each("divide", self, other)

    def __rtruediv__(self, other: Operand) -> "Block":
        return _each("divide", other, self)

    def __lt__(self, other: Operand) -> "Block":
        return _each("less", self, other)

    def __le__(self, other: Operand) -> "Block":
        return _each("at_most", self, other)

    def __gt__(self, other: Operand) -> "Block":
        return _each("less", other, self)

    def __ge__(self, other: Operand) -> "Block":
        return _each("at_most", other, self)

    def __and__(self, other: "Block") -> "Block":
        return _each("and", self, other)

    def __or__(self, other: "Block") -> "Block":
        return _each("or", self, other)

    def __invert__(self) -> "Block":
        return _each("not", self)

    def __getitem__(self, positions: int | Sequence[int] | Array) -> "Block":
        wanted = np.atleast_1d(positions).astype(np.int64)
        if np.array_equal(wanted, np.arange(self.width)):
            return self
        return Block("take", len(wanted), (self,), {"positions": wanted})

    def __matmul__(self, weights: Array) -> "Block":
        return Block("product", weights.shape[1], (self,), {"weights": weights.astype(np.float64)})

    def equals(self, other: Operand) -> "Block":
        """Flags, where the two are equal."""
        return _each("equal", self, other)

    def each(self, function: str) -> "Block":
        """`floor`, `log`, `tanh`, `abs`, or `single`, which rounds to single precision."""
        return _each(function, self)

    def exp(self) -> "Block":
        """The exponential of values up to 690."""
        return _each("exp", self.at_least(LOWEST_EXPONENT))

    def at_least(self, other: Operand) -> "Block":
        """The greater of the two."""
        return _each("greater_of", self, other)

    def at_most(self, other: Operand) -> "Block":
        """The lesser of the two."""
        return _each("lesser_of", self, other)

    def where(self, if_so: Operand, if_not: Operand) -> "Block":
        """By these flags, one value or the other."""
        return _each("choose", self, if_so, if_not)

    def across(self, function: str) -> "Block":
        """Of each row: its `sum`, its `largest`, the first position of that (`argmax`), or whether `any` is set."""
        return self if self.width == 1 and function != "argmax" else Block(function, 1, (self,))

    def repeated(self, times: int) -> "Block":
        """Each column so many times in a row."""
        return self[np.arange(self.width).repeat(times)]

    def named(self, names: Sequence[str]) -> "Block":
        """The same values, under names that a reader of SQL will see."""
        return Block("named", self.width, (self,), {"names": list(names)})

    def look_up(self, tables: Sequence[Array]) -> "Block":
        """For each column of codes, that row of its own table. The tables have one width, and stand side by side."""
        own = [np.asarray(table, np.float64).reshape(len(table), -1) for table in tables]
        return Block("look_up", self.width * own[0].shape[1], (self,), {"tables": own})

    def rank(self, knots: Sequence[Array]) -> "Block":
        """For each column, how many of its own rising knots are at or under the value."""
        return Block("rank", self.width, (self,), {"knots": [np.asarray(own, np.float64) for own in knots]})

    def interpolate(self, knots: Sequence[Floats], tables: Sequence[Floats]) -> "Block":
        """For each column, a row between those that its table has for its knots. Beyond the ends, it is theirs."""
        own = [table.reshape(len(table), -1) for table in tables]
        return Block("interpolate", self.width * own[0].shape[1], (self,), {"knots": list(knots), "tables": own})

    def down(self, forest: Forest, missing: "Block") -> "Block":
        """The sum of the leaves that each row reaches, for each output. Values must be of single precision."""
        return Block("forest", forest.shape[1], (self, missing), {"forest": forest})


def as_block(value: Operand) -> Block:
    """A block, or constants as one. Infinite ones become the largest that every runtime can read."""
    if isinstance(value, Block):
        return value
    values = np.atleast_1d(np.asarray(value, np.float64)).ravel().clip(-1e308, 1e308)
    return Block(CONSTANT, len(values), (), {"values": values})


def join(blocks: Sequence[Block]) -> Block:
    """Blocks side by side."""
    return blocks[0] if len(blocks) == 1 else Block("join", sum(own.width for own in blocks), tuple(blocks))


def _each(operation: str, *operands: Operand) -> Block:
    blocks = tuple(map(as_block, operands))
    widths = {own.width for own in blocks}
    assert len(widths - {1}) <= 1, "the blocks' widths differ"
    return Block(operation, max(widths), blocks)
