"""What measuring needs from an engine.

Every statement runs alone, read-only and under a timeout, and leaves no state for the next one.
A statement that the engine will not run raises `QueryFailed`; the caller decides whose fault it is.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ...contracts.errors import Refused

Row = tuple[Any, ...]
Settings = Mapping[str, str]
Category = Literal["syntax", "semantic", "timeout", "execution"]

TIMEOUT_S = 60.0
MAX_ROWS = 1_000_000


class QueryFailed(Refused):
    """A query did not run to its end, or gave the wrong answer."""

    def __init__(self, category: Category, message: str) -> None:
        super().__init__(message)
        self.category: Category = category


class Malformed(QueryFailed):
    """The text is not one read-only query with the right columns, so it was never run."""


class TimedOut(QueryFailed):
    def __init__(self, timeout_s: float) -> None:
        super().__init__("timeout", f"timed out after {timeout_s:g} s")


@dataclass(frozen=True)
class Run:
    rows: list[Row]
    seconds: float


class Database(ABC):
    """An open database. Use it from one thread at a time."""

    dialect: Literal["duckdb", "postgresql"]
    version: str

    @abstractmethod
    def columns(self, sql: str, timeout_s: float) -> list[str]:
        """The names of a query's columns, found without running it."""

    @abstractmethod
    def run(self, sql: str, timeout_s: float, settings: Settings | None = None) -> Run:
        """Run and time a query. Fetching stops soon after `MAX_ROWS` rows."""

    @abstractmethod
    def unsafe_functions(self, sql: str, original: str) -> set[str]:
        """The functions named in a text that may do more than compute a value.

        A function that the database's owner wrote is trusted where the original names it too.
        """

    def query(self, sql: str) -> list[Row]:
        """The rows of a catalog query."""
        return self.run(sql, TIMEOUT_S).rows
