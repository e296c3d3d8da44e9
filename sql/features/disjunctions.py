"""OR in WHERE clauses. `a OR (b OR c)` is one chain of three; an OR under an AND starts another."""

from sqlglot import exp
from sqlglot.optimizer.scope import find_all_in_scope

from ...contracts.base import Json
from .blocks import operands
from .model import Block, Owned


def disjunctions(blocks: list[Block]) -> Json:
    chains = [(block, operands(top, exp.Or)) for block in blocks for top in _tops(block)]
    return {
        "or_chain_count": len(chains),
        "or_branches_max": max((len(branches) for _, branches in chains), default=0),
        "or_branches_touch_different_indexes": any(
            len({_columns(block, branch) for branch in branches} - {frozenset[Owned]()}) > 1
            for block, branches in chains
        ),
    }


def _tops(block: Block) -> list[exp.Or]:
    where = block.scope.expression.args.get("where")
    return [node for node in find_all_in_scope(where, exp.Or) if _is_top(node)] if where else []


def _is_top(node: exp.Expr) -> bool:
    while type(node.parent) is exp.Paren:
        node = node.parent
    return type(node.parent) is not exp.Or


def _columns(block: Block, branch: exp.Expr) -> frozenset[Owned]:
    """The columns that a branch tests. A subquery in it is an access path of its own."""
    return frozenset(
        block.owners.get(id(node)) or Owned(None, str(id(node)))
        for node in find_all_in_scope(branch, exp.Column, exp.Select)
    )
