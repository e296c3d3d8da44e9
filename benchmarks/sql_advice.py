"""Attempts to a verified win on unseen queries, with advice and without.

    python benchmarks/sql_advice.py [--seen 16] [--unseen 40]

The demo's swarm verifies every rewrite of the seen queries and records the outcomes in a real
system. It then meets other queries, and tries their rewrites until one is a WIN: in a random order,
or in the order of the advice. Each rewrite is verified once, so both orders meet the same results.
A query that no rewrite speeds up costs all of its attempts. Intervals resample the unseen queries.
"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from lorebus.apps.demo.workload import build_database, tasks
from lorebus.client import BlockingClient
from lorebus.sql.measure import open_database, verify

WITHOUT, FOR_SCOPE, FOR_QUERY = "no advice", "advice for the dialect", "advice for the query"
RESAMPLES = 10_000


def measure(db, task):
    return {
        name: verify(db, task.sql, sql, query_id=task.query_id, transform=name)
        for name, sql in task.rewrites.items()
    }


def follow(advice, names):
    """What the advice recommends, in its order; then what it does not name; then its warnings."""
    do = [entry.name for entry in advice.entries if entry.kb_type == "pattern"]
    avoid = {entry.name for entry in advice.entries if entry.avoid}
    return sorted(names, key=lambda n: (do.index(n) if n in do else len(do), n in avoid))


def attempts(order, wins):
    return next((n for n, name in enumerate(order, 1) if name in wins), len(order))


def run(lore, db, seen, unseen):
    learned = list(tasks(seed=1, count=seen))
    for task in learned:
        for outcome in measure(db, task).values():
            lore.record(outcome)
    lore.settle()
    known = {task.query_id for task in learned}
    fresh = (task for task in tasks(seed=2, count=seen + unseen) if task.query_id not in known)
    counts, winnable = {WITHOUT: [], FOR_SCOPE: [], FOR_QUERY: []}, 0
    general = lore.advise(scope="sql:duckdb")
    for task in islice(fresh, unseen):
        advice, names = lore.advise(sql=task.sql, dialect="duckdb"), list(task.rewrites)
        wins = {name for name, found in measure(db, task).items() if found.status == "success"}
        winnable += bool(wins)
        counts[WITHOUT].append(attempts(names, wins))
        counts[FOR_SCOPE].append(attempts(follow(general, names), wins))
        counts[FOR_QUERY].append(attempts(follow(advice, names), wins))
    return {way: np.array(values) for way, values in counts.items()}, winnable


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seen", type=int, default=16, help="queries to learn from")
    parser.add_argument("--unseen", type=int, default=40, help="queries to be judged on")
    options = parser.parse_args()
    if options.seen < 0 or options.unseen < 2:
        parser.error("give no negative --seen, and an --unseen of 2 or more")
    with tempfile.TemporaryDirectory() as folder:
        build_database(path := Path(folder) / "shop.duckdb")
        with open_database(path) as db, BlockingClient(Path(folder) / "home") as lore:
            counts, winnable = run(lore, db, options.seen, options.unseen)
    draws = np.random.default_rng(0).integers(options.unseen, size=(RESAMPLES, options.unseen))

    def interval(values):
        return values.mean(), *np.percentile(values[draws].mean(axis=1), [2.5, 97.5])

    print(f"{options.seen} queries seen, {options.unseen} unseen, of which {winnable} had a win")
    print(f"{'':24}{'attempts':21}saved, with 95% intervals")
    for way, values in counts.items():
        cells = (interval(each) for each in (values, counts[WITHOUT] - values))
        print(f"{way:24}" + "    ".join("{:.2f} [{:.2f}, {:.2f}]".format(*cell) for cell in cells))
    met = interval(counts[WITHOUT] - counts[FOR_QUERY])[1] > 0
    print(f"target, fewer attempts with advice: {'met' if met else 'MISSED'}")
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
