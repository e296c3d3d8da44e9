"""Feature extraction against sqlglot's own parse and scope pass. Target: at most 2 times.

    python benchmarks/sql_features.py DATA

The two take turns on every query and are timed in CPU time, so a busy machine slows both alike.
"""

import argparse
import statistics
import time
from pathlib import Path

import sqlglot
from sqlglot.optimizer.scope import traverse_scope

from lorebus.sql.features import extract

TARGET = 2.0
ROUNDS = 10
T_95 = 2.262  # Student's t for ROUNDS - 1 degrees of freedom


def parse_and_scope(sql, dialect):
    for statement in sqlglot.parse(sql, read="postgres" if dialect == "postgresql" else dialect):
        if statement:
            traverse_scope(statement)


def one_round(queries, flip):
    spent = {parse_and_scope: 0.0, extract: 0.0}
    for index, query in enumerate(queries):
        for work in list(spent)[:: 1 if (index + flip) % 2 else -1]:
            start = time.process_time()
            work(*query)
            spent[work] += time.process_time() - start
    return spent[parse_and_scope], spent[extract]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds sql/queries/DIALECT/*.sql")
    paths = sorted(parser.parse_args().data.glob("sql/queries/*/*.sql"))
    if not paths:
        parser.error("that folder has no sql/queries/DIALECT/*.sql")
    queries = [(path.read_text("utf-8"), path.parent.name) for path in paths]
    one_round(queries, 0)  # warm up
    rounds = [one_round(queries, number) for number in range(ROUNDS)]
    ratios = [ours / theirs for theirs, ours in rounds]
    ratio, margin = statistics.mean(ratios), T_95 * statistics.stdev(ratios) / ROUNDS**0.5
    theirs, ours = (1000 * statistics.mean(t) / len(queries) for t in zip(*rounds, strict=True))
    print(f"{len(queries)} files: parse and scope {theirs:.2f} ms each, extract {ours:.2f} ms")
    print(f"ratio {ratio:.2f} (95% interval {ratio - margin:.2f} to {ratio + margin:.2f})")
    print(f"target of {TARGET}: {'met' if ratio <= TARGET else 'MISSED'}")
    return int(ratio > TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
