"""Counting scanner observations by their flags. The extractor and the validator each keep a count.

Observations with one key count once, merged in the ledger's order. Only timed ones count, and not
those from stacking, which time a rewrite too.
"""

from dataclasses import dataclass

from ..base import short_hash
from ..events import Event
from ..tables import Tables
from .finding import Basis, Effect
from .observation import ScannerObservation

LEAST_QUERIES = 3


@dataclass
class Seen:
    observation: ScannerObservation
    seqs: list[int]

    @property
    def speedup(self) -> float | None:
        return None if self.observation.source == "stacking" else self.observation.wall_speedup

    @property
    def effect(self) -> Effect | None:
        """By the thresholds of WIN and REGRESSION. A run with other rows shows neither."""
        if not self.speedup or self.observation.rows_match is False:
            return None
        return "faster" if self.speedup >= 1.10 else "slower" if self.speedup < 0.95 else None


@dataclass
class Count:
    """The observations for and against an effect, the clearest first."""

    supporting: list[Seen]
    contradicting: list[Seen]
    timed: int

    @property
    def holds(self) -> bool:
        return len(self.supporting) >= max(LEAST_QUERIES, len(self.contradicting) + 1)

    @property
    def size(self) -> int:
        """Changes when the support has doubled."""
        return len(self.supporting).bit_length()

    def __str__(self) -> str:
        return (
            f"{len(self.supporting)} of {self.timed} timed queries support it, "
            f"and {len(self.contradicting)} contradict it"
        )


class Scans:
    def __init__(self, tables: Tables) -> None:
        self._seen = tables.table("scans", Seen)

    def apply(self, event: Event) -> ScannerObservation | None:
        """Count an observation, and return it, unless it was erased."""
        if event.payload is None:
            return None
        new = ScannerObservation.model_validate(event.payload)
        key = f"{short_hash(new.flags)}/{short_hash(new.query_id)}"
        old = self._seen.get(key)
        merged = old.observation.merge(new) if old else new
        self._seen.put(key, Seen(merged, [*(old.seqs if old else ()), event.seq]))
        return new

    def count(self, basis: Basis) -> Count:
        timed = [seen for _, seen in self._seen.scan(f"{short_hash(basis.flags)}/") if seen.speedup]
        timed.sort(key=lambda seen: seen.speedup or 0, reverse=basis.effect == "faster")
        return Count(
            supporting=[seen for seen in timed if seen.effect == basis.effect],
            contradicting=[
                seen
                for seen in reversed(timed)
                if seen.effect not in (basis.effect, None) or seen.observation.rows_match is False
            ],
            timed=len(timed),
        )
