"""Expressions of SQL, one for each column of a block, and their layout as a chain of `SELECT`s.

An expression that is used twice, or that has a name, becomes a column of one step, which later steps refer to.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from seuil.export.ordering import in_order

Sql = Any  # a node of SQLGlot, whose base class differs between its releases
_NAME_BYTES = 55  # PostgreSQL cuts a name at 63, and a number may follow


@dataclass(eq=False)
class Term:
    """`write` makes its SQL from that of its operands."""

    write: Callable[..., Sql]
    operands: tuple["Term", ...] = ()
    size: int = 1  # about how many comparisons and products it holds
    repeats: bool = False  # whether it mentions an operand several times
    is_short: bool = False  # whether it is written out wherever it is used
    name: str | None = None
    value: float | None = None  # if it is a constant


@dataclass(frozen=True)
class Step:
    """The columns that a `SELECT` works out, and those that it only hands on."""

    made: list[Term]
    passed: list[Term]


class Layout:
    """The steps that give some outputs."""

    def __init__(self, outputs: Sequence[Term]) -> None:
        terms = list(in_order(outputs))
        uses = Counter(outputs)
        for term in terms:
            uses.update(term.operands * (2 if term.repeats else 1))
        self.size = sum(term.size for term in terms)
        kept = [term for term in terms if not term.is_short and (uses[term] > 1 or term.name or not term.operands)]
        self._names = _distinct_names(kept)
        depths: dict[Term, int] = {}  # the last step whose columns a term needs; for a kept one, its own step
        for term in terms:
            depths[term] = max((depths[own] for own in term.operands), default=0) + (term in self._names)
        count = max(depths.values())
        needed_until = dict.fromkeys(outputs, count + 1)
        for term in reversed(terms):
            used_in = depths[term] if term in self._names else needed_until[term]
            for own in term.operands:
                needed_until[own] = max(used_in, needed_until.get(own, 0))
        self.steps = [
            Step(
                [term for term in kept if depths[term] == k],
                [term for term in kept if depths[term] < k < needed_until[term]],
            )
            for k in range(1, count + 1)
        ]

    @property
    def width(self) -> int:
        """The columns of its widest step."""
        return max(len(step.made) + len(step.passed) for step in self.steps)

    def columns(self, step: Step) -> list[Sql]:
        """What a step selects."""
        made = [exp.Alias(this=self._defined(term), alias=quoted(self._names[term])) for term in step.made]
        return made + list(map(self.written, step.passed))

    def written(self, term: Term) -> Sql:
        """A term as a later step mentions it."""
        return exp.Column(this=quoted(self._names[term])) if term in self._names else self._defined(term)

    def _defined(self, term: Term) -> Sql:
        return term.write(*map(self.written, term.operands))


def quoted(name: str) -> Sql:
    """A name that may hold anything."""
    return exp.Identifier(this=name, quoted=True)


def _distinct_names(terms: Sequence[Term]) -> dict[Term, str]:
    """Names that stay distinct in an engine that cuts them, or that ignores their case."""
    names, taken = {}, Counter[str]()
    for term in sorted(terms, key=lambda term: not term.operands):  # "score" is the model's, before any input's
        name = base = (term.name or "v").encode()[:_NAME_BYTES].decode(errors="ignore")
        while name.casefold() in taken or name == "v":
            taken[base.casefold()] += 1
            name = f"{base}{taken[base.casefold()]}"
        taken[name.casefold()] += 0
        names[term] = name
    return names
