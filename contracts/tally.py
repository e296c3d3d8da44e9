"""Counting outcomes by topic, a step at a time.

The extractor and the validator each keep a tally of their own. Counting an outcome, or taking it
back, touches a few rows however many came before. The counts depend only on which outcomes stand,
not on the order in which they arrived.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from statistics import median

from .access import CURATOR
from .base import Json, short_hash
from .counts import UNIT, Counts
from .entries import content_of
from .events import Event
from .facts import RATED, Fact, Reading, Traits, read_fact
from .predicates import Scalar
from .tables import Tables, ordinal
from .topics import kind_of, widened, within

CITED = 20
RECENT_TRIALS = 30
LOOK_BACK = 300
"""Citations, recent trials and the median gain come from this many of the latest outcomes."""
SAMPLED_TRIALS, SAMPLED_ATTEMPTS, SAMPLED_ROWS = 1000, 50, 5000
"""Conditions are judged on at most so many trials, attempts in each, and attempts in all."""


@dataclass
class Use:
    seq: int
    intent: str
    result: str
    gain: float | None


@dataclass
class Sighting(Use):
    """An attempt with a structure, on a task whose traits are known."""

    structure: str
    traits: str
    sender: str
    order: str
    held_out: bool


@dataclass
class Narrowing:
    """A condition, as a proposal had it. A header cannot hold its text."""

    kb_type: str
    condition: str
    topics: list[str]
    curated: bool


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
    def __init__(self, tables: Tables, also: Callable[[Fact, int], None] | None = None) -> None:
        """`also` hears of each fact that is counted (+1) or taken back (-1)."""
        self._also = also
        self._facts = tables.table("facts", Fact)
        self._trials = tables.table("trials", dict[str, int])
        self._totals = tables.table("totals", Total)
        self._uses = tables.table("uses", Use)
        self._links = tables.table("links", int)
        self._changed = tables.table("changed", bool)
        self._traits = tables.table("traits", Traits)
        self._sightings = tables.table("sightings", Sighting)
        self.narrowings = tables.table("narrowings", Narrowing)
        """By the content of the entry."""

    def apply(self, event: Event) -> Reading | None:
        """Count an outcome, and return how it was read; or apply a retraction."""
        if event.kind == "retraction":
            self.retract(event.seq, event.facts or {})
        elif event.kind == "proposal":
            self._note_condition(event)
        if event.kind != "outcome" or not (reading := read_fact(event)):
            return None
        if (traits := reading.fact.traits) and reading.traits and not self._traits.get(traits):
            self._traits.put(traits, reading.traits)
        for key, name in reading.names.items():
            if self._totals.get(key) is None:
                self._totals.put(key, Total(reading.outcome.scope, name, event.seq))
        self._facts.put(ordinal(event.seq), reading.fact)
        self._count(reading.fact, +1, event.seq)
        return reading

    def _note_condition(self, proposal: Event) -> None:
        facts, entry = proposal.facts or {}, proposal.payload or {"payload": {}}
        content = content_of(facts["kb_type"], entry["payload"], entry.get("annotations", {}))
        applicability: Json = content.get("applicability", {})
        if applicability.get("condition"):
            earlier = self.narrowings.get(facts["content"])
            curated = proposal.sender == CURATOR or bool(earlier and earlier.curated)
            noted = Narrowing(
                facts["kb_type"], applicability["condition"], facts["topics"], curated
            )
            self.narrowings.put(facts["content"], noted)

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
        if self._also:
            self._also(fact, sign)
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
            elif kind == "structure" and fact.traits:
                self._sight(key, fact, fact.traits, sign)

    def _sight(self, key: str, fact: Fact, traits: str, sign: int) -> None:
        # Rows lie in the order of hashes, so the first few are a fair sample however they came.
        intent, attempt = short_hash(fact.intent, length=16), short_hash(fact.sender, fact.id)
        use = fact.seq, fact.intent, fact.result, fact.gain
        sighting = Sighting(*use, key, traits, fact.sender, fact.order, intent[-1] in "01234567")
        for prefix in (key, within(key, "structured")):
            row = f"{prefix}{intent}{key[-16:]}/{attempt}"
            if sign > 0:
                self._sightings.put(row, sighting)
            else:
                self._sightings.delete(row)

    def sightings(self, key: str) -> tuple[list[list[Sighting]], bool]:
        """A fixed sample of a structure's trials, or a scope's, and whether it is all of them."""
        trials: list[list[Sighting]] = []
        start, rows, whole = "", 0, True
        while True:
            found = self._sightings.scan(key, start=start)
            for trial, group in groupby(found, key=lambda row: row[0].rpartition("/")[0]):
                if len(trials) == SAMPLED_TRIALS or rows >= SAMPLED_ROWS:
                    return trials, False
                attempts = [sighting for _, sighting in islice(group, SAMPLED_ATTEMPTS + 1)]
                trials.append(attempts[:SAMPLED_ATTEMPTS])
                rows += len(attempts)
                if len(attempts) > SAMPLED_ATTEMPTS:
                    start, whole = f"{trial}/~", False
                    break
            else:
                return trials, whole

    def features(
        self, key: str, of_query: Callable[[Traits], dict[str, Scalar] | None]
    ) -> dict[str, Scalar] | None:
        """The features with this hash. A query is exchanged for its features at the first call."""
        traits = self._traits.get(key) or Traits({})
        if traits.sql:
            self._traits.put(key, traits := Traits(of_query(traits)))
        return traits.features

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
        """A narrowed topic has no total of its own, and gives that of its whole structure."""
        return self._totals.get(widened(key)) or Total()

    def totals(self, prefix: str = "", start: str = "") -> Iterator[tuple[str, Total]]:
        return self._totals.scan(prefix, start=start)

    def yardstick(self, key: str) -> Total:
        """The total that a topic is measured against: its scope's trials of any structure."""
        structured = self.total(within(key, "structured"))
        return structured if structured.counts.trials else self.total(within(key, "scope"))

    def counts(self, key: str) -> Counts:
        return replace(self.total(key).counts, recent=self.latest(key).trials)

    def latest(self, key: str) -> Latest:
        key = widened(key)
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


def counted(trials: list[list[Sighting]]) -> Counts:
    counts = Counts()
    for trial in trials:
        results: dict[str, int] = {}
        for attempt in trial:
            results[attempt.result] = results.get(attempt.result, 0) + 1
            _vouch(counts, attempt.result, attempt.sender, +1)
        _recount(counts, {}, results)
    return counts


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
