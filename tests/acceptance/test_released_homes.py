"""What a released version stored must open whole in this one.

A release that changes a stored format adds a pair of files here, and never edits an earlier pair:
the ledger as SQL text, and its head and entries as that release showed them.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

LEDGERS = sorted((Path(__file__).parents[1] / "fixtures" / "homes").glob("*.sql"))


@pytest.mark.parametrize("ledger", LEDGERS, ids=lambda path: path.stem)
def test_a_released_ledger_opens_with_the_same_knowledge(stopped, ledger):
    then = json.loads(ledger.with_suffix(".json").read_text())
    with closing(sqlite3.connect(stopped.home / "ledger.db")) as db:
        db.executescript(ledger.read_text())
    stopped.start(approver="ada", embedding_model="none").learn([])
    assert stopped.json("ledger", "verify")["ok"]
    assert stopped.events()[then["events"] - 1]["hash"] == then["head"]
    entries = stopped.json("kb", "list", "--status", "all", "--as-of", then["events"])
    assert sorted([e["kb_id"], e["version"], e["state"]] for e in entries) == then["entries"]
    assert [atom["text"] for atom in stopped.json("atoms", "list")] == then["atoms"]
