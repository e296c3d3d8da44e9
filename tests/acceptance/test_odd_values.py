"""Valid records with the oddest values. No part may fail on them, and later records must flow."""

import logging
from random import Random

from harness import outcomes, proposal

TEXTS = [
    *("", " ", "\n", "'", '"', "\\", "%", "*", ">", "a.b", "a/b", "=", " → ", "<*>", "{0}", "core"),
    *("İ" * 500, "ß", "\U0010ffff", "\u2028", "\x01", "子查询", "NOT IN (", "[red]x", "seq:2", "0"),
]
NUMBERS = [0, -0.0, 5e-324, 1e308, 2**70, 0.5]
ANYTHING = [*TEXTS, *NUMBERS, -1e308, True, None, [], {}, [[1]], {"a": {"b": None}}]


def odd_outcome(lot, n):
    def text():
        return lot.choice(TEXTS[: lot.choice([3, len(TEXTS)])])

    status = lot.choice(["success", "failure", "neutral"])
    if n % 5 == 0:
        sql = lot.choice([text(), "SELECT 1", "SELECT * FROM a, b WHERE x OR y"])
        return {
            "base": {"query_id": n % 40, "dialect": "duckdb", "original_sql": sql},
            "opt": {"optimized_sql": text()},
            "outcome": {"status": lot.choice(["WIN", "FAIL"]), "speedup": lot.choice([0, 1e15, 2])},
            "transforms": {"primary": lot.choice(TEXTS[:8])},
        }
    fields = ("approach", "goal", "model", "agent_id")
    return {field: text() for field in fields if lot.random() < 0.8} | {
        "intent_id": f"{n % 150}{text()}",
        "intent_type": lot.choice(["", "a/b", "sql:duckdb"]),
        "status": status,
        "ts": lot.choice([None, "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]),
        "steps": [text()],
        "tags": [text()],
        "used": [text()],
        "tactics": [{"name": f"t{text()}", "code": text()}] if status == "success" else [],
        "modules": [{"module_path": f"m{text()}", "exports": [text()]}],
        "features": {text(): lot.choice(ANYTHING), "novelty": lot.choice(ANYTHING)},
        "predicted": {"entropy": lot.choice(NUMBERS), "estimator": text()},
        "error": {"message": text(), "category": text()},
        **{field: lot.choice(NUMBERS) for field in ("cost", "impact", "entropy")},
    }


def odd_proposal(lot):
    kb_type = lot.choice(
        ["pattern", "tactic", "module", "failure_mode", "estimator", "routing_heuristic"]
    )
    fields = [
        "description",
        "structure",
        "code",
        "symptoms",
        "mitigations",
        "rules",
        "how",
        "language",
    ]
    payload = {field: lot.choice(ANYTHING) for field in lot.sample(fields, 1)}
    payload |= {"module_path": "m", "metric_name": "p_success", "implementation": {}}
    entry = proposal(lot.choice(TEXTS), kb_type=kb_type, scope=lot.choice(["", "a/b"]), **payload)
    return entry | {"annotations": {lot.choice([*fields, "model_written"]): lot.choice(ANYTHING)}}


def test_no_part_fails_on_odd_values(system, caplog):
    lot = Random(1)
    report = system.run("learn", system.file(*(odd_outcome(lot, n) for n in range(500))), "--json")
    assert report.json["accepted"] > 450
    system.run("kb", "import", system.file(*(odd_proposal(lot) for _ in range(80))))
    for args in (
        ["kb", "list", "--status", "all"],
        ["approvals"],
        ["calibration"],
        ["ledger", "tail"],
    ):
        system.text(*args)
    for text in TEXTS:
        system.text("advise", "--scope", "a/b", "--budget", 5000, "--", text)
    planned = system.file({"intent_id": "0", "features": {"novelty": 1e308}, "model": "'"})
    assert 0 <= system.json("predict", planned)[0]["p_success"] <= 1
    assert system.learn(outcomes(3, approach="blue_green"))["learned"]
    assert [
        record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR
    ] == []
