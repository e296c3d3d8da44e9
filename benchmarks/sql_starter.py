"""Repeat the measurements behind the starter profiles in sql/starter.

    python benchmarks/sql_starter.py                 # DuckDB, in a temporary file
    python benchmarks/sql_starter.py --postgres URL  # makes three tables there, and drops them

Every query that the profile cites is verified, and printed beside the cited speedup. The exit
status is 1 where a cited win is no win, or a rewrite cited as useless gains 25% or more.
"""

import argparse
import re
import sys
import tempfile
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import duckdb

from lorebus.sql.measure import open_database, verify

# The values are residues of the row number, so that both engines hold the same data.
TABLES = """
CREATE TABLE stores AS
SELECT i::int AS store_id, 'Store ' || i AS store, (i % 5)::int AS region
FROM generate_series(0, 49) AS t(i);

CREATE TABLE products AS
SELECT i::int AS product_id, (i % 20)::int AS aisle FROM generate_series(0, 1999) AS t(i);

CREATE TABLE sales AS
SELECT i::int AS sale_id,
       (i * 7919 % 1000003 % 50)::int AS store_id,
       (i * 104729 % 1000033 % 2000)::int AS product_id,
       (i * 130363 % 1000037 % 2000)::int AS gift_id,
       (i * 15485863 % 1000039 % 100000)::int AS customer_id,
       (1 + i * 611953 % 1000081 % 20)::int AS quantity,
       (100 + i * 350377 % 1000099 % 20000)::int AS cents
FROM generate_series(1::bigint, {rows}) AS t(i);
"""
KEYS = """
ALTER TABLE stores ADD PRIMARY KEY (store_id);
ALTER TABLE products ADD PRIMARY KEY (product_id);
ALTER TABLE sales ADD PRIMARY KEY (sale_id);
"""
ROWS = {"duckdb": 1_000_000, "postgresql": 300_000}


class Pair(NamedTuple):
    original: str
    rewrite: str
    settings: dict[str, str] | None = None


def tuned(sql, **settings):
    return Pair(sql, sql, settings)


BANDS = [f"quantity BETWEEN {low} AND {low + 3}" for low in range(1, 21, 4)]
EITHER = "FROM sales s JOIN products p ON {} WHERE p.aisle = 3 AND p.product_id < 1000"
BOUGHT, GIVEN = "s.product_id = p.product_id", "s.gift_id = p.product_id"
BY_STORE = "SELECT store_id, count(DISTINCT customer_id) AS customers FROM sales"
STAR = "SELECT t.region, sum(s.cents) FROM {} GROUP BY t.region"
STAR_JOINED = STAR.format(
    "sales s JOIN stores t ON s.store_id = t.store_id "
    "JOIN products p ON s.product_id = p.product_id WHERE p.aisle = 3"
)
ABOVE_AVERAGE = Pair(
    "SELECT count(*) FROM sales s WHERE s.sale_id <= 30 AND s.cents > "
    "(SELECT avg(o.cents) FROM sales o WHERE o.store_id = s.store_id)",
    "SELECT count(*) FROM sales s JOIN "
    "(SELECT store_id, avg(cents) AS mean FROM sales GROUP BY store_id) o USING (store_id) "
    "WHERE s.sale_id <= 30 AND s.cents > o.mean",
)

