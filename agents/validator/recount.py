"""Recounting an entry from the validator's own tally. No number in a proposal is used."""

from collections.abc import Iterator

from ...contracts.entries import Evidence
from ...contracts.gates import GATES
from ...contracts.gates.statistics import interval, strength
from ...contracts.messages import Verdict
from ...contracts.policy import Policy
from ...contracts.tally import CITED, Tally
from ...contracts.topics import kind_of


def recount(
    tally: Tally, policy: Policy, kb_type: str, topics: list[str], verdict: Verdict
) -> None:
    """Fill in a verdict. An entry must pass in every scope that it names, and shows its weakest."""
    gate = GATES[kb_type, kind_of(topics[0])]
    lacks = {
        key: gate.lacks(tally.counts(key), tally.yardstick(key).counts, policy) for key in topics
    }
    key = min(topics, key=lambda key: (not lacks[key], tally.total(key).counts.trials))
    total, scope, latest = tally.total(key), tally.yardstick(key).counts, tally.latest(key)
    counts, cited = total.counts, latest.cited[gate.support]
    totals = [tally.total(each) for each in topics]
    where = f"in {total.scope or 'one of its scopes'}: " if len(topics) > 1 else ""
    low, high = interval(counts.rate, counts.trials)
    verdict.result = "short" if lacks[key] else "pass"
    verdict.reasons = [where + lack for lack in lacks[key]]
    verdict.topics = topics
    verdict.through = max(
        verdict.through, *(t.through for t in (*totals, *map(tally.yardstick, topics)))
    )
    verdict.quotes += [use.seq for use in cited]
    verdict.causes = tally.seen_with(key, "cause")[:CITED] if kb_type == "pattern" else []
    verdict.evidence = Evidence(
        ledger_refs=[use.intent for use in cited],
        ledger_seqs=[use.seq for use in cited],
        success_count=counts.successes,
        failure_count=counts.failures,
        trials=counts.trials,
        rate=round(counts.rate, 4),
        interval=(round(low, 4), round(high, 4)),
        # Coarse, so that each new outcome does not renew the verdict of every entry in its scope.
        scope_rate=round(scope.rate, 2),
        median_gain=latest.gain and round(latest.gain, 2),
        rescued_timeouts=counts.rows("rescued") or None,
        publishers=counts.publishers(gate.support),
        strength=strength(counts, scope, gate.support),
    )
    verdict.basis = f"{verdict.evidence.strength} {max(t.corrected for t in totals)}"
    if total.scope:
        verdict.annotations = {"applicability": {"intent_types": [total.scope]}}
        verdict.quotes += [] if cited else [total.named_by]


def passing(tally: Tally, policy: Policy) -> Iterator[tuple[str, str]]:
    """Every entry type and topic that passes its gate, proposed or not."""
    for key, total in tally.totals():
        for (kb_type, kind), gate in GATES.items():
            if kind == kind_of(key):
                scope = tally.yardstick(key).counts
                # The totals alone settle most, and cost less to read than the latest trials.
                if not (
                    gate.lacks(total.counts, scope, policy)
                    or gate.lacks(tally.counts(key), scope, policy)
                ):
                    yield kb_type, key
