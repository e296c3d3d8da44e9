"""Counting outcomes by topic, a step at a time.

The extractor and the validator each keep a tally of their own. Counting an outcome, or taking it
back, touches a few rows however many came before. The counts depend only on which outcomes stand,
not on the order in which they arrived.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from statistics import median

from .counts import UNIT, Counts
from .events import Event
from .facts import RATED, Fact, Reading, read_fact
from .tables import Tables, ordinal
from .topics import kind_of, within

CITED = 20
RECENT_TRIALS = 30
LOOK_BACK = 300
"""Citations, recent trials and the median gain come from this many of the latest outcomes."""


@dataclass
class Use:
    seq: int
    intent: str
    result: str
    gain: float | None


@dataclass
class Latest:
    """What the latest outcomes of a topic show."""

    trials: list[float]
    cited: dict[str, list[Use]]
    """By result: one outcome for each of the latest intents."""
    gain: float | None


@dataclass
class Total:
    scope: str = ""
    name: str = ""
    named_by: int = 0
    """The outcome whose spelling `name` is."""
    counts: Counts = field(default_factory=Counts)
    through: int = 0
    corrected: int = 0
    """The latest retraction that changed these counts."""
    latest: Latest | None = None


class Tally:
    def __init__(self, tables: Tables) -> None:
        self._facts = tables.table("facts", Fact)
        self._trials = tables.table("trials", dict[str, int])
        self._totals = tables.table("totals", Total)
        self._uses = tables.table("uses", Use)
        self._links = tables.table("links", int)
        self._changed = tables.table("changed", bool)

    def apply(self, event: Event) -> Reading | None:
        """Count an outcome, and return how it was read; or apply a retraction."""
        if event.kind == "retraction":
            self.retract(event.seq, event.facts or {})
        if event.kind != "outcome" or not (reading := read_fact(event)):
            return None
        for key, name in reading.names.items():
            if self._totals.get(key) is None:
                self._totals.put(key, Total(reading.outcome.scope, name, event.seq))
        self._facts.put(ordinal(event.seq), reading.fact)
        self._count(reading.fact, +1, event.seq)
        return reading

    def retract(self, seq: int, selector: dict[str, object]) -> tuple[int, int]:
        """Take back the selected outcomes, or undo that.

        Returns how many were selected, and how many of those changed standing.
        """
        matched = changed = 0
        for key, fact in self._facts.scan():
            stood = not fact.retracted_by
            if fact.matches(selector):
                fact.retracted_by.append(seq)
            elif selector.get("undo") in fact.retracted_by:
                fact.retracted_by = [by for by in fact.retracted_by if by != selector["undo"]]
            else:
                continue
            self._facts.put(key, fact)
            matched += 1
            if stood == bool(fact.retracted_by):
                self._count(fact, -1 if stood else +1, seq)
                changed += 1
        return matched, changed

    def _count(self, fact: Fact, sign: int, seq: int) -> None:
        for key in fact.topics:
            kind = kind_of(key)
            result = "failure" if kind == "cause" else fact.result
            trial_key = f"{_intent_key(fact.intent)}{key}"
            before = self._trials.get(trial_key) or {}
            after = {**before, result: before.get(result, 0) + sign}
            self._trials.put(trial_key, after)
            for total_key in (key, within(key, "structured")) if kind == "structure" else (key,):
                total = self.total(total_key)
                _recount(total.counts, before, after)
                _vouch(total.counts, result, fact.sender, sign)
                total.through, total.latest = seq, None
                total.corrected = total.corrected if seq == fact.seq else seq
                self._totals.put(total_key, total)
            self._changed.put(key, True)
            if kind in ("scope", "advice"):
                continue
            if sign > 0:
                use = Use(fact.seq, fact.intent, result, fact.gain)
                self._uses.put(f"{key}/{result}/{fact.order}", use)
            else:
                self._uses.delete(f"{key}/{result}/{fact.order}")
            if kind == "cause":
                self._link(key, fact, sign)

    def _link(self, cause: str, fact: Fact, sign: int) -> None:
        for other in fact.topics:
            if kind_of(other) in ("structure", "module"):
                for key in (f"{cause}>{other}", f"{other}>{cause}"):
                    self._links.put(key, (self._links.get(key) or 0) + sign)

    def take_changed(self) -> Iterator[str]:
        """The topics whose counts have changed since the last call."""
        for key, _ in self._changed.scan():
            self._changed.delete(key)
            yield key

    def total(self, key: str) -> Total:
        return self._totals.get(key) or Total()

    def totals(self, prefix: str = "", start: str = "") -> Iterator[tuple[str, Total]]:
        return self._totals.scan(prefix, start=start)

    def yardstick(self, key: str) -> Total:
        """The total that a topic is measured against: its scope's trials of any structure."""
        structured = self.total(within(key, "structured"))
        return structured if structured.counts.trials else self.total(within(key, "scope"))

    def counts(self, key: str) -> Counts:
        return replace(self.total(key).counts, recent=self.latest(key).trials)

    def latest(self, key: str) -> Latest:
        total = self.total(key)
        if total.latest is None:
            total.latest = self._look_back(key)
            if total.through:
                self._totals.put(key, total)
        return total.latest

    def _look_back(self, key: str) -> Latest:
        uses = {
            result: [
                (row.removeprefix(f"{key}/{result}/"), use)
                for row, use in islice(self._uses.scan(f"{key}/{result}/", reverse=True), LOOK_BACK)
            ]
            for result in RATED
        }
        trials: dict[str, Counter[str]] = {}
        newest_first = heapq.merge(*uses.values(), key=lambda row: row[0], reverse=True)
        for _, use in islice(newest_first, LOOK_BACK):
            if use.intent not in trials and len(trials) == RECENT_TRIALS:
                break
            trials.setdefault(use.intent, Counter())[use.result] += 1
        gains = [use.gain for _, use in uses["success"] if use.gain is not None]
        return Latest(
            trials=[trial["success"] / trial.total() for trial in trials.values()],
            cited={result: _one_per_intent(uses[result]) for result in ("success", "failure")},
            gain=median(gains) if gains else None,
        )

    def seen_with(self, key: str, kind: str) -> list[str]:
        """The topics of one kind that shared an outcome with this one, commonest first."""
        links = self._links.scan(f"{key}>{key.partition('/')[0]}/{kind}/")
        ranked = sorted((-count, link) for link, count in islice(links, 2000) if count)
        return [link.partition(">")[2] for _, link in ranked]

    def fact(self, seq: int) -> Fact | None:
        return self._facts.get(ordinal(seq))

    def topics_of(self, intent: str) -> list[str]:
        """Every topic on which an intent has had an outcome, also one since retracted."""
        prefix = _intent_key(intent)
        return [key.removeprefix(prefix) for key, _ in self._trials.scan(prefix)]


def _intent_key(intent: str) -> str:
    return f"{len(intent)}:{intent}"  # the length keeps one intent from being another's prefix


def _one_per_intent(uses: list[tuple[str, Use]]) -> list[Use]:
    latest: dict[str, Use] = {}
    for _, use in uses:
        latest.setdefault(use.intent, use)
    return list(latest.values())[:CITED]


def _recount(counts: Counts, before: dict[str, int], after: dict[str, int]) -> None:
    """Replace one trial's part in the counts."""
    for trial, sign in ((before, -1), (after, +1)):
        wins, losses = trial.get("success", 0), trial.get("failure", 0)
        if attempts := wins + losses + trial.get("neutral", 0):
            counts.trials += sign
            counts.worth += sign * (UNIT * wins // attempts)
            counts.successes += sign * (wins > 0)
            counts.failures += sign * (losses > 0)


def _vouch(counts: Counts, result: str, sender: str, sign: int) -> None:
    counts.outcomes[result] = counts.rows(result) + sign
    senders = counts.vouchers.setdefault(result, {})
    senders[sender] = senders.get(sender, 0) + sign
    if not senders[sender]:
        del senders[sender]
