"""Two ledgers on one stream: agreeing, diverging, and keeping the stream for each other."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from harness import System, command, outcomes, until

SETTINGS = {"approver": "ada", "embedding_model": "none", "stream_bytes": 4 << 20}


class Second(System):
    """Another home, with the first one's logins, that runs a ledger."""

    def __init__(self, first):
        super().__init__(first.folder / "second")
        shutil.copy(first.home / "credentials.json", self.home)
        settings = f'nats = "{first.url}"\nreplica = "second"\nstream_bytes = {4 << 20}\n'
        (self.home / "lorebus.toml").write_text(settings)

    def launch(self):
        self.process = command(self.home, "run", "ledger")
        self._held.callback(self.process.communicate)
        self._held.callback(self.process.kill)
        return self.process

    def join(self):
        assert self.launch().stdout.readline().startswith("Ready"), self.process.stderr.read()

    def last_words(self):
        _, said = self.process.communicate(timeout=60)
        assert self.process.returncode == 1
        assert "Traceback" not in said
        return said


@pytest.fixture
def pair(stopped):
    first = stopped.start(**SETTINGS)
    second = Second(first)
    yield first, second
    second.stop()


def replicas(system):
    return {each["name"]: each for each in system.run("ledger", "replicas", "--json").json}


def agree(system):
    heads = {(each["head"], each["hash"], each["unread"]) for each in replicas(system).values()}
    return len(heads) == 1 and not heads.pop()[2]


def bulky(count, start=0):
    return outcomes(count, "neutral", start=start, notes="lorem ipsum " * 8000)


def test_a_replica_that_joins_late_builds_the_same_chain(pair):
    first, second = pair
    first.learn(outcomes(3, approach="before"))
    second.join()
    first.learn(outcomes(3, approach="after", start=3))
    until(lambda: agree(first))
    assert sorted(replicas(first)) == ["home", "second"]
    assert first.names() == ["after", "before"]


def test_a_replica_with_another_chain_halts_and_says_why_while_the_other_serves(pair):
    first, second = pair
    second.join()
    until(lambda: agree(first))
    second.stop()
    with closing(sqlite3.connect(second.home / "ledger.db")) as db:
        db.executescript(
            "DROP TRIGGER events_hold; "
            "UPDATE events SET hash = lower(hex(randomblob(32))) "
            "WHERE seq = (SELECT max(seq) FROM events)"
        )
    first.learn(outcomes(3, approach="blue_green"))
    second.launch()
    assert "second has diverged" in second.last_words()
    listed = first.run("ledger", "replicas")
    assert (listed.code, "lorebus restore" in listed.out) == (1, True)
    assert first.learn(outcomes(1, start=9))["accepted"] == 1
    assert first.json("ledger", "verify")["ok"]


def test_a_full_stream_pushes_back_and_keeps_all_for_an_absent_replica(pair, monkeypatch):
    first, second = pair
    second.join()
    second.stop()
    file = first.file(*bulky(60))
    with monkeypatch.context() as hasty:
        hasty.setenv("LOREBUS_PATIENCE_S", "1")
        pushed = first.run("publish", file)
    assert (pushed.code, "lorebus ledger replicas" in pushed.err) == (3, True), pushed
    second.join()
    report = first.json("learn", file)
    assert report["accepted"] + report["duplicates"] == 60
    until(lambda: agree(first))


def test_a_forgotten_replica_holds_nothing_and_must_start_from_a_backup(pair):
    first, second = pair
    second.join()
    second.stop()
    assert "there are: home, second" in first.run("ledger", "forget", "third").err
    first.text("ledger", "forget", "Second")
    assert first.learn(bulky(60))["accepted"] == 60
    second.launch()
    assert "a fresh backup" in second.last_words()


def test_a_replica_that_is_silent_beyond_the_grace_holds_nothing(pair):
    first, second = pair
    second.join()
    second.stop()
    first.restart(**SETTINGS, replica_grace_s=0.5)
    assert first.learn(bulky(60))["accepted"] == 60
