"""Scanner findings: a model words them, the ledger counts them, and a human decides."""

import json
from importlib.util import find_spec

import pytest
from mock_model import MockModel, refuse
from sql_steps import replay

# Importing litellm here, without the client's settings for it, would fetch a price list.
pytestmark = pytest.mark.skipif(not find_spec("litellm"), reason="needs the llm extra")

WORDS = {
    "claim": "JIT slows short queries.",
    "mechanism": "Compiling takes longer than running.",
    "boundaries": ["Under a second."],
    "confidence": "medium",
    "confidence_rationale": "Several queries agree.",
    "implication": "Try jit=off.",
    "evidence_count": 99,
}


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")


def scan(system, field="wall_speedup", **values):
    rows = [
        {"query_id": query, "flags": {"jit": "off"}, "source": "scan", field: value}
        | {"category": "jit", "combo_name": "jit", "summary": "Timed."}
        for query, value in values.items()
    ]
    system.json("sql", "import", system.file(*rows))


def waiting(system):
    return [entry for case in system.json("approvals") for entry in case["candidates"]]


def counts(entry):
    finding = entry["payload"]["artifact"]
    return finding["evidence_count"], finding["contradicting_count"]


def test_a_finding_is_worded_once_and_its_counts_follow_the_ledger(stopped):
    with MockModel(json.dumps(WORDS)) as mock:
        system = stopped.start(model="openai/small", model_url=mock.url)
        scan(system, q1=1.5, q2=2.0, q3=1.0, q4=0.5)
        assert mock.requests == []
        scan(system, q5=1.2)
        (entry,) = waiting(system)
        assert counts(entry) == (3, 1) and entry["created_by"] == "extractor"
        assert entry["payload"]["artifact"]["metadata"]["extraction_model"] == "openai/small"
        assert "model-written; recounted: 3 of 5" in system.text("approvals")
        scan(system, q6=3.0)
        (entry,) = waiting(system)
        assert counts(entry) == (4, 1)
        events = len(system.events())
        replay(system)
        scan(system, q6=3.0)
        assert len(system.events()) == events
        system.text("approve", entry["case"])
        scan(system, q7=0.5)
        assert waiting(system) == [] and counts(system.entries("scanner_finding")[0]) == (4, 1)
        assert len(mock.requests) == 1
    scan(system, q1=0.5, q2=0.5)
    assert system.entries("scanner_finding") == []


def test_changed_plans_make_a_finding_too_and_a_rejected_one_is_not_drafted_again(stopped):
    with MockModel(json.dumps(WORDS)) as mock:
        system = stopped.start(model="openai/small", model_url=mock.url)
        scan(system, "plan_changed", q1=True, q2=True, q3=True, q4=False)
        (entry,) = waiting(system)
        assert counts(entry) == (3, 1)
        system.text("reject", entry["case"])
        scan(system, "plan_changed", q5=True, q6=True, q7=True)
        assert waiting(system) == [] and len(mock.requests) == 1


@pytest.mark.parametrize("answer", [refuse(500), 'Sure! {"claim": " "}'])
def test_a_model_that_fails_stalls_nothing_and_is_asked_again_only_on_more_evidence(
    stopped, answer
):
    with MockModel(answer, json.dumps(WORDS)) as mock:
        system = stopped.start(model="openai/small", model_url=mock.url)
        scan(system, q1=1.5, q2=2.0, q3=1.2)
        system.restart()
        scan(system, q4=1.0)
        assert waiting(system) == [] and len(mock.requests) == 1
        scan(system, q5=1.3)
        assert [counts(entry) for entry in waiting(system)] == [(4, 0)]


def test_counts_that_the_ledger_contradicts_are_refuted(system):
    scan(system, q1=1.5, q2=2.0, q3=1.2, q4=0.5)
    assert system.entries("scanner_finding", "all") == []
    finding = WORDS | {"id": "SF-001", "category": "jit", "evidence_summary": "Faster."}
    finding |= {"basis": {"flags": {"jit": "off"}, "effect": "faster"}}

    def imported(support, against, queries):
        given = {"evidence_count": support, "contradicting_count": against}
        path = system.file(finding | given | {"supporting_queries": queries})
        return system.run("sql", "import", path)

    assert "in the ledger 3 of 4" in imported(9, 1, ["q1"]).out
    assert imported(3, 0, ["q1"]).code == 1
    assert "no observation of q4" in imported(3, 1, ["q4"]).out
    assert imported(3, 1, ["q1"]).code == 0 and len(waiting(system)) == 1
