"""The feature vector of a statement: one family of features a file, all read from its blocks."""

from ...contracts.base import Json
from ..catalog import Catalog
from ..parsing import is_query, parse_statements
from ..runtime import runtime_features
from ..vocabulary import SQL_FEATURES
from .aggregates import aggregates
from .blocks import read_blocks
from .ctes import ctes
from .dimensions import dimensions
from .disjunctions import disjunctions
from .model import Block
from .structure import structure
from .subqueries import subqueries

_FAMILIES = (structure, dimensions, subqueries, disjunctions, ctes, aggregates)


def extract(
    sql: str, dialect: str, catalog: Catalog | None = None, plan: object = None
) -> list[Json]:
    """One vector for each statement. A plan describes one query, and goes to the first."""
    vectors: list[Json] = []
    for statement in parse_statements(sql, dialect):
        blocks = read_blocks(statement, dialect, catalog)
        planned = is_query(statement)
        vectors.append(sql_features(blocks) | runtime_features(plan if planned else None))
        plan = None if planned else plan
    return vectors


def sql_features(blocks: list[Block]) -> Json:
    found: Json = {}
    for family in _FAMILIES:
        found |= family(blocks)
    return {name: found[name] for name in SQL_FEATURES}
