"""Trying challengers against one original: first their rows, then their speed.

A fault of the original is `Refused`. A fault of the challenger is `QueryFailed`.
"""

from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cached_property

from ...contracts.errors import Refused
from .compare import difference
from .database import MAX_ROWS, Database, QueryFailed, Row, Settings, TimedOut
from .statement import read_statement
from .timing import Race, race

MAX_TIMEOUT_S = 86_400


@contextmanager
def blaming_the_original() -> Generator[None]:
    try:
        yield
    except QueryFailed as error:
        first_line = str(error).partition("\n")[0]
        raise Refused(f"the original cannot be measured: {first_line}") from None


class Trial:
    def __init__(self, db: Database, sql: str, timeout_s: float) -> None:
        if not 0 < timeout_s <= MAX_TIMEOUT_S:
            raise Refused(f"timeout: give seconds above 0, up to {MAX_TIMEOUT_S}, not {timeout_s}")
        self.db, self.timeout_s = db, timeout_s
        with blaming_the_original():
            self.original = read_statement(db, sql, timeout_s)

    @cached_property
    def expected(self) -> list[Row] | None:
        """The original's rows, or None where it times out."""
        with blaming_the_original(), suppress(TimedOut):
            rows = self.db.run(self.original.sql, self.timeout_s).rows
            if len(rows) > MAX_ROWS:
                raise Refused(
                    f"the original returns over {MAX_ROWS:,} rows, too many to compare; "
                    "filter or aggregate them"
                )
            return rows
        return None

    def difference(self, expected: list[Row], rows: list[Row]) -> str | None:
        return difference(self.db, self.original, expected, rows, self.timeout_s)

    def race(self, sql: str, settings: Settings) -> Race:
        def original() -> float:
            with blaming_the_original():
                return self._seconds(self.original.sql, {})

        return race(original, lambda: self._seconds(sql, settings), self.timeout_s)

    def _seconds(self, sql: str, settings: Settings) -> float:
        try:
            return self.db.run(sql, self.timeout_s, settings).seconds
        except TimedOut:  # It finished once, so this is one slow run among others.
            return self.timeout_s
