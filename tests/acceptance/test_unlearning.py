"""Lapsing, retracting and erasing."""

from harness import outcomes, proposal

SECRET = "zanzibarquokka"


def test_a_pattern_that_stops_working_lapses_and_returns_as_the_same_version(system):
    system.learn(outcomes(40, approach="blue_green"))
    report = system.learn(outcomes(20, "failure", start=40, approach="blue_green"))
    assert "down from 100%" in report["lapsed"][0]["reasons"][0]
    system.learn(outcomes(30, start=60, approach="blue_green"))
    assert [(e["version"], e["status"]) for e in system.entries(status="all")] == [
        ("1.0", "active")
    ]


def test_retracting_a_failure_lets_a_tactic_rise_and_undoing_it_lets_it_fall(system):
    system.user("rig", "publisher")
    system.learn(outcomes(5, tactics=["probe"]))
    fault = {"id": "bad", "run_id": "run7", "error": {"message": "disk 3 is full"}}
    system.learn(outcomes(1, "failure", start=5, tactics=["probe"], **fault), "--as", "rig")
    for selector in ("--id=bad", "--run=run7", "--publisher=rig", "--cause=disk 9 is full"):
        head = system.json("ledger", "verify")
        preview = system.json("retract", selector, "--dry-run")
        assert (preview["outcomes"], [each["name"] for each in preview["rises"]]) == (1, ["probe"])
        assert (system.json("ledger", "verify"), system.names("tactic")) == (head, [])

        seq = system.json("retract", selector, "--reason", "the rig was broken")["seq"]
        assert system.names("tactic") == ["probe"]
        assert "no longer passes: tactic" in system.text("retract", "--undo", seq)
        assert system.names("tactic") == []


def test_what_rested_on_retracted_outcomes_falls_even_if_a_human_approved_it(system):
    system.learn(outcomes(3, approach="blue_green", run_id="run7"))
    system.text(
        "approve", system.propose(proposal("blue_green", description="Mine."))["case"], "--pick", 2
    )
    system.text("retract", "--run", "run7")
    assert system.names() == []
    system.learn(outcomes(3, start=3, approach="blue_green", run_id="run7"))
    assert system.entries()[0]["payload"]["description"] == "Mine."


def test_a_retraction_that_selects_nothing_or_comes_from_a_publisher_is_refused(system):
    system.user("rig", "publisher")
    system.learn(outcomes(3, run_id="run7"))
    assert system.run("retract", "--run", "run8").code == 1
    assert system.run("retract", "--undo", 2).code == 1
    assert system.run("retract").code == 2
    assert "does not allow" in system.run("retract", "--run", "run7", "--as", "rig").err
    assert system.events("retraction") == []


def test_policy_can_demand_several_publishers(system):
    system.text("approve", system.json("policy", "min_publishers=2")["case"])
    report = system.learn(outcomes(9, approach="blue_green"))
    assert report["refused"][0]["reasons"] == ["needs evidence from 2 publishers, and has 1"]
    system.user("rig", "publisher")
    system.learn(outcomes(1, approach="blue_green"), "--as", "rig")
    assert system.names() == ["blue_green"]


def test_using_or_republishing_advice_adds_no_evidence(system):
    system.learn(outcomes(3, approach="blue_green"))
    (entry,) = system.entries()
    advice = system.text("advise", "--scope", "deploy")
    system.learn(outcomes(20, start=3, used=[entry["kb_id"]], goal=advice))
    assert system.run("learn", system.file(entry)).code == 1
    assert system.entries()[0]["evidence"]["success_count"] == 3


def holders(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.name for path in files if SECRET.encode() in path.read_bytes().lower())


def test_an_erased_text_is_gone_from_every_file_and_the_chain_still_verifies(system):
    leak = {"id": "leak", "goal": f"Deploy {SECRET}", "tags": [SECRET], "steps": [SECRET]}
    failure = {"error": {"message": "no table 'x'"}, "modules": ["db.py"]}
    system.learn(outcomes(3, approach="blue_green") + outcomes(3, "failure", start=5, **failure))
    system.learn([outcomes(1, approach="blue_green")[0] | leak | {"intent_id": SECRET}])
    spill = {
        "id": "spill",
        "error": {"message": f"no table '{SECRET}'"},
        "modules": [f"{SECRET}.py"],
    }
    system.learn(outcomes(1, "failure", start=9, **spill))
    assert system.run("learn", system.file(outcomes(1)[0] | leak)).code == 1
    assert SECRET in system.text("kb", "list", "--json")
    assert {"ledger.db", "ledger.db-wal"} & set(holders(system.home))

    system.text("erase", "--id", "leak", "--reason", "a customer's name")
    system.text("erase", "--id", "spill")

    assert holders(system.home) == []
    assert system.json("ledger", "verify")["ok"]
    assert [event["sender"] for event in system.events("erasure")] == ["ada", "ada"]
    assert [(e["version"], e["evidence"]["trials"]) for e in system.entries()] == [("1.0", 3)]
    assert system.entries("failure_mode")[0]["tags"] == ["db.py"]
    assert system.json("kb", "digest") == system.json("kb", "rebuild")


def test_erasing_a_proposal_takes_its_entry_out_of_use(system):
    system.propose(proposal("canary", description=f"Ask {SECRET}.", kb_id="KB-c"), "--unproven")
    system.text("erase", "--seq", system.json("kb", "why", "KB-c")["proposal"])
    assert holders(system.home) == []
    assert system.json("kb", "show", "KB-c")["reasons"] == ["its text was erased"]
    assert system.entries() == []
