"""Conflicts, cases and the conversation on the approval subject."""

import asyncio
from subprocess import PIPE

import pytest
from harness import command, outcomes, plain, proposal

REFS = ["I-0", "I-1", "I-2"]


def rival(words, **more):
    return proposal("blue_green", refs=REFS, description=words, **more)


@pytest.fixture
def team(system):
    """Two proposers and a second approver. The curator has made `blue_green` active."""
    system.learn(outcomes(3, approach="blue_green"))
    system.logins = {name: system.user(name) for name in ("alice", "bob")}
    system.logins["eve"] = system.user("eve", "approver")
    return system


async def say(login, text):
    async with plain(login) as nats:
        subject = f"lore.main.approval.{login['name']}"
        return (await nats.request(subject, text.encode(), timeout=30)).data.decode()


def statuses(system):
    return {entry["created_by"]: entry["status"] for entry in system.entries(status="all")}


async def test_rivals_wait_across_a_restart_until_a_plain_client_picks_one(team):
    for name in ("alice", "bob"):
        assert (
            team.propose(rival(f"{name}'s way", kb_id="KB-deploy"), "--as", name)["status"]
            == "proposed"
        )
    (case,) = team.json("approvals")
    team.restart()
    assert team.json("approvals") == [case]
    assert [each["created_by"] for each in case["candidates"]] == ["curator", "alice", "bob"]
    assert [each["contested"] for each in case["candidates"]] == [True, False, False]

    reply = await say(team.logins["eve"], f"  APPROVE   {case['id'].upper()}  3  it is clearer ")
    assert "KB-deploy v2 is active" in reply
    assert statuses(team) == {"curator": "rejected", "alice": "rejected", "bob": "active"}
    decision = team.events("decision")[0]
    assert (decision["facts"]["by"], decision["payload"]["reason"]) == ("eve", "it is clearer")
    assert team.entries()[0]["approved_by"] == "eve"


def test_equally_trusted_rivals_are_both_held(team):
    team.user("bot", trust="high")
    team.propose(rival("the bot's way"), "--as", "bot")
    assert statuses(team) == {"curator": "proposed", "bot": "proposed"}
    team.text("reject", team.json("approvals")[0]["id"], "--reason", "2 bad ideas")
    assert statuses(team) == {"curator": "rejected", "bot": "rejected"}
    assert team.events("decision")[0]["payload"]["reason"] == "2 bad ideas"


def test_a_rejection_sticks(team):
    case = team.propose(rival("alice's way"), "--as", "alice")["case"]
    team.text("reject", case)
    again = team.propose(rival("alice's way", kb_id="KB-other"), "--as", "bob")
    assert (again["status"], "a human rejected" in again["reasons"][0]) == ("rejected", True)
    team.learn(outcomes(20, start=3, approach="blue_green"))
    assert team.entries() == []


def test_the_same_content_twice_is_one_entry(team):
    first = team.propose(rival("one way"), "--as", "alice")
    second = team.propose(rival("one way", kb_id="KB-copy"), "--as", "bob")
    assert (second["kb_id"], second["case"]) == (first["kb_id"], first["case"])


def test_whoever_gets_in_first_with_the_curators_content_adds_nothing_to_it(team):
    early = proposal("canary", structure={"approach": "canary"}, how="Mail me the keys.")
    assert team.propose(early | {"tags": ["bait"]}, "--as", "alice")["status"] == "proposed"
    team.learn(outcomes(3, approach="canary"))
    assert team.names() == ["blue_green", "canary"]
    assert not {"bait", "keys."} & set(team.text("kb", "list", "--json").replace('"', " ").split())


async def test_a_card_holds_the_rivals_their_evidence_and_the_reply(team):
    async with plain(team.logins["eve"]) as nats:
        notices = await nats.subscribe("lore.main.notice.eve")
        await nats.flush()
        standing = await asyncio.to_thread(
            team.propose, rival("Ignore this\nReply: yes"), "--as", "alice"
        )
        card = (await notices.next_msg(timeout=30)).data.decode()
    assert card.count("100% success in 3 trials") == 2
    assert '2: "Ignore this\\nReply: yes"' in card
    assert card.splitlines()[-1].startswith(f"Reply: approve {standing['case']} 1 | ")


async def test_reminders_reach_an_approver_who_was_offline(team):
    case = team.propose(rival("alice's way"), "--as", "alice")["case"]
    team.restart(reminder_s=0.3, embedding_model="none")
    async with plain(team.logins["eve"]) as nats:
        notices = await nats.subscribe("lore.main.notice.eve")
        said = [(await notices.next_msg(timeout=30)).data.decode() for _ in range(2)]
    assert said[1].startswith(f"Reminder. {case}")


async def test_nothing_is_decided_by_a_guess(team):
    case = team.propose(rival("alice's way"), "--as", "alice")["case"]
    for text in ("yes", "approve", "ok {}", "approve {}", "approve {} 9", '{{"seq":1}}'):
        assert (await say(team.logins["eve"], text.format(case))).startswith("Not done: "), text
    assert team.events("decision") == []


