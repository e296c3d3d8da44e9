"""What every NATS peer writes to: a hash chain in SQLite, as durable as the ledger's."""

import hashlib
import json
import sqlite3


class Log:
    def __init__(self, expected: int) -> None:
        self._owed, self._head = expected, b""
        self._db = sqlite3.connect("log.db")
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000;"
            "CREATE TABLE log (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, hash BLOB, body BLOB)"
        )

    def commit(self, lines: list[bytes]) -> None:
        rows = []
        for line in lines:
            self._head = hashlib.sha256(self._head + line).digest()
            rows.append((json.loads(line)["id"], self._head, line))
        with self._db:
            sql = "INSERT OR IGNORE INTO log VALUES (NULL, ?, ?, ?)"
            self._owed -= self._db.executemany(sql, rows).rowcount
        if not self._owed:
            print("done", flush=True)
