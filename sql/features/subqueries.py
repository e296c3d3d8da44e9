"""Subqueries. One is correlated when a column anywhere inside it belongs to a block outside it."""

from sqlglot import exp

from ...contracts.base import Json
from .model import Block


def subqueries(blocks: list[Block]) -> Json:
    nested = [block for block in blocks if block.scope.is_subquery]
    correlated = [block for block in nested if block.correlated]
    return {
        "correlated_subquery_count": len(correlated),
        "correlated_with_aggregate": sum(_aggregates(block, blocks) for block in correlated),
        "correlated_exists_count": sum(type(_wrapped(b).parent) is exp.Exists for b in correlated),
        "scalar_subquery_in_select": sum(_is_selected_value(block) for block in nested),
    }


def _aggregates(subquery: Block, blocks: list[Block]) -> bool:
    """Whether it aggregates, itself or in its own FROM items and set branches."""
    for block in blocks:
        if block.aggregates:
            while block.parent and not block.scope.is_subquery:
                block = block.parent
            if block is subquery:
                return True
    return False


def _wrapped(block: Block) -> exp.Expr:
    """The subquery with its parentheses."""
    node = block.scope.expression
    while isinstance(node.parent, exp.Subquery | exp.Paren):
        node = node.parent
    return node


def _is_selected_value(block: Block) -> bool:
    node = _wrapped(block)
    if node.arg_key == "query" or isinstance(node.parent, exp.SubqueryPredicate | exp.Array):
        return False
    while node.parent is not None and type(node.parent) is not exp.Select:
        node = node.parent
    return node.arg_key == "expressions"
