"""A follower's file: its core's keyed tables, its cursor and its outbox, committed together.

The file is only ever a fold of the ledger, so one that is damaged or of an older format is thrown
away and built again.
"""

import sqlite3
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from .database import open_database, transaction

V = TypeVar("V")

STATE_FORMAT = 3
CACHED_ROWS = 20_000


@cache
def _codec(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class SqliteTable(Generic[V]):
    """Rows are cached for the length of a transaction, so that a busy one is written once."""

    def __init__(self, connection: sqlite3.Connection, name: str, kind: type[V]) -> None:
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID"
        )
        self._db, self._name = connection, name
        self._load, self._dump = (
            _codec(kind).validator.validate_json,
            _codec(kind).serializer.to_json,
        )
        self._rows: dict[str, V | None] = {}
        self._dirty: set[str] = set()

    def get(self, key: str) -> V | None:
        if key in self._rows:
            return self._rows[key]
        row = self._db.execute(f"SELECT value FROM {self._name} WHERE key = ?", (key,)).fetchone()
        return self._cache(key, row and self._load(row[0]))

    def put(self, key: str, value: V) -> None:
        self._cache(key, value)
        self._dirty.add(key)

    def delete(self, key: str) -> None:
        self._cache(key, None)
        self._dirty.add(key)

    def scan(
        self, prefix: str = "", *, start: str = "", reverse: bool = False
    ) -> Iterator[tuple[str, V]]:
        low, high, size = max(prefix, start), prefix + "\U0010ffff", 64
        query = f"SELECT key, value FROM {self._name} WHERE key >= ? AND key < ? ORDER BY key"
        query += " DESC LIMIT ?" if reverse else " LIMIT ?"
        while True:
            self.flush()
            rows: list[tuple[str, bytes]] = self._db.execute(query, (low, high, size)).fetchall()
            for key, stored in rows:
                value = self._rows[key] if key in self._rows else self._load(stored)
                if value is not None:
                    yield key, value
            if len(rows) < size:
                return
            low, high = (low, rows[-1][0]) if reverse else (rows[-1][0] + "\x01", high)
            size = min(size * 4, 1024)

    def flush(self) -> None:
        if not self._dirty:
            return
        rows = [(key, self._rows[key]) for key in sorted(self._dirty)]
        self._dirty.clear()
        self._db.executemany(
            f"INSERT OR REPLACE INTO {self._name} VALUES (?, ?)",
            [(key, self._dump(value)) for key, value in rows if value is not None],
        )
        gone = [(key,) for key, value in rows if value is None]
        self._db.executemany(f"DELETE FROM {self._name} WHERE key = ?", gone)

    def forget(self) -> None:
        self._rows.clear()
        self._dirty.clear()

    def _cache(self, key: str, value: V | None) -> V | None:
        if len(self._rows) >= CACHED_ROWS:
            self.flush()
            self.forget()
        self._rows[key] = value
        return value


class State:
    def __init__(self, path: Path, *, afresh: bool = False) -> None:
        if afresh:
            for suffix in ("-wal", "-shm", ""):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        self.connection, found = open_database(path, STATE_FORMAT)
        if 0 < found < STATE_FORMAT:
            self.connection.close()
            raise sqlite3.DatabaseError(f"it has the older format {found}")
        self.connection.execute("PRAGMA synchronous = NORMAL")
        self.connection.execute(f"PRAGMA user_version = {STATE_FORMAT}")
        self._tables: dict[str, SqliteTable[Any]] = {}

    def table(self, name: str, kind: type[V]) -> SqliteTable[V]:
        if name not in self._tables:
            self._tables[name] = SqliteTable(self.connection, name, kind)
        return self._tables[name]

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Generator[None]:
        try:
            with transaction(self.connection, keep=keep):
                yield
                for table in self._tables.values() if keep else ():
                    table.flush()
        finally:
            for table in self._tables.values():
                table.forget()
