"""Everything that a person did on the labelling page, in an SQLite file. An entry is on disk once it is added."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seuil.errors import SeuilError

FORMAT = 1
_APPLICATION = 0x5345554C  # "SEUL": tells the file from other databases
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE events (number INTEGER PRIMARY KEY, token TEXT UNIQUE NOT NULL, event TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""

Event = dict[str, Any]


class Journal:
    """Only one process can have it open. It may be used from any thread, by one at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._errors():
            self._database = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
        try:
            self._prepare()
        except SeuilError:
            self.close()
            raise

    def _prepare(self) -> None:
        with self._errors():
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT"
            )
            if not self._one("SELECT count(*) FROM sqlite_schema"):
                self._database.executescript(_SCHEMA)
            if self._one("PRAGMA application_id") != _APPLICATION:
                raise SeuilError("journal_damaged", path=self.path)
            if self._one("PRAGMA user_version") > FORMAT:
                raise SeuilError("from_later_release", source=self.path)

    def close(self) -> None:
        """Let another process open it."""
        self._database.close()

    def events(self) -> dict[int, Event]:
        """By number, the earliest first."""
        with self._errors():
            rows = self._database.execute("SELECT number, event FROM events ORDER BY number").fetchall()
        return {number: json.loads(event) for number, event in rows}

    def has(self, token: str) -> bool:
        """Whether the event that a page sent under this token is there already."""
        with self._errors():
            return bool(self._one("SELECT count(*) FROM events WHERE token = ?", token))

    def add(self, token: str, event: Event) -> int:
        """Keep an event, and give its number."""
        with self._errors():
            cursor = self._database.execute(
                "INSERT INTO events (token, event) VALUES (?, ?)", (token, json.dumps(event))
            )
        assert cursor.lastrowid is not None
        return cursor.lastrowid

    def get(self, name: str, default: Any = None) -> Any:
        """A setting."""
        with self._errors():
            row = self._database.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return default if row is None else json.loads(row[0])

    def set(self, name: str, value: Any) -> None:
        """Keep a setting."""
        with self._errors():
            self._database.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def _one(self, query: str, *values: str) -> Any:
        return self._database.execute(query, values).fetchone()[0]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise SeuilError("journal_in_use", path=self.path) from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise SeuilError("journal_damaged", path=self.path) from None
            raise SeuilError("cannot_write", path=self.path, why=str(error)) from None
