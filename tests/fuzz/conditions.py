"""A condition is refused, or it survives being written as text and as JSON."""

from pydantic import TypeAdapter

from lorebus.contracts.base import canonical, parse
from lorebus.contracts.conditions import parse_condition
from lorebus.contracts.errors import Refused
from lorebus.contracts.predicates import Predicate, describe, holds, leaves
from lorebus.contracts.text import printable

SEEDS = [
    b"risk > 30 OR (kind == 'x' AND size in [1, 2.5e3, true])",
    b'`odd ``name` <> "say ""hi""" and default or NEVER',
    b"a in () or (b <= -.5 and (c = 'it''s' or (d >= +7 and e != false)))",
    b"a=1 or b=2 and(" * 7 + b"default" + b")" * 7,
]
WORDS = [" and ", " or ", " in ", "default", "never", "true", "==", "1e308", "``", "\ufeff", "İ"]
TREE = TypeAdapter(Predicate)


def check(data):
    try:
        tree = parse_condition(data.decode(errors="replace"))
    except Refused as refusal:
        assert printable(str(refusal)) == str(refusal)
        return
    assert parse_condition(describe(tree)) == tree
    assert TREE.validate_python(parse(canonical(tree.dump()))) == tree
    features = {leaf.feature: value for leaf in leaves(tree) for value in leaf.values}
    assert holds(tree, features) in (True, False)
