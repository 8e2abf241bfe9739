"""Long work reports here; the command line listens and draws the bars."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from seuil.messages import Message

Advance = Callable[[], None]  # marks one step of a stage done


class Listener(Protocol):
    """Shows progress. It is called from any thread."""

    def stage(self, title: Message, steps: int | None) -> AbstractContextManager[Callable[[], None]]:
        """Show a stage while it lasts; the callable marks one step done."""

    def notice(self, message: Message) -> None:
        """Show one line."""


_SHARE_STEPS = 200
_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send progress to a listener inside the block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@contextmanager
def stage(title: Message, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """A stage of work; call what it yields after each step."""
    if not _listeners:
        yield lambda: None
        return
    with _listeners[-1].stage(title, steps) as advance:
        yield advance


@contextmanager
def stage_by_share(title: Message) -> Iterator[Callable[[float], None]]:
    """A stage of work; give what it yields the share that is done, from one thread at a time. It never goes back."""
    with stage(title, _SHARE_STEPS) as advance:
        done = 0

        def reach(share: float) -> None:
            nonlocal done
            while done < int(share * _SHARE_STEPS):
                done += 1
                advance()

        yield reach
        reach(1.0)


def notice(message: Message) -> None:
    """Tell the listener, if there is one."""
    if _listeners:
        _listeners[-1].notice(message)
