"""How often `verify` calls noise a win: a query is verified against itself, 100 times.

    python benchmarks/sql_noise.py                 # DuckDB, on the demo's tables and queries
    python benchmarks/sql_noise.py --db TARGET --sql FILE

The exit status is 1 where more than 2 runs in 100 are a WIN.
"""

import argparse
import math
import os
import sys
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from lorebus.apps.demo.workload import build_database, tasks
from lorebus.sql.measure import open_database, verify


def wilson(hits, runs, z=1.96):
    centre = (hits + z * z / 2) / (runs + z * z)
    half = z * math.sqrt(hits * (runs - hits) / runs + z * z / 4) / (runs + z * z)
    return max(centre - half, 0), centre + half


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--db", help="a DuckDB file or a PostgreSQL URL")
    parser.add_argument("--sql", type=Path, help="a file with one query")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    if bool(options.db) != bool(options.sql) or options.runs < 1:
        parser.error("give --db and --sql together, and at least one run")
    with tempfile.TemporaryDirectory() as folder:
        if options.db:
            target, queries = options.db, [options.sql.read_text(encoding="utf-8")]
        else:
            target, queries = Path(folder) / "shop.duckdb", [task.sql for task in tasks(0, 4)]
            build_database(target)
        with open_database(target) as db:
            statuses = Counter(
                verify(db, sql, sql, query_id="self").outcome.status
                for sql in islice(cycle(queries), options.runs)
            )
    print(f"{db.dialect} {db.version}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for status in dict.fromkeys(["WIN", "IMPROVED", "NEUTRAL", "REGRESSION", *statuses]):
        low, high = wilson(statuses[status], options.runs)
        print(f"{status:10} {statuses[status]:4} of {options.runs} (95%: {low:.1%} to {high:.1%})")
    return 1 if statuses["WIN"] > 0.02 * options.runs else 0


if __name__ == "__main__":
    sys.exit(main())
