"""The order in which to write a graph of operations."""

from collections.abc import Iterator, Sequence
from typing import Protocol, Self, TypeVar


class _HasOperands(Protocol):
    @property
    def operands(self) -> Sequence[Self]: ...


Node = TypeVar("Node", bound=_HasOperands)


def in_order(outputs: Sequence[Node]) -> Iterator[Node]:
    """Every node that some outputs need, each once and after its operands."""
    done: set[Node] = set()
    waiting = [(node, False) for node in reversed(outputs)]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            yield node
        elif node not in done:
            done.add(node)
            waiting += [(node, True), *((own, False) for own in reversed(node.operands))]
