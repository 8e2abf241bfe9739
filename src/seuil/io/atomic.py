"""Files appear whole or not at all."""

import glob
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seuil.errors import SeuilError

_NAME_CHARACTERS = 100  # of a file's name in that of its temporary, since file systems limit the length of names


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the path's place only once it is complete."""
    path = path.resolve()
    temporary = path.with_name(f".{path.name[:_NAME_CHARACTERS]}.{secrets.token_hex(4)}.tmp")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as stream:
                yield stream
            return
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    except OSError as error:
        raise SeuilError("cannot_write", path=path, why=error.strerror or str(error)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def check_destination(path: Path, inputs: Iterable[object]) -> None:
    """Refuse, before long work, a path that cannot be written or that would replace an input."""
    if path.is_dir() or not path.parent.is_dir():
        raise SeuilError("bad_destination", path=path)
    for source in inputs:
        if isinstance(source, str | Path) and path.is_file():
            with suppress(OSError):
                files = [source] if Path(source).exists() else glob.glob(str(source), recursive=True)  # noqa: PTH207
                if any(map(path.samefile, files)):
                    raise SeuilError("would_overwrite", path=path)
