"""Entries' content side by side, with the words in which they differ marked."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import reduce
from itertools import groupby
from typing import cast

from ....contracts.base import Json
from ....contracts.entries import Entry

FINEST = 1500
"""The most pieces that are aligned. Aligning takes quadratic time, so longer texts go by lines."""

Cell = list[tuple[str, bool]]
"""Stretches of a text, each with whether some other entry lacks it."""


@dataclass
class Row:
    field: str
    cells: list[Cell]
    differs: bool

    @property
    def verbatim(self) -> bool:
        """Whether it is code, or a structure whose indentation matters."""
        coded = ("code", "usage_example", "implementation", "rules", "model_tiers")
        return self.field in coded or self.field.endswith("_sql")

    @property
    def long(self) -> bool:
        texts = ("".join(text for text, _ in cell) for cell in self.cells)
        return any(len(text) > 900 or text.count("\n") > 14 for text in texts)


def content(entry: Entry) -> Json:
    """What a decision is about. The fields of a policy or an artifact are rows of their own."""
    fields = entry.content
    fields = fields.get("policy") or fields.get("artifact") or fields
    return fields | ({"tagged core": True} if "core" in map(str.lower, entry.tags) else {})


def rows(contents: list[Json]) -> list[Row]:
    found: list[Row] = []
    for field in dict.fromkeys(field for each in contents for field in each):
        values = [each.get(field) for each in contents]
        texts = [written(value) for value in values]
        differs = values.count(values[0]) < len(values)
        cells = _marked(texts) if differs else [[(text, False)] if text else [] for text in texts]
        if any(cells):
            found.append(Row(field, cells, differs))
    return found


def written(value: object) -> str:
    """A JSON value in full, as indented lines without the brackets."""
    if isinstance(value, dict):
        lines: list[str] = []
        for key, each in cast(Json, value).items():
            text = written(each)
            nested = "\n" in text or (isinstance(each, dict) and text)
            text = text if nested or not isinstance(each, list) else text.removeprefix("• ")
            lines.append(f"{key}:\n  {_indented(text)}" if nested else f"{key}: {text}")
        return "\n".join(lines)
    if isinstance(value, list):
        return "\n".join(f"• {_indented(written(each))}" for each in cast(list[object], value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def _marked(texts: list[str]) -> list[Cell]:
    pieces = [re.findall(r"-?\d+\.\d+|\w+|\s+|.", text) for text in texts]
    if max(map(len, pieces)) > FINEST:
        pieces = [text.splitlines(keepends=True) for text in texts]
    common = reduce(lambda shared, each: [shared[n] for n in _shared(shared, each)], pieces)
    return [_cell(each, set(_shared(each, common))) for each in pieces]


def _shared(ours: list[str], theirs: list[str]) -> list[int]:
    """The places of our pieces that they have too."""
    if max(len(ours), len(theirs)) > FINEST:
        held = set(theirs)
        return [n for n, piece in enumerate(ours) if piece in held]
    blocks = SequenceMatcher(None, ours, theirs).get_matching_blocks()
    return [n for start, _, size in blocks for n in range(start, start + size)]


def _cell(pieces: list[str], shared: set[int]) -> Cell:
    def marked(n: int) -> bool:
        # A space that happens to match does not split a phrase.
        between = pieces[n] == " " and 0 < n < len(pieces) - 1 and not shared & {n - 1, n + 1}
        return n not in shared or between

    runs = groupby(range(len(pieces)), marked)
    return [("".join(pieces[n] for n in run), differs) for differs, run in runs]
