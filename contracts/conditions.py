"""Text conditions, parsed into predicate trees. Nothing in them is ever run.

    condition := all (OR all)*
    all       := term (AND term)*
    term      := ( condition ) | default | never | NAME OP value | NAME in [ value, ... ]
    value     := number | 'text' | "text" | true | false

Keywords take any letter case. A name with odd characters goes in backticks, and a quote inside
quotes is doubled.
"""

import math
import re
from typing import NoReturn

from .base import validate
from .errors import Refused
from .predicates import (
    BARE_NAME,
    KEYWORDS,
    MAX_DEPTH,
    All,
    AnyOf,
    Leaf,
    Predicate,
    Scalar,
    too_deep,
)
from .text import clip

_TOKEN = re.compile(
    rf"""(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
       | (?P<name>{BARE_NAME}|`(?:[^`]|``)+`)
       | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
       | (?P<op>[=!<>]=|<>|[=<>])
       | (?P<mark>[^\s\ufeff])
       | (?P<end>\Z)""",
    re.VERBOSE,
)
_TOO_DEEP = f"at most {MAX_DEPTH} levels of nesting (flatten the condition)"


def parse_condition(text: str) -> Predicate:
    """Read a condition such as `risk > 30 OR (kind == 'x' AND size in [1, 2])`."""
    reader = _Reader(text)
    predicate = reader.condition(depth=0)
    if reader.token.lastgroup != "end":
        reader.refuse("AND, OR or the end of the condition")
    if too_deep(predicate):
        reader.refuse(_TOO_DEEP)
    return predicate


def _unquote(text: str) -> str:
    quote = text[0]
    return text[1:-1].replace(quote * 2, quote) if quote in "'\"`" else text


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.finditer(text)
        self.token = next(self._tokens)

    def refuse(self, expected: str) -> NoReturn:
        found = repr(clip(self.token[0], 30)) if self.token[0] else "nothing"
        raise Refused(
            f"condition {clip(self.token.string, 80)!r}, character {self.token.start() + 1}: "
            f"found {found}; write {expected}"
        )

    def take(self) -> str:
        text, self.token = self.token[0], next(self._tokens)
        return text

    def skip(self, word: str) -> bool:
        return self.token[0].lower() == word and bool(self.take())

    def condition(self, depth: int) -> Predicate:
        choices: list[Predicate] = []
        while not choices or self.skip("or"):
            terms = [self.term(depth)]
            while self.skip("and"):
                terms.append(self.term(depth))
            choices.append(terms[0] if len(terms) == 1 else All.model_construct(ALL=terms))
        return choices[0] if len(choices) == 1 else AnyOf.model_construct(ANY=choices)

    def term(self, depth: int) -> Predicate:
        if depth > MAX_DEPTH:
            self.refuse(_TOO_DEEP)
        if self.skip("("):
            inner = self.condition(depth + 1)
            return inner if self.skip(")") else self.refuse("AND, OR or a closing ')'")
        if self.skip("default"):
            return All(ALL=[])
        if self.skip("never"):
            return AnyOf(ANY=[])
        kind, word = self.token.lastgroup, self.token[0].lower()
        if kind != "name" or word in KEYWORDS:
            self.refuse("a comparison such as novelty > 0.7, or default")
        feature = _unquote(self.take())
        if self.skip("in"):
            return validate(Leaf, {"feature": feature, "op": "in", "value": self.values()})
        if self.token.lastgroup != "op":
            self.refuse("one of ==, !=, >=, <=, >, < and in")
        return validate(Leaf, {"feature": feature, "op": self.take(), "value": self.value()})

    def values(self) -> list[Scalar]:
        closer = "]" if self.skip("[") else ")" if self.skip("(") else None
        if closer is None:
            self.refuse("a list such as ['a', 'b']")
        values: list[Scalar] = []
        while not self.skip(closer):
            values.append(self.value())
            if not self.skip(",") and self.token[0] != closer:
                self.refuse(f"',' or a closing '{closer}'")
        return values

    def value(self) -> Scalar:
        kind, text = self.token.lastgroup, self.token[0]
        if kind == "number" and len(text) < 400 and math.isfinite(float(text)):
            return int(self.take()) if text.lstrip("+-").isdigit() else float(self.take())
        if kind == "text":
            return _unquote(self.take())
        if text.lower() not in ("true", "false"):
            self.refuse("a finite number, true, false, or a text between two quotes")
        return self.take().lower() == "true"
