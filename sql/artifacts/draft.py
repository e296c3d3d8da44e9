"""A draft of an analysis session: the figures of a batch, and blanks for the analyst's words.

Rows that are no evidence count in the total alone. A ratio to a timeout ceiling is always marked,
and enters no count or record of measured speedups.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import date

from ...contracts.base import Json
from ...contracts.errors import Refused
from ...contracts.sql_artifacts.profile import EngineProfile
from ...contracts.sql_artifacts.session import SHORT, AnalysisSession, Finding
from ...contracts.sql_artifacts.words import write_speedup
from ...contracts.sql_outcome import SqlOutcome, query_intent
from ...contracts.text import clip, fold
from .entry import Artifact
from .layouts import render
from .slots import Blank

_DRAFTED_FINDINGS = 3
_ROWS_A_SIDE = 6
_GUIDE = """
<!-- Replace every TODO. Add or delete findings freely; each needs an action.
Below its type, an action takes these fields, each written as **Label**: value.
  update_gap       Entry (the gap's id), then Profile text, or any field of new_gap
  new_gap          Entry, Priority, What, Why, Hunt; optional lists: Won, Lost, Rules
  new_strength     Entry, Summary, Note
  promote_example  Query, Worker, Speedup, What, Why, When, When not (with a query and its
                   regression); optional: Example ID, Entry (the gap shown), Original SQL
  no_action        nothing
-->
"""
_FINDING_BLANKS = {
    "category": "scan_method, join_optimization, aggregation, subquery, config_tuning, "
    "index_usage, parallelism or materialization",
    "mechanism": "what the optimizer does inside that explains this",
    "confidence": "high, medium or low",
    "confidence_rationale": "why you are that sure",
}
_BOUNDARY_BLANKS = {
    "applies_when": "a condition",
    "does_not_apply_when": "a condition",
    "diagnostic_signals": "what EXPLAIN shows",
}


def speedup_of(row: SqlOutcome) -> float:
    return row.outcome.speedup or 0.0


def transform_of(row: SqlOutcome) -> str:
    named = row.transforms and (row.transforms.primary or next(iter(row.transforms.all or ()), ""))
    return fold(named or "") or "unknown"


def worker_of(row: SqlOutcome) -> str:
    return f"W{row.opt.worker_id}" if row.opt and row.opt.worker_id is not None else "none"


def _shown(row: SqlOutcome) -> str:
    """A row's speedup, or its status where it has none that counts."""
    if row.status == "failure" and row.outcome.status != "REGRESSION":
        return "ERROR" if row.outcome.status == "ERROR" else "FAIL"
    speedup = row.outcome.speedup
    return write_speedup(speedup, row.outcome.speedup_type) if speedup else row.outcome.status


def cite(row: SqlOutcome | None) -> str:
    if row is None:
        return "none"
    return f"{_shown(row)} ({row.base.query_id}, {worker_of(row)}, {transform_of(row)})"


def _next_number(ids: Iterable[str]) -> int:
    return 1 + max((int(n) for name in ids for n in re.findall(r"\d+$", name)), default=0)


def draft_session(
    outcomes: Sequence[SqlOutcome],
    *,
    source: str,
    today: date,
    analyst: str | None = None,
    benchmark: str | None = None,
    known: Iterable[Artifact] = (),
) -> tuple[str, str]:
    """A new session's id and Markdown. What is `known` gives the next ids and the version."""
    dialects = {row.base.dialect for row in outcomes}
    if len(dialects) != 1:
        raise Refused("a session reviews the outcomes of one dialect; give a batch of just one")
    (dialect,) = dialects
    own = [a for a in known if isinstance(a, EngineProfile | AnalysisSession | Finding)]
    own = [a for a in own if a.dialect == dialect]
    profile = next((a for a in own if isinstance(a, EngineProfile)), None)
    sessions = [a for a in own if isinstance(a, AnalysisSession)]
    earlier = [a for a in own if isinstance(a, Finding)] + [f for s in sessions for f in s.findings]
    taken = [s.id for s in sessions] + ((profile and profile.analysis_sessions) or [])
    session_id = f"AS-{SHORT[dialect]}-{_next_number(taken):03}"
    evidence = [row for row in outcomes if row.is_evidence]
    findings = [
        {"id": f"F-{SHORT[dialect]}-{number:03}", **_draft_finding(rows)}
        for number, rows in enumerate(_notable(evidence), _next_number(f.id for f in earlier))
    ]
    before, stamp = (profile and profile.profile_version) or "none", f"{today:%Y.%m.%d}"
    benchmarks = {row.base.benchmark for row in outcomes}
    benchmark = benchmark or (benchmarks.pop() if len(benchmarks) == 1 else None)
    kinds = Blank("update_gap, new_gap, new_strength, promote_example or no_action")
    counts = "gaps_updated gaps_proposed strengths_added examples_promoted rules_changed"
    data = {
        "id": session_id,
        "date": today.isoformat(),
        "analyst": analyst or Blank("your name"),
        "dialect": dialect,
        "benchmark": benchmark or Blank("tpcds or dsb"),
        "source": source,
        "entries_reviewed": len(outcomes),
        "batch": {"total": len(outcomes), **_batch(evidence)},
        "findings": findings,
        "actions": [{"finding": finding["id"], "type": kinds} for finding in findings],
        "summary": {
            "findings": len(findings),
            **dict.fromkeys(counts.split(), Blank("how many")),
            "version_before": before,
            "version_after": f"{stamp}-v{_next_number([before] if stamp in before else [])}",
            "takeaway": Blank("one or two sentences"),
        },
    }
    title, _, rest = render(AnalysisSession, data).partition("\n")
    return session_id, f"{title}\n{_GUIDE}{rest}"


def _batch(rows: list[SqlOutcome]) -> Json:
    wins = [row for row in rows if row.status == "success" and row.measured]
    slower = [row for row in rows if row.outcome.status == "REGRESSION" and row.measured]
    return {
        "wins": sum(speedup_of(row) >= 2 for row in wins),
        "critical_hits": sum(speedup_of(row) >= 5 for row in wins),
        "regressions": len(slower),
        "errors": sum(_shown(row) == "ERROR" for row in rows),
        "fails": sum(_shown(row) == "FAIL" for row in rows),
        "timeout_rescues": sum(row.status == "success" and not row.measured for row in rows),
        "top_speedup": cite(max(wins, key=speedup_of, default=None)),
        "worst_regression": cite(min(filter(speedup_of, slower), key=speedup_of, default=None)),
    }


def _notable(rows: list[SqlOutcome]) -> list[list[SqlOutcome]]:
    """The rows of the transforms that won or regressed on the most queries."""
    if not rows:
        raise Refused("no outcome in the batch is evidence; give rewrites that change their query")
    groups: dict[str, list[SqlOutcome]] = {}
    for row in rows:
        groups.setdefault(transform_of(row), []).append(row)

    def moved(name: str) -> int:
        decided = (row for row in groups[name] if row.outcome.status in ("WIN", "REGRESSION"))
        return len({query_intent(row.base.query_id) for row in decided})

    first, *others = sorted(groups, key=lambda name: (name == "unknown", -moved(name), name))
    return [groups[name] for name in [first, *filter(moved, others)][:_DRAFTED_FINDINGS]]


def _draft_finding(rows: list[SqlOutcome]) -> Json:
    """The rows on each side of the claim that the measured ones lean to, the clearest first."""
    won = [row for row in rows if row.status == "success"]
    won.sort(key=lambda row: (not row.measured, -speedup_of(row)))
    lost = [row for row in rows if row.status != "success"]
    lost.sort(key=lambda row: (row.outcome.status != "REGRESSION", speedup_of(row) or 1))
    wins = sum(row.measured for row in won)
    slower = sum(row.outcome.status == "REGRESSION" and row.measured for row in lost)
    helps = bool(won) and wins >= slower
    table = [
        {
            "query": row.base.query_id,
            "worker": worker_of(row),
            "speedup": _shown(row),
            "transform": transform_of(row),
            "verdict": "Supports" if (row.status == "success") == helps else "Contradicts",
            "notes": clip(row.general().cause or row.outcome.status, 80),
        }
        for row in won[:_ROWS_A_SIDE] + lost[:_ROWS_A_SIDE]
    ]
    claim = (
        f"one falsifiable sentence on why {transform_of(rows[0])} "
        f"{'pays' if helps else 'does not pay'}. Of {len(rows)} attempts, {wins} won and "
        f"{slower} regressed; the table shows {len(table)}"
    )
    blanks = {name: Blank(hint) for name, hint in _FINDING_BLANKS.items()}
    lists = {name: [Blank(hint)] for name, hint in _BOUNDARY_BLANKS.items()}
    return {"claim": Blank(claim), "evidence": table, **blanks, **lists}
