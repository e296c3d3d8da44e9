"""Reading a text as one query that only reads.

sqlglot does not know every spelling that an engine does, so a query that it cannot parse is left
to the engine, whose guards do not depend on this module.
"""

import re
from dataclasses import dataclass

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import TokenType

from ...contracts.text import clip
from .database import Database, Malformed

_OPENERS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "(")
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Copy, exp.Into, exp.Lock)
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Statement:
    sql: str
    columns: list[str]
    tree: exp.Expr | None


def grammar(db: Database) -> Dialect:
    return Dialect.get_or_raise("postgres" if db.dialect == "postgresql" else "duckdb")


def storable(text: str) -> str:
    """The text without a byte order mark, and without what neither JSON nor an engine takes."""
    return _NOT_TEXT.sub("\ufffd", text.removeprefix("\ufeff"))


def read_statement(
    db: Database, text: str, timeout_s: float, original: Statement | None = None
) -> Statement:
    """Check a text without running it. A rewrite is also held to its `original`."""
    if _NOT_TEXT.search(text):
        raise Malformed("syntax", "the text holds a NUL or half a surrogate pair; save it as UTF-8")
    sql = storable(text)
    tree = _parse(sql, grammar(db))
    if tree and (write := tree.find(*_WRITES)):
        raise Malformed("semantic", f"the query must only read; remove its {write.key.upper()}")
    if original and (added := db.unsafe_functions(sql) - db.unsafe_functions(original.sql)):
        raise Malformed(
            "semantic",
            f"the rewrite names {', '.join(sorted(added))}, which may reach beyond the tables; "
            "remove it",
        )
    columns = db.columns(sql, timeout_s)
    if original and len(columns) != len(original.columns):
        raise Malformed(
            "semantic",
            f"column count differs: {len(columns)} in the rewrite, "
            f"{len(original.columns)} in the original",
        )
    return Statement(sql, columns, tree)


def _parse(sql: str, dialect: Dialect) -> exp.Expr | None:
    try:
        tokens = dialect.tokenize(sql)
    except SqlglotError as error:
        raise Malformed("syntax", f"a quote or comment is left open\n{error}") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise Malformed("syntax", "the text holds no query; write one SELECT")
    for token in tokens:
        if token.token_type == TokenType.SEMICOLON:
            raise Malformed(
                "syntax", f"a second statement follows line {token.line}; give one query alone"
            )
    if tokens[0].text.upper() not in _OPENERS:
        raise Malformed(
            "syntax", f"only a query can be measured, not {clip(tokens[0].text, 30)!r}; use SELECT"
        )
    try:
        return dialect.parser().parse(tokens, sql)[0]
    except (SqlglotError, RecursionError):
        return None
