"""A fact: as much of one outcome as counting needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .base import Json, short_hash
from .causes import root_cause
from .events import Event
from .messages import Retraction
from .outcome import Outcome
from .predicates import Scalar
from .sql_outcome import SqlOutcome, read_outcome
from .tables import ordinal
from .topics import TopicKind, name_key, topic

RATED = ("success", "failure", "neutral")
MOST_FEATURES, LONGEST_FEATURE, LARGEST_FEATURE = 100, 80, 1e15


@dataclass
class Traits:
    """What a condition can test of a task: its features, or the query that will give them."""

    features: dict[str, Scalar] | None = None
    sql: str = ""
    dialect: str = ""


@dataclass
class Fact:
    seq: int
    sender: str
    id: str
    run: str | None
    intent: str
    order: str
    """Sorts by time and then by id, so that recency does not depend on arrival."""
    result: str
    """One of RATED. Against a timeout ceiling, `rescued` or `ceiling`, which enter no rate."""
    topics: list[str]
    gain: float | None = None
    retracted_by: list[int] = field(default_factory=list[int])
    traits: str | None = None
    """A hash of its traits, if it has those and a structure."""

    def matches(self, selector: Json) -> bool:
        """Whether the header of a retraction selects this outcome."""
        match selector:
            case {"id": str(outcome_id)}:
                return self.id == outcome_id
            case {"run": str(run)}:
                return self.run == run
            case {"publisher": str(publisher)}:
                return self.sender == publisher
            case {"causes": list()}:
                causes = (key.rpartition("/")[2] for key in self.topics if "/cause/" in key)
                return any(cause in selector["causes"] for cause in causes)
            case _:
                return False


@dataclass
class Reading:
    """An outcome event, read."""

    fact: Fact
    outcome: Outcome
    names: dict[str, str]
    """How this outcome spells each of its topics."""
    traits: Traits | None = None


def read_fact(event: Event) -> Reading | None:
    """None for an outcome that was erased, or that is no evidence."""
    if event.payload is None:
        return None
    record = read_outcome(event.payload)
    gain, result = None, record.status
    if isinstance(record, SqlOutcome):
        if not record.is_evidence:
            return None
        if not record.measured:
            rescued = result == "success" and record.outcome.speedup_type == "vs_timeout_ceiling"
            result = "rescued" if rescued else "ceiling"
        elif result == "success":
            gain = record.outcome.speedup
        outcome = record.general()
    else:
        outcome = record
    names = {topic(outcome.scope, kind, name): name for kind, name in _names(outcome)}
    # Without a time of its own, an outcome is as recent as its place in the ledger.
    when = (outcome.ts or event.ts).isoformat(timespec="microseconds")
    order = f"{when} {event.id if outcome.ts else ''} {ordinal(event.seq)}"
    run = outcome.run_id and _run_key(outcome.run_id)
    fact = Fact(
        event.seq, event.sender, event.id, run, outcome.intent_id, order, result, list(names), gain
    )
    traits = _traits(record) if result in RATED and outcome.structure else None
    fact.traits = traits and short_hash(traits.features, traits.sql, traits.dialect)
    return Reading(fact, outcome, names, traits)


def _traits(record: Outcome | SqlOutcome) -> Traits | None:
    if isinstance(record, SqlOutcome):
        sql = record.base.original_sql
        return Traits(sql=sql, dialect=record.base.dialect) if sql else None
    if record.features is None:
        return None
    usable = sorted(pair for pair in record.features.items() if _testable(*pair))
    return Traits(dict(usable[:MOST_FEATURES]))


def _testable(name: str, value: object) -> bool:
    if not 0 < len(name) <= LONGEST_FEATURE or name != name.strip():
        return False
    if isinstance(value, str):
        return len(value) <= LONGEST_FEATURE
    return isinstance(value, int | float) and abs(value) <= LARGEST_FEATURE


def selector(order: Retraction) -> Json:
    """A retraction as its header has it: with any free text hashed."""
    if order.cause:
        return {"causes": sorted({name_key(root_cause(order.cause)), name_key(order.cause)})}
    if order.run:
        return {"run": _run_key(order.run)}
    return order.model_dump(include={"id", "publisher", "undo"}, exclude_none=True)


def _run_key(run_id: str) -> str:
    return name_key(run_id.encode().hex())  # unlike a name, an id keeps its letter case


def _names(outcome: Outcome) -> Iterator[tuple[TopicKind, str]]:
    yield "scope", ""
    if structure := outcome.structure:
        yield "structure", structure
    if cause := outcome.cause:
        yield "cause", cause
    for tactic in outcome.tactics or ():
        yield "tactic", tactic.name
    for module in outcome.modules or ():
        yield "module", module.module_path
    for kb_id in filter(str.strip, outcome.used or ()):
        yield "advice", kb_id
