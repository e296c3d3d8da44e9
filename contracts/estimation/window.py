"""The rows that stand, kept in a follower's tables and read back newest first, never whole.

A row that is retracted, is no evidence, or was measured against a timeout ceiling is not read back.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ..base import Json
from ..events import Event
from ..facts import RATED, Fact, Reading
from ..routing.messages import Routed, Routing
from ..tables import Tables, ordinal
from ..text import fold
from .estimator import FACTORS
from .rows import ROUTING, Row

WINDOW = 20_000
"""Fitting and backtests read this many of a slot's latest rows."""
_HOUR_S = 3600


@dataclass
class Kept:
    row: Row
    fact: Fact


def keep(reading: Reading | None) -> Kept | None:
    if reading is None or reading.fact.result not in RATED:
        return None
    # A retraction needs no more of the fact than this.
    whole = reading.fact
    causes = [key for key in whole.topics if "/cause/" in key]
    fact = Fact(whole.seq, whole.sender, whole.id, whole.run, "", "", "", causes)
    return Kept(Row.of(reading.outcome, fact.seq), fact)


class Shelves:
    """Rows, filed under names that hold no slash."""

    def __init__(self, tables: Tables) -> None:
        self._kept = tables.table("shelved_rows", Kept)

    def file(self, shelf: str, kept: Kept) -> None:
        self._kept.put(f"{shelf}/{ordinal(kept.row.seq)}", kept)

    def retract(self, seq: int, selector: Json) -> set[str]:
        """Take back the selected rows, or undo that. Returns the shelves that they are on."""
        shelves: set[str] = set()
        for key, kept in self._kept.scan():
            before = kept.fact.retracted_by
            after = [by for by in before if by != selector.get("undo")]
            after += [seq] if kept.fact.matches(selector) else []
            if after != before:
                self._kept.put(key, Kept(kept.row, replace(kept.fact, retracted_by=after)))
                shelves.add(key.partition("/")[0])
        return shelves

    def rows(self, shelf: str, most: int = WINDOW) -> list[Row]:
        newest = (kept for _, kept in self._kept.scan(f"{shelf}/", reverse=True))
        return [*islice((kept.row for kept in newest if not kept.fact.retracted_by), most)][::-1]


@dataclass(frozen=True)
class Mark:
    """How far a slot's rows have come."""

    arrived: int = 0
    through: int = 0
    time: float = 0
    corrected: int = 0
    """The latest retraction that touched them."""

    def outgrows(self, then: "Mark") -> bool:
        """Whether another look is worth its cost: after a twentieth more rows, or after an hour."""
        more = self.arrived - then.arrived
        return more > 0 and (more >= then.arrived // 20 or self.time - then.time >= _HOUR_S)


class Window(Shelves):
    """Each slot's rows, with the router's decisions joined to them."""

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._marks = tables.table("window_marks", Mark)
        self._routings = tables.table("window_routings", Routing)

    def apply(self, event: Event, reading: Reading | None) -> None:
        if event.kind == "route" and event.payload:
            self._routings.put(event.id, Routed.model_validate(event.payload).routing)
        elif event.kind == "retraction":
            for slot in self.retract(event.seq, event.facts or {}):
                self._marks.put(slot, replace(self.mark(slot), corrected=event.seq))
        elif kept := keep(reading):
            for slot, row in self._uses(kept.row):
                self.file(slot, Kept(row, kept.fact))
                mark = self.mark(slot)
                now = Mark(mark.arrived + 1, event.seq, event.ts.timestamp(), mark.corrected)
                self._marks.put(slot, now)

    def _uses(self, row: Row) -> Iterable[tuple[str, Row]]:
        routing = self.routing(row)
        row = row._replace(model=routing.model) if routing and not row.model else row
        for metric in ("p_success", "entropy", "impact"):
            if row.actual(metric) is not None:
                yield metric, row
        if routing and routing.novelty is not None:
            # A replay of the rules must see the novelty that they saw.
            row = row._replace(facts={"novelty": routing.novelty} | row.facts)
        if row.model and row.cost is not None:
            yield ROUTING, row

    def mark(self, slot: str) -> Mark:
        return self._marks.get(slot) or Mark()

    def routing(self, row: Row) -> Routing | None:
        """The decision that a row followed."""
        return self._routings.get(row.route_id) if row.route_id else None


def witnesses(names: Iterable[str], rows: Sequence[Row]) -> list[int]:
    """For each name of a level or a feature, the first outcome that spells it.

    A message that repeats the name quotes that outcome, and so is erased with it.
    """
    wanted, seqs = set(map(fold, names)), list[int]()
    for row in rows:
        if not wanted:
            break
        if spelled := wanted & {*map(row.level, FACTORS), fold(row.model), *row.facts}:
            wanted -= spelled
            seqs.append(row.seq)
    return seqs
