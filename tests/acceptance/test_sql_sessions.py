"""The analyst's loop: nominations, a drafted session, and its actions as proposals."""

import json
import re
from pathlib import Path

import pytest
from sql_steps import approve, replay

KB = Path(__file__).parents[1] / "fixtures" / "artifacts" / "kb"
PROFILE = KB / "constraints" / "engine_profile_duckdb.json"
SESSION = KB / "data" / "analysis_sessions" / "duckdb" / "AS-DUCK-001.md"
BATCH = KB / "data" / "blackboard" / "duckdb" / "outcomes.jsonl"


def win(query, speedup, transform="decorrelate", run="night", **result):
    row = json.loads(BATCH.read_text().splitlines()[0])
    row["id"] = f"{run}/{query}/{transform}/{speedup}"
    row["base"] |= {"query_id": query, "run_id": run}
    row["opt"]["optimized_sql"] += f" WHERE {speedup} > 0"
    row["transforms"] = {"primary": transform, "all": [transform]}
    row["outcome"] |= {"speedup": speedup, "validation": {"rows_match": True}, **result}
    return row


def nominated(system):
    entries = system.entries("nomination", "all")
    assert all((e["status"], e["version"]) == ("proposed", "1.0") for e in entries)
    return {e["payload"]["name"]: [w["speedup"] for w in e["payload"]["wins"]] for e in entries}


def profile(system):
    (entry,) = system.entries("engine_profile")
    return entry["payload"]["artifact"]


def fill(path):
    text = re.sub(r"\[TODO: when not to[^]]*\]", "Q9 fell to 0.7x.", path.read_text())
    text = text.replace("how many", "0")
    path.write_text(re.sub(r"\[TODO: (?:.* or )?(?:.*: )?(\w+)[^]]*\]", r"\1", text))


@pytest.fixture
def profiled(system):
    system.json("sql", "import", PROFILE)
    approve(system)
    return system


def test_only_strong_verified_wins_are_nominated_and_no_approver_is_bothered(system):
    system.learn(
        [
            win("q1", 3.0),
            win("q2", 1.5),
            win("q3", 50.0, speedup_type="vs_timeout_ceiling"),
            win("q4", 9.0, validation=None),
            win("q5", 9.0, validation={"rows_match": True, "confidence": "zero_row_unverified"}),
            win("q6", 9.0, validation={"rows_match": True, "checksum_match": False}),
            win("q7", 9.0, "a_name_seen_once"),
        ]
    )
    assert nominated(system) == {"decorrelate": [3.0]}
    assert "lacks an analyst's" in system.entries("nomination", "proposed")[0]["reasons"][0]
    assert system.json("approvals") == [] and system.entries("gold_example", "all") == []


def test_a_nomination_follows_better_wins_retractions_and_erasures_as_one_version(system):
    system.learn([win("q1", 3.0)])
    system.learn([win(f"q{n}", n + 3.0, run="noon") for n in (1, 2, 3, 4)])
    assert nominated(system) == {"decorrelate": [7.0, 6.0, 5.0]}
    events = len(system.events())
    replay(system)
    system.learn([win("q1", 3.0)])
    assert len(system.events()) == events
    system.text("erase", "--id", "noon/q4/decorrelate/7.0")
    assert nominated(system) == {"decorrelate": [6.0, 5.0, 4.0]}
    system.text("retract", "--run", "noon")
    assert nominated(system) == {"decorrelate": [3.0]}
    system.text("retract", "--run", "night")
    assert nominated(system) == {"decorrelate": []}


def test_a_draft_of_a_run_carries_the_nomination_to_a_gold_example(profiled, tmp_path):
    profiled.learn([win("q1", 3.0), win("q2", 6.5), win("q3", 2.5, "pushdown", run="other")])
    drafted = profiled.json("sql", "session", "new", "--run", "night", "--into", tmp_path)
    path = Path(drafted["file"])
    assert drafted["outcomes"] == 2 and "6.50x (q2, W1, decorrelate)" in path.read_text()
    assert profiled.run("sql", "import", path).code == 1
    fill(path)
    new = profiled.json("sql", "import", path)["new"]
    assert new == {"engine_profile": 1, "analysis_session": 1, "gold_example": 1}
    assert profiled.entries("gold_example") == []
    approve(profiled)
    (example,) = (entry["payload"]["artifact"] for entry in profiled.entries("gold_example"))
    assert (example["query_id"], example["outcome"]["speedup"]) == ("q2", 6.5)
    assert example["provenance"]["analysis_session"] == drafted["id"]
    assert "q1: 3.00x — decorrelate" in profile(profiled)["gaps"][-1]["what_worked"]
    assert profiled.json("sql", "import", path)["new"] == {}
    second = profiled.json("sql", "session", "new", "--run", "night", "--into", tmp_path / "b")
    assert second["id"] == "AS-DUCK-002"
    assert "**Action type**: promote_example" not in Path(second["file"]).read_text()


def test_a_draft_from_files_never_takes_an_earlier_drafts_ids(system, tmp_path):
    drafts = [system.json("sql", "session", "new", BATCH, "--into", tmp_path) for _ in range(2)]
    assert [draft["id"] for draft in drafts] == ["AS-DUCK-001", "AS-DUCK-002"]
    assert "F-DUCK-001" not in Path(drafts[1]["file"]).read_text()
    ran = system.run("sql", "session", "new", "--run", "absent", "--into", tmp_path)
    assert ran.code == 1 and "no SQL outcome" in ran.err


def test_a_session_is_refused_whole_without_its_win_or_its_profile(system):
    assert "no duckdb profile" in system.run("sql", "import", SESSION, BATCH).out
    assert "import the batch too" in system.run("sql", "import", SESSION, PROFILE).out
    system.json("sql", "import", BATCH)
    system.text("retract", "--run", "shop-1")
    assert system.run("sql", "import", SESSION, PROFILE, BATCH).code == 1
    assert system.entries("analysis_session", "all") == []


def test_a_session_edited_while_it_waits_replaces_its_changes(profiled, tmp_path):
    path = tmp_path / SESSION.name
    path.write_text(SESSION.read_text())
    profiled.json("sql", "import", path, BATCH)
    path.write_text(SESSION.read_text().replace("the table was tiny", "ten rows"))
    profiled.json("sql", "import", path, BATCH)
    approve(profiled)
    text = json.dumps(profile(profiled))
    assert "ten rows" in text and "the table was tiny" not in text


def test_a_rule_for_a_sessions_new_gap_comes_with_it(profiled, tmp_path):
    rule = KB / "constraints/detection_rules/duckdb/REPEATED_SCANS.json"
    path = tmp_path / "rule.json"
    path.write_text(rule.read_text().replace("REPEATED_SCANS", "SIBLING_SUBQUERIES"))
    profiled.json("sql", "import", SESSION, BATCH, path, "--dialect", "duckdb")
    approve(profiled)
    assert profiled.names("detection_rule") == ["SIBLING_SUBQUERIES"]
