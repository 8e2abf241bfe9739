"""Files appear whole or not at all. Pipes and devices, which cannot be replaced, are written to directly."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seuil.errors import SeuilError, write_error
from seuil.persistence.overwrite_guard import check_output, reserve_output

_NAME_CHARACTERS = 100  # of a file's name in that of its temporary, since file systems limit the length of names
_MAX_LINKS = 40
_STANDARD_OUTPUT = 1


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the path's place only once it is complete."""
    check_output(path)
    descriptor = None
    try:
        descriptor = _descriptor(path)
        if descriptor is not None:  # opened anew, it would lose what `>>` keeps, and a socket would refuse
            with os.fdopen(descriptor, "wb", closefd=False) as file:
                yield file
        elif path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
        else:
            with _temporary_for(path) as file:
                yield file
    except OSError as error:
        if error.errno == errno.EPIPE and descriptor == _STANDARD_OUTPUT:
            raise  # as from `print`: a reader such as `head` has had enough
        raise write_error(path, error) from None


def reserve_destination(path: Path) -> None:
    """Refuse, before long work, a path that cannot be written. The work is stopped if it reads that file."""
    try:
        if path.is_dir() or not path.parent.is_dir():
            raise SeuilError("bad_destination", path=path)
    except OSError as error:
        raise write_error(path, error) from None
    reserve_output(path)


def is_standard_output(path: Path) -> bool:
    """Whether a path is a name for standard output, such as `/dev/stdout`."""
    return _descriptor(path) == _STANDARD_OUTPUT


@contextmanager
def _temporary_for(path: Path) -> Iterator[BinaryIO]:
    """A hidden file beside the one that a path leads to. It ends by taking that one's place, or by being removed."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:_NAME_CHARACTERS]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_output(path)  # rows may have been read while others were written
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _descriptor(path: Path) -> int | None:
    """The open file of this process that a path names, as `/dev/stdout` and `/dev/fd/63` do."""
    descriptors = os.path.realpath("/dev/fd")
    with suppress(OSError):  # the end of a chain of links
        for _ in range(_MAX_LINKS):
            if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors and path.exists():
                return int(path.name)
            path = path.parent / path.readlink()
    return None
