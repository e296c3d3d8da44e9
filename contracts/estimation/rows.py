"""The compact row that estimators and routing are judged on, and the split of its intents.

A row keeps what was known before an attempt apart from its result. It is a tuple of JSON values,
so `Row(*json.loads(json.dumps(row)))` is the same row.

Whoever fits may read only the first part of `split`, and the validator scores only the second.
The split is a function of the ledger, so no proposal has a say in what it is tested on.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from ..base import short_hash
from ..outcome import Attempt, Outcome, Status
from ..text import clip, fold

Metric = Literal["p_success", "entropy", "impact"]
Facts = dict[str, bool | float | str]
Task = tuple[str, str]

ROUTING = "routing"
"""Beside the metrics, the fourth thing that rows are evidence for."""
MAX_FEATURES = 32
MAX_RETRIES = 50
LARGEST = 1e15  # so that sums of squares stay finite
_AFTERWARDS = re.compile(
    r"(features?[._])?(actual_.*|status|outcome|result|label|success|succeeded|failure|failed"
    r"|passed|resolved|error|speedup|cost|duration(_s)?)"
)
_IDENTITIES = re.compile(r"(features?[._])?(id|intent|(intent|task|query|run|route)_id|goal)")


class Row(NamedTuple):
    intent: str
    scope: str
    structure: str
    model: str
    agent: str
    facts: Facts
    predicted: dict[str, float]
    estimator: str  # the one that made `predicted`, where the planner says so
    route_id: str | None
    time: float | None  # the attempt's own, in seconds since 1970
    seq: int = 0
    status: Status | None = None
    cost: float | None = None
    impact: float | None = None
    entropy: float | None = None
    duration_s: float | None = None

    @classmethod
    def planned(cls, attempt: Attempt) -> "Row":
        """The row of an attempt that has no result yet."""
        said = attempt.predicted.dump() if attempt.predicted else {}
        predicted = {
            metric: figure
            for metric in ("p_success", "entropy", "impact")
            if (figure := _number(said.get(metric))) is not None
        }
        return cls(
            intent=attempt.intent_id or "",
            scope=_label(attempt.scope),
            structure=_label(attempt.structure or ""),
            model=attempt.model or "",
            agent=_label(attempt.agent_id or ""),
            facts=_facts(attempt)
            | {f"predicted_{name}": v for name, v in predicted.items() if name != "p_success"},
            predicted=predicted,
            estimator=clip(str(said.get("estimator") or ""), 120),
            route_id=attempt.route_id,
            time=attempt.ts.timestamp() if attempt.ts else None,
        )

    @classmethod
    def of(cls, outcome: Outcome, seq: int) -> "Row":
        return cls.planned(outcome)._replace(
            seq=seq,
            status=outcome.status,
            cost=_number(outcome.cost),
            impact=_number(outcome.impact),
            entropy=_number(outcome.entropy),
            duration_s=_number(outcome.duration_s),
        )

    @property
    def task(self) -> Task:
        return self.scope, self.intent

    def actual(self, metric: Metric) -> float | None:
        """What happened, or None if it was not reported. Neutral is no success."""
        if metric == "p_success":
            return None if self.status is None else float(self.status == "success")
        return self.entropy if metric == "entropy" else self.impact

    def level(self, factor: str) -> str:
        """This row's scope, structure, model or agent, as an estimator names it."""
        return _label(self.model) if factor == "model" else getattr(self, factor)


@lru_cache(maxsize=4096)
def barred(name: str) -> str | None:
    """Why nothing may be predicted or routed by a feature of this name."""
    if _AFTERWARDS.fullmatch(fold(name)):
        return "is known only after an attempt"
    return "identifies an intent" if _IDENTITIES.fullmatch(fold(name)) else None


@lru_cache(maxsize=4096)
def _label(text: str) -> str:
    text = fold(text)
    return text if len(text) <= 64 else f"{text[:55]}…{short_hash(text, length=8)}"


def _number(value: object) -> float | None:
    if value is None or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if abs(number) <= LARGEST else None


def _facts(attempt: Attempt) -> Facts:
    facts: Facts = {}
    for name, value in sorted((attempt.features or {}).items()):
        if len(facts) == MAX_FEATURES or len(name) > 64 or barred(name):
            continue
        if (number := _number(value)) is not None:
            facts[_label(name)] = value if isinstance(value, bool) else number
        elif isinstance(value, str) and len(value) <= 64:
            facts[_label(name)] = fold(value)
    return facts


def in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.time or 0, row.seq))


def by_task(rows: Iterable[Row]) -> dict[Task, list[Row]]:
    """Each intent's attempts in order."""
    tasks: dict[Task, list[Row]] = defaultdict(list)
    for row in in_order(rows):
        tasks[row.task].append(row)
    return dict(tasks)


def bucket(intent: str, buckets: int, purpose: str) -> int:
    return int(short_hash(purpose, intent, length=8), 16) % buckets


def split(rows: Sequence[Row], proposed_at: int | None = None) -> tuple[list[Row], list[Row]]:
    """The rows that may be fitted on, and the rows reserved for the validator.

    Reserved are half of all intents, by a hash of their name; the latest tenth of those that
    have times; and every intent that first reached the ledger after `proposed_at`.
    """
    known = [row for row in rows if proposed_at is None or row.seq <= proposed_at]
    began: dict[str, float] = {}
    for row in known:
        if row.time is not None:
            began[row.intent] = min(row.time, began.get(row.intent, row.time))
    times = sorted(began.values())
    cutoff = times[len(times) * 9 // 10] if times else 0
    free = {
        intent
        for intent in {row.intent for row in known}
        if bucket(intent, 2, "reserve") and began.get(intent, cutoff) <= cutoff
    }
    return [r for r in rows if r.intent in free], [r for r in rows if r.intent not in free]
