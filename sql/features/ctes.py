"""CTEs. A recursive CTE's reading of itself counts neither as a reference nor as depth."""

from collections import Counter

from sqlglot import exp

from ...contracts.base import Json
from .model import Block


def ctes(blocks: list[Block]) -> Json:
    references = Counter[int]()
    depths: dict[int, int] = {}
    for block in blocks:  # inner first, so a CTE's depth is final before anything reads it
        around = _around(block)
        read = [id(s.cte) for s in block.sources if s.cte and id(s.cte) not in around]
        references.update(read)
        depth = 1 + max((depths.get(cte, 1) for cte in read), default=0)
        if around:
            depths[around[0]] = max(depths.get(around[0], 0), depth)
    return {
        "cte_count": len(depths),
        "multi_ref_cte_count": sum(count > 1 for count in references.values()),
        "cte_max_depth": max(depths.values(), default=0),
    }


def _around(block: Block) -> list[int]:
    """The CTEs whose text holds this block, innermost first."""
    found: list[int] = []
    node = block.scope.expression
    while node := node.find_ancestor(exp.CTE):
        found.append(id(node))
    return found
