"""Texts' vectors under a hash of the text: the latest in memory, and more on disk. A failure here only costs time."""

import hashlib
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from seuil.arrays import Singles
from seuil.io.user_cache import KEPT_SECONDS, cache_folder

_IN_MEMORY = 60_000
_ON_DISK = 250_000  # for each encoder
_WORTH_THE_DISK = 2_000  # characters to encode; fewer take less time than to open a file
_ASKED_AT_ONCE = 900
_SUFFIX = ".seuil-vectors"


class VectorCache:
    """The vectors of one encoder, whose `name` stands for all that decides them beside the text."""

    def __init__(self, name: str) -> None:
        self._file_name = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest() + _SUFFIX
        # When the recent ones are half of what memory may hold, they become the earlier ones. No lock is needed.
        self._recent: dict[bytes, bytes] = {}
        self._earlier: dict[bytes, bytes] = {}

    def vectors(self, texts: Sequence[str], encode: Callable[[list[str]], Singles]) -> Singles:
        """A vector for each of some texts. `encode` gets each text that has none yet, once."""
        keys = [hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest() for text in texts]
        found = {key: known for key in keys if (known := self._recent.get(key) or self._earlier.get(key))}
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        uses_disk = sum(map(len, missing.values())) >= _WORTH_THE_DISK
        if uses_disk:
            found |= self._read(list(missing))
        if new := [key for key in missing if key not in found]:
            encoded = dict(zip(new, map(np.ndarray.tobytes, encode([missing[key] for key in new])), strict=True))
            found |= encoded
            if uses_disk:
                self._write(encoded)
        for key in list(missing)[-_IN_MEMORY:]:
            if 2 * len(self._recent) >= _IN_MEMORY:
                self._earlier, self._recent = self._recent, {}
            self._recent[key] = found[key]
        return np.frombuffer(b"".join(map(found.__getitem__, keys)), np.float32).reshape(len(texts), -1)

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if (folder := cache_folder("vectors")) is not None:
            with suppress(OSError, sqlite3.Error), _opened(folder / self._file_name) as database:
                for start in range(0, len(keys), _ASKED_AT_ONCE):
                    asked = keys[start : start + _ASKED_AT_ONCE]
                    query = f"SELECT key, vector, crc FROM vectors WHERE key IN ({','.join('?' * len(asked))})"
                    rows = database.execute(query, asked)
                    found |= {key: own for key, own, crc in rows if isinstance(own, bytes) and _crc(key, own) == crc}
        return found

    def _write(self, vectors: dict[bytes, bytes]) -> None:
        """Add some, drop the oldest beyond the limit, and remove the files of encoders that have long gone unused."""
        if (folder := cache_folder("vectors")) is None:
            return
        rows = ((key, own, _crc(key, own)) for key, own in list(vectors.items())[-_ON_DISK:])
        with suppress(OSError, sqlite3.Error), _opened(folder / self._file_name) as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_ON_DISK])
            for path in folder.glob(f"*{_SUFFIX}"):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on a file that only its owner can read. A damaged file is removed, to start anew."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, crc INTEGER)")
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            path.unlink(missing_ok=True)
        raise


def _crc(key: bytes, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(key))
