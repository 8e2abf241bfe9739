"""Extracted text on disk, under a hash of what it came from. Whatever fails here only costs the time to read again."""

import gzip
import hashlib
import json
import os
import tempfile
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from seuil.io import limits
from seuil.io.user_cache import KEPT_SECONDS, cache_folder
from seuil.version import __version__

_SUFFIX = ".seuil-text"
_DAY_SECONDS = 86_400
_LIBRARIES = (
    *("chardet", "firecrawl-anydoc", "office-oxide", "olefile", "pillow", "pypdfium2", "python-docx"),
    *("rapidocr", "webencodings"),
)


@dataclass(frozen=True)
class TextCache:
    """A folder of entries that only their owner can read. Without a folder, it keeps nothing."""

    folder: Path | None

    @classmethod
    def of_user(cls) -> Self:
        """The cache under `SEUIL_CACHE`, or else in the system's place for a user's caches."""
        return cls(cache_folder("documents"))

    def is_there(self) -> bool:
        """Whether the folder has been made."""
        return self.folder is not None and os.path.isdir(self.folder)  # noqa: PTH112  (it never raises)

    def get(self, key: str) -> Any:
        """What was put under a key; None if nothing was, or if the entry is damaged."""
        if self.folder is None:
            return None
        path = self._path(self.folder, key)
        try:
            stored_key, value = json.loads(gzip.decompress(path.read_bytes()))  # gzip checks a CRC
        except (OSError, EOFError, zlib.error, ValueError, TypeError):
            return None
        with suppress(OSError):
            os.utime(path)
        return value if stored_key == key else None

    def put(self, key: str, value: Any) -> None:
        """Keep plain data. The entry appears whole or not at all, so that runs may share the folder."""
        if self.folder is None:
            return
        content = gzip.compress(json.dumps([key, value]).encode(), compresslevel=1)
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(_SUFFIX, dir=self.folder)  # for its owner alone
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(content)
                Path(name).replace(self._path(self.folder, key))
            finally:
                Path(name).unlink(missing_ok=True)

    def prune(self) -> None:
        """Remove the entries that have long gone unused. It looks at most once a day."""
        if self.folder is None:
            return
        mark, now = self.folder / "pruned", time.time()
        with suppress(OSError):
            if mark.exists() and now - mark.stat().st_mtime < _DAY_SECONDS:
                return
            mark.touch(mode=0o600)
            for entry in self.folder.glob(f"*{_SUFFIX}"):
                with suppress(OSError):  # another run may be pruning too
                    if now - entry.stat().st_mtime > KEPT_SECONDS:
                        entry.unlink()

    @staticmethod
    def _path(folder: Path, key: str) -> Path:
        return folder / (hashlib.sha256(f"{_readers_digest()} {key}".encode()).hexdigest() + _SUFFIX)


@cache
def _readers_digest() -> str:
    """A hash of all that decides a text beside the document: the readers' code, their limits and their libraries."""
    from importlib.metadata import PackageNotFoundError, version

    digest = hashlib.sha256(__version__.encode())
    for source in (*sorted(Path(__file__).parent.glob("*.py")), Path(limits.__file__)):
        digest.update(source.read_bytes())
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            digest.update(version(library).encode())
    return digest.hexdigest()
