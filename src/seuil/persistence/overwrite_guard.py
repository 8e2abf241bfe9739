"""Keeps a piece of work from replacing a file that it reads.

Readers note each input, and writers check each output. Files are told apart by device and inode, so it does not matter
whether a name, a folder, a glob, a cell or a link led to one. Outside `guarding`, nothing is noted or refused.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG

from seuil.errors import SeuilError

_FileId = tuple[int, int]


@dataclass(frozen=True)
class _Files:
    inputs: set[_FileId]
    outputs: dict[_FileId, Path]  # those that exist already, and so could be lost


_current: ContextVar[_Files | None] = ContextVar("files", default=None)


@contextmanager
def guarding(outputs: Iterable[Path | None] = ()) -> Iterator[None]:
    """A piece of work that will write these files. Inside another, it also has that one's inputs and outputs."""
    outer = _current.get() or _Files(set(), {})
    token = _current.set(_Files(set(outer.inputs), dict(outer.outputs)))
    try:
        for path in filter(None, outputs):
            reserve_output(path)
        yield
    finally:
        _current.reset(token)


def note_input(path: Path) -> None:
    """Note a file that the work reads. It is an error if the work is to replace it."""
    files = _current.get()
    if files is not None and (file := _file_id(path)):
        if file in files.outputs:
            raise SeuilError("would_overwrite", path=files.outputs[file])
        files.inputs.add(file)


def check_output(path: Path) -> None:
    """Refuse to write over an input."""
    files = _current.get()
    if files is not None and _file_id(path) in files.inputs:
        raise SeuilError("would_overwrite", path=path)


def reserve_output(path: Path) -> None:
    """Announce an output, so that the work stops as soon as it comes to read that file."""
    check_output(path)
    files = _current.get()
    if files is not None and (file := _file_id(path)):
        files.outputs[file] = path


def _file_id(path: Path) -> _FileId | None:
    """What a regular file has in common with its links. None for a pipe, a device, a folder, or nothing."""
    try:
        about = path.stat()
    except (OSError, ValueError):
        return None
    return (about.st_dev, about.st_ino) if S_ISREG(about.st_mode) else None
