"""What is known of the tables: their columns, unique keys and sizes.

Names are lower case. A table of the default schema has a bare name, any other is `schema.table`.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.tokenizer_core import Token

from ..contracts.errors import Refused
from .parsing import Script, sqlglot_dialect

_DEFAULT_SCHEMAS = ("", "main", "public")
_DEFINITION = re.compile(
    r"CREATE (OR REPLACE )?((GLOBAL|LOCAL|TEMP|TEMPORARY|UNLOGGED) )*TABLE |CREATE UNIQUE INDEX "
    r"|ALTER TABLE .* ADD (CONSTRAINT \S+ )?(PRIMARY KEY|UNIQUE) \("
)

# Rows of (schema, table, column, key, size): one for each column, and one for each column of a key.
_DUCKDB = """
SELECT c.schema_name, c.table_name, c.column_name, NULL, t.estimated_size
FROM duckdb_columns() c LEFT JOIN duckdb_tables() t USING (database_oid, table_oid)
WHERE NOT c.internal AND c.database_name = current_database()
UNION ALL
SELECT schema_name, table_name, unnest(constraint_column_names), constraint_index::text, NULL
FROM duckdb_constraints()
WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE') AND database_name = current_database()
"""
_POSTGRESQL = """
WITH columns AS (
    SELECT c.oid, a.attnum, n.nspname::text, c.relname::text, a.attname::text, c.reltuples
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE c.relkind IN ('r', 'p', 'm', 'v', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
)
SELECT nspname, relname, attname, NULL, reltuples::bigint FROM columns
UNION ALL
SELECT nspname, relname, attname, i.indexrelid::text, NULL
FROM columns c JOIN pg_catalog.pg_index i
    ON i.indrelid = c.oid AND c.attnum = ANY (i.indkey[0 : i.indnkeyatts - 1])
WHERE i.indisunique AND i.indpred IS NULL AND i.indexprs IS NULL
"""


@dataclass(frozen=True)
class TableInfo:
    """An empty or null field is one that is not known."""

    columns: frozenset[str] = frozenset()
    keys: frozenset[frozenset[str]] = frozenset()
    rows: int | None = None


@dataclass(frozen=True)
class Catalog:
    tables: Mapping[str, TableInfo]

    def get(self, name: str) -> TableInfo:
        """What is known of a table. A name given with its schema on one side only still matches."""
        if name in self.tables:
            return self.tables[name]
        bare = name.rpartition(".")[2]
        found = [
            t for known, t in self.tables.items() if known == bare or known.endswith(f".{name}")
        ]
        return found[0] if len(found) == 1 else TableInfo()

    @classmethod
    def from_ddl(cls, ddl: str, dialect: str) -> Self:
        """Read tables and keys from a schema dump. Its other statements are passed over."""
        script = Script(re.sub(r"(?m)^\ufeff?\\.*", "", ddl), dialect)  # psql's own commands
        tables: dict[str, TableInfo] = {}
        for tokens in filter(_defines_a_table_or_key, script.statements()):
            statement = script.parse(tokens)
            if target := statement.find(exp.Table):
                name = table_name(target.db, target.name)
                known = tables.get(name, TableInfo())
                tables[name] = TableInfo(
                    known.columns | _columns(statement), known.keys | frozenset(_keys(statement))
                )
        if not tables:
            raise Refused("the DDL defines no table; give a file of CREATE TABLE statements")
        return cls(tables)

    @classmethod
    def from_database(cls, run: Callable[[str], Iterable[Sequence[Any]]], dialect: str) -> Self:
        """Read the system catalog through `run(query) -> rows`. No user table is scanned."""
        query = _DUCKDB if isinstance(sqlglot_dialect(dialect), DuckDB) else _POSTGRESQL
        tables: dict[str, TableInfo] = {}
        keys: dict[tuple[str, str], set[str]] = {}
        for schema, table, column, key, rows in run(query):
            name = table_name(schema, table)
            known = tables.get(name, TableInfo())
            if key is None:
                size = int(rows) if rows is not None and int(rows) > 0 else None
                tables[name] = TableInfo(known.columns | {column.lower()}, rows=size)
            else:
                keys.setdefault((name, key), set()).add(column.lower())
        for (name, _), columns in keys.items():
            if name in tables:
                tables[name] = replace(tables[name], keys=tables[name].keys | {frozenset(columns)})
        return cls(tables)


def table_name(schema: str, table: str) -> str:
    return (table if schema.lower() in _DEFAULT_SCHEMAS else f"{schema}.{table}").lower()


def _defines_a_table_or_key(tokens: list[Token]) -> bool:
    return bool(_DEFINITION.match(" ".join(token.text.upper() for token in tokens[:24])))


def _columns(statement: exp.Expr) -> frozenset[str]:
    """The declared columns, or none where LIKE or INHERITS brings in more."""
    if statement.find(exp.LikeProperty, exp.InheritsProperty):
        return frozenset()
    parts = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
    return frozenset(p.name.lower() for p in parts if isinstance(p, exp.ColumnDef | exp.Identifier))


def _keys(statement: exp.Expr) -> Iterable[frozenset[str]]:
    kinds = exp.PrimaryKey, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint
    for node in statement.find_all(*kinds, exp.IndexParameters):
        parts: list[exp.Expr]
        if isinstance(node, exp.IndexParameters):
            parts = [] if node.args.get("where") else node.args.get("columns") or []
        elif column := node.find_ancestor(exp.ColumnDef):
            parts = [column.this]
        else:
            parts = (node.this or node).expressions
        parts = [part.this if isinstance(part, exp.Ordered) else part for part in parts]
        if parts and all(isinstance(part, exp.Column | exp.Identifier) for part in parts):
            yield frozenset(part.name.lower() for part in parts)
