"""Reading a text as one query that only reads.

sqlglot does not know every spelling that an engine does, so a query that it cannot parse is left
to the engine, whose guards do not depend on this module.
"""

import re
from dataclasses import dataclass

from sqlglot import exp

from ...contracts.errors import Refused
from ...contracts.text import clip
from ..parsing import Script
from .database import Database, Malformed

_OPENERS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "(")
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Copy, exp.Into, exp.Lock)
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Statement:
    sql: str
    columns: list[str]
    tree: exp.Expr | None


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
    tree = _parse(sql, db.dialect)
    if tree and (write := tree.find(*_WRITES)):
        raise Malformed("semantic", f"the query must only read; remove its {write.key.upper()}")
    if unsafe := db.unsafe_functions(sql, original.sql if original else sql):
        raise Malformed(
            "semantic",
            f"the query names {', '.join(sorted(unsafe))}, which may reach beyond the tables; "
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


def _parse(sql: str, dialect: str) -> exp.Expr | None:
    script = Script(sql, dialect)
    try:
        statements = list(script.statements())
    except Refused as error:
        raise Malformed("syntax", str(error)) from None
    if not statements:
        raise Malformed("syntax", "the text holds no query; write one SELECT")
    if len(statements) > 1:
        line = statements[1][0].line
        raise Malformed("syntax", f"a second statement starts on line {line}; give one query alone")
    if (opener := statements[0][0].text).upper() not in _OPENERS:
        raise Malformed("syntax", f"a query cannot start with {clip(opener, 30)!r}; use SELECT")
    try:
        return script.parse(statements[0])
    except Refused:
        return None