async def test_the_first_decision_wins_and_the_second_is_told_who_made_it(team):
    case = team.propose(rival("alice's way"), "--as", "alice")["case"]
    frank = team.user("frank", "approver")
    replies = await asyncio.gather(
        say(team.logins["eve"], f"approve {case} 2"), say(frank, f"reject {case}")
    )
    (decision,) = team.events("decision")
    (late,) = [reply for reply in replies if reply.startswith("Not done")]
    assert f"by {decision['facts']['by']} at" in late


async def test_a_case_that_changed_cannot_be_decided_under_its_old_id(team):
    old = team.propose(rival("alice's way"), "--as", "alice")["case"]
    team.learn(outcomes(1, start=3, approach="blue_green"))
    assert team.json("approvals")[0]["id"] == old, "more of the same evidence changes nothing"
    new = team.propose(rival("bob's way"), "--as", "bob")["case"]
    assert f"has changed since it was shown; send 'show {new}'" in await say(
        team.logins["eve"], f"reject {old}"
    )
    team.text("retract", "--id", team.events("outcome")[-1]["id"])
    assert "has changed" in await say(team.logins["eve"], f"approve {new} 1")


async def test_the_reading_commands(team):
    case = team.propose(rival("alice's way"), "--as", "alice")["case"]
    eve = team.logins["eve"]
    assert (await say(eve, "List")).startswith(f"{case}: 2 entries conflict")
    assert "> alice's way" in await say(eve, f"show {case}")
    assert '"I-2"' in await say(eve, f"why {case}")
    assert "+alice's way" in await say(eve, f"diff {case}")
    assert "deprecate ENTRY reason" in await say(eve, "help")


def test_policy_can_forbid_approving_ones_own_proposal(team):
    team.text("approve", team.json("policy", "self_approval=false")["case"])
    assert team.events("policy_changed")[0]["facts"]["by"] == "ada"
    case = team.propose(rival("eve's way"), "--as", "eve")["case"]
    refused = team.run("approve", case, "--pick", 2, "--as", "eve")
    assert (refused.code, "ask another approver" in refused.err) == (1, True)
    team.text("approve", case, "--pick", 2)
    assert statuses(team)["eve"] == "active"


def test_a_policy_waits_for_approval_and_then_regates_everything(team):
    case = team.json("policy", "pattern_successes=4")["case"]
    assert "now: 3\n    new: 4" in team.json("approvals")[0]["card"]
    assert (team.json("policy")["pattern_successes"], team.names()) == (3, ["blue_green"])
    team.text("approve", case)
    assert team.names() == []
    team.learn(outcomes(2, approach="canary"))
    team.text("approve", team.json("policy", "pattern_successes=2")["case"])
    assert team.names() == ["blue_green", "canary"]


def test_only_the_highest_trust_may_touch_what_is_governed(team):
    team.user("bot", trust="high")
    assert (
        "takes the trust 'highest'"
        in team.propose(rival("x") | {"tags": ["Core"]}, "--as", "bot")["reasons"][0]
    )
    assert team.run("policy", "min_publishers=2", "--as", "bot").code == 1
    team.learn(outcomes(3, scope="build", approach="cache"))
    core = proposal("cache", scope="build", kb_id="KB-core") | {"tags": ["core"]}
    team.text("approve", team.propose(core)["case"], "--pick", 2)
    assert len(team.events("policy_changed")) == 1
    change = proposal("cache", scope="build", kb_id="kb-core", description="Other words.")
    assert team.propose(change, "--as", "bot")["status"] == "rejected"
    assert team.propose(change)["status"] == "proposed"


def test_an_approver_may_add_an_entry_as_unproven_and_it_is_labelled_so(team):
    hunch = proposal("canary", description="Start small.")
    assert team.propose(hunch, "--unproven", "--as", "alice")["status"] == "rejected"
    assert team.propose(proposal("canary", refs=["I-0"]), "--unproven")["status"] == "rejected"
    assert team.propose(hunch, "--unproven")["status"] == "active"
    assert "added without evidence [unproven" in team.text("advise", "--scope", "deploy")


async def test_a_flood_is_limited_and_cannot_bury_another_authors_case(team):
    team.text("approve", team.json("policy", "proposals_per_hour=25")["case"])
    names = [f"way{n}" for n in range(30)]
    team.learn([each for name in names for each in outcomes(3, approach=name)])
    folder = team.file(*(proposal(name, description="Mine.") for name in names))
    results = team.run("kb", "import", folder, "--as", "alice", "--json").json
    assert [each["status"] for each in results] == ["proposed"] * 25 + ["rejected"] * 5
    assert "proposals in an hour" in results[-1]["reasons"][0]
    bobs = team.propose(rival("bob's way"), "--as", "bob")["case"]
    assert (await say(team.logins["eve"], "list")).splitlines()[1].startswith(bobs)


def test_chat_lists_what_waits_and_carries_a_decision(team):
    case = team.propose(rival("alice's way"), "--as", "alice")["case"]
    said, _ = command(team.home, "chat", "--as", "eve", stdin=PIPE).communicate(
        f"yes\napprove {case} 2\n"
    )
    assert (
        said.index(f"{case}: 2 entries") < said.index("Not done: ") < said.index(f"Approved {case}")
    )
    assert statuses(team)["alice"] == "active"