PAIRS = {
    "Q1": Pair(
        "SELECT " + ", ".join(f"(SELECT sum(cents) FROM sales WHERE {b})" for b in BANDS),
        "SELECT " + ", ".join(f"sum(cents) FILTER (WHERE {b})" for b in BANDS) + " FROM sales",
    ),
    "Q2": Pair(
        "SELECT * FROM (SELECT store_id, sum(cents) AS revenue FROM sales GROUP BY 1) a "
        "JOIN (SELECT store_id, sum(quantity) AS items FROM sales GROUP BY 1) b USING (store_id) "
        "JOIN (SELECT store_id, max(cents) AS top FROM sales GROUP BY 1) c USING (store_id) "
        "JOIN (SELECT store_id, count(*) AS baskets FROM sales GROUP BY 1) d USING (store_id)",
        "SELECT store_id, sum(cents), sum(quantity), max(cents), count(*) FROM sales GROUP BY 1",
    ),
    "Q3": Pair(
        "SELECT sum(s.cents) FROM sales s, products p "
        f"WHERE ({BOUGHT} OR {GIVEN}) AND p.aisle = 3 AND p.product_id < 1000",
        f"SELECT sum(cents) FROM (SELECT s.cents {EITHER.format(BOUGHT)} UNION ALL "
        f"SELECT s.cents {EITHER.format(f'{GIVEN} AND ({BOUGHT}) IS NOT TRUE')}) AS both_ways",
    ),
    "Q4": Pair(
        "SELECT sum(cents) FROM sales WHERE cents > 15000 OR quantity = 20",
        "SELECT sum(cents) FROM (SELECT cents FROM sales WHERE cents > 15000 UNION ALL "
        "SELECT cents FROM sales WHERE quantity = 20 AND (cents > 15000) IS NOT TRUE) AS both_ways",
    ),
    "Q5": Pair(
        f"WITH totals AS ({BY_STORE} GROUP BY store_id) "
        "SELECT customers FROM totals JOIN stores USING (store_id) WHERE region = 2",
        f"SELECT customers FROM ({BY_STORE} WHERE store_id IN "
        "(SELECT store_id FROM stores WHERE region = 2) GROUP BY store_id) AS totals",
    ),
    "Q6": Pair(
        f"WITH totals AS ({BY_STORE} GROUP BY store_id) SELECT * FROM totals WHERE store_id = 7",
        f"{BY_STORE} WHERE store_id = 7 GROUP BY store_id",
    ),
    "Q7": Pair(
        f"WITH totals AS ({BY_STORE} GROUP BY store_id) SELECT a.customers - b.customers "
        "FROM totals a, totals b WHERE a.store_id = 7 AND b.store_id = 8",
        f"WITH totals AS ({BY_STORE} WHERE store_id IN (7, 8) GROUP BY store_id) "
        "SELECT a.customers - b.customers "
        "FROM totals a, totals b WHERE a.store_id = 7 AND b.store_id = 8",
    ),
    "Q8": ABOVE_AVERAGE,
    "Q9": Pair(*(sql.replace("<= 30", "= 30") for sql in ABOVE_AVERAGE[:2])),
    "Q10": Pair(
        "SELECT t.store_id, (SELECT sum(s.cents) FROM sales s WHERE s.store_id <= t.store_id) "
        "FROM stores t",
        "SELECT t.store_id, sum(sum(s.cents)) OVER (ORDER BY t.store_id) "
        "FROM stores t LEFT JOIN sales s USING (store_id) GROUP BY t.store_id",
    ),
    "Q11": Pair(
        STAR.format(
            "sales s, stores t, products p "
            "WHERE s.store_id = t.store_id AND s.product_id = p.product_id AND p.aisle = 3"
        ),
        STAR_JOINED,
    ),
    "Q12": Pair(
        STAR_JOINED,
        "WITH chosen AS (SELECT product_id FROM products WHERE aisle = 3) "
        + STAR.format("sales s JOIN stores t USING (store_id) JOIN chosen USING (product_id)"),
    ),
    "Q13": Pair(
        "SELECT count(*) FROM products p WHERE EXISTS "
        "(SELECT 1 FROM sales s WHERE s.product_id = p.product_id AND s.cents > 19900)",
        "SELECT count(*) FROM products "
        "JOIN (SELECT DISTINCT product_id FROM sales WHERE cents > 19900) s USING (product_id)",
    ),
    "Q14": tuned(
        "SELECT sum(CASE WHEN p.aisle < 0 THEN "
        "(SELECT sum(s.cents) FROM sales s WHERE s.product_id = p.product_id) ELSE 1 END) "
        "FROM products p",
        jit="off",
    ),
    "Q15": tuned(STAR_JOINED, enable_hashjoin="off"),
    "Q16": tuned(
        "SELECT count(*) FROM sales s JOIN sales n ON n.sale_id = s.sale_id + 1 "
        "WHERE s.sale_id < 50",
        enable_nestloop="off",
    ),
    "Q17": tuned(
        "SELECT sum(gap) FROM (SELECT cents - lag(cents) "
        "OVER (PARTITION BY customer_id ORDER BY sale_id) AS gap FROM sales) AS gaps",
        work_mem="256MB",
    ),
}


@contextmanager
def duckdb_tables(rows):
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(path := Path(folder) / "starter.duckdb") as connection:
            connection.execute(TABLES.format(rows=rows))
        yield path


@contextmanager
def postgres_tables(url, rows):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        # One transaction: where a table of these names exists, nothing is made or dropped.
        connection.execute(TABLES.format(rows=rows) + KEYS)
        try:
            connection.execute("VACUUM ANALYZE stores, products, sales")
            yield url
        finally:
            connection.execute("DROP TABLE stores, products, sales")


def citations(text):
    return {query: float(ratio) for query, ratio in re.findall(r"(Q\d+): ([\d.]+)x", text)}


def measure(db, query_id):
    original, rewrite, settings = PAIRS[query_id]
    return verify(db, original, rewrite, query_id=query_id, settings=settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL")
    url = parser.parse_args().postgres
    tables = postgres_tables(url, ROWS["postgresql"]) if url else duckdb_tables(ROWS["duckdb"])
    broken = 0
    with tables as target, open_database(target) as db:
        profile = files("lorebus.sql") / f"starter/constraints/engine_profile_{db.dialect}.json"
        cited = citations(profile.read_text(encoding="utf-8"))
        print(f"{db.dialect} {db.version}, {ROWS[db.dialect]:,} sales")
        for query_id in filter(cited.__contains__, PAIRS):
            found, claim = measure(db, query_id), cited[query_id]
            speedup = found.outcome.speedup
            holds = not found.error and (speedup >= 1.1 if claim >= 1.1 else speedup < 1.25)
            broken += not holds
            print(
                f"{query_id:4} cited {claim:7.2f}x, now {speedup:7.2f}x  "
                f"{'holds' if holds else 'FAILS'}  {found.reasons['evidence']}"
            )
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
