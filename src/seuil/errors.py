"""What seuil raises and warns with, and how it points to the place of a mistake."""

import difflib
import errno
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from seuil.messages import Message, say


class SeuilError(ValueError):
    """A mistake in the user's data or options."""

    def __init__(self, code: str, /, **values: Any) -> None:
        super().__init__(code)
        self.message = Message(code, values)

    def __str__(self) -> str:
        return self.message.text()


class SeuilWarning(UserWarning):
    """Something that the user should know, from a call whose result has no `warnings` to hold it."""


class WarningLog(list[Message]):
    """The warnings of one piece of work, in order. Whoever starts the work makes one, and hands it to each step."""

    def add(self, code: str, /, **values: Any) -> None:
        """Note a warning, unless the same one is there already."""
        message = say(code, **values)
        if message not in self:
            self.append(message)


def warn(messages: Iterable[Message]) -> None:
    """Issue messages as Python warnings, attributed to the caller's caller."""
    for message in messages:
        warnings.warn(SeuilWarning(message), stacklevel=3)


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an extra: say how to install it if it is missing."""
    try:
        yield
    except ImportError as error:
        raise SeuilError("missing_extra", extra=extra, module=error.name, command=_install_command(extra)) from None


def _install_command(extra: str) -> str:
    """It names the extra's own packages, and so works from any folder, whatever seuil was installed from."""
    from importlib.metadata import requires

    marked = (line.partition(";") for line in requires("seuil") or ())
    return " ".join(["pip install", *(f'"{package}"' for package, _, marker in marked if extra in marker)])


def write_error(path: object, error: OSError) -> SeuilError:
    """The error for a file, a folder or a stream that could not be written."""
    why = error.strerror or str(error)
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return SeuilError("cannot_write", path=path, why=say("disk_full", why=why) if is_full else why)


def suggest(name: object, known: Iterable[object]) -> Message:
    """The known name that a wrong one resembles, or else all of them."""
    names = {str(other).casefold(): str(other) for other in known}
    near = difflib.get_close_matches(str(name).casefold(), names, n=1)
    return say("did_you_mean", name=names[near[0]]) if near else say("choices_are", names=list(names.values()))


def check_choice(option: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is none of an option's choices."""
    if value not in (choices := list(choices)):
        raise SeuilError("bad_choice", option=option, value=value, hint=suggest(value, choices))


@dataclass(frozen=True)
class Place:
    """Where values came from: an argument, or columns of a table."""

    source: str
    columns: tuple[str, ...] = ()
    locate: Callable[[int], Message] | None = None

    def whole(self, column: int | None = None) -> Message:
        """The argument or the column, in words."""
        if not self.columns:
            return say("place", source=self.source)
        if column is None and len(self.columns) > 1:
            return say("place_columns", source=self.source, columns=self.columns)
        return say("place_column", source=self.source, column=self.columns[column or 0])

    def at(self, index: int, column: int | None = None) -> Message:
        """One row of it, in words."""
        row = self.locate(int(index)) if self.locate else say("row_of_array", row=int(index) + 1, index=int(index))
        return say("place_row", whole=self.whole(column), row=row)

    def named(self, *columns: str) -> Self:
        """The same table's other columns."""
        return replace(self, columns=columns)
