"""DuckDB: the file is read-only, other files and the network are off, and settings are locked."""

import re
import threading
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import duckdb

from ...contracts.errors import Refused
from ...contracts.text import clip
from .database import MAX_ROWS, Database, Malformed, QueryFailed, Run, Settings, TimedOut

_LOCKED = {
    "enable_external_access": "false",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "lock_configuration": "true",
}
# Table functions are how a SELECT reaches files and the engine's own state.
_UNSAFE = """
    SELECT DISTINCT function_name FROM duckdb_functions()
    WHERE function_type = 'table' AND function_name NOT IN
        ('generate_series', 'json_each', 'json_tree', 'range', 'repeat', 'summary', 'unnest')
"""


class DuckDB(Database):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self.dialect = "duckdb"
        self.version = duckdb.__version__
        self._unsafe = {name for (name,) in self.query(_UNSAFE)}

    def columns(self, sql: str, timeout_s: float) -> list[str]:
        with self._session(sql, timeout_s) as session:
            return session.sql(sql).columns

    def run(self, sql: str, timeout_s: float, settings: Settings | None = None) -> Run:
        with self._session(sql, timeout_s) as session:
            start = perf_counter()
            rows = session.execute(sql).fetchmany(MAX_ROWS + 1)
            return Run(rows, perf_counter() - start)

    def unsafe_functions(self, sql: str, original: str) -> set[str]:
        return self._unsafe.intersection(re.findall(r'\b(\w+)"?\s*\(', sql.lower()))

    @contextmanager
    def _session(self, sql: str, timeout_s: float) -> Generator[duckdb.DuckDBPyConnection]:
        """A connection for this one query, since temporary objects and seeds belong to one."""
        session = self._connection.cursor()
        done, late = threading.Event(), threading.Event()

        def watch() -> None:
            # An interrupt that arrives before the query has started is lost, so keep sending.
            while not done.wait(0.02 if late.is_set() else timeout_s):
                late.set()
                session.interrupt()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            if [s.type for s in session.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise Malformed(
                    "semantic", "only one SELECT can be measured (a PIVOT needs its IN list)"
                )
            yield session
        except (duckdb.Error, OverflowError) as error:  # Python cannot hold every interval.
            raise (TimedOut(timeout_s) if late.is_set() else _failure(error)) from None
        finally:
            done.set()
            watcher.join()
            session.close()


def _failure(error: Exception) -> QueryFailed:
    if isinstance(error, duckdb.ParserException | duckdb.SyntaxException):
        return Malformed("syntax", str(error))
    unbound = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
    return QueryFailed("semantic" if unbound else "execution", str(error))


@contextmanager
def open_duckdb(path: Path) -> Generator[Database]:
    name = clip(str(path), 200)
    try:
        with path.open("rb") as file:
            header = file.read(12)
    except OSError as error:
        raise Refused(f"{name}: {error.strerror}; give the path of a DuckDB file") from None
    # DuckDB would open a CSV or SQLite file too, by way of an extension.
    if header[8:] != b"DUCK":
        raise Refused(f"{name} is not a DuckDB database; load its data into one first")
    try:
        connection = duckdb.connect(path.resolve(), read_only=True, config={**_LOCKED})
    except duckdb.Error as error:
        raise Refused(
            f"{name} cannot be opened ({clip(str(error), 300)}); "
            "close whatever has it open, or measure on a copy"
        ) from None
    with connection:
        yield DuckDB(connection)
