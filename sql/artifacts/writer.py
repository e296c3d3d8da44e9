"""JSON to Markdown, by a layout, so that the reader gives the same JSON back.

A character that would be misread becomes an entity, and what has no slot goes under `More`.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from ...contracts.base import Json
from .paths import get, take
from .slots import MORE, NONE, Blank, Slot, index, key, row_of

_MISREAD = (
    r"^(?=([`*]).*\1$).",  # Emphasis around a whole value is dropped on reading.
    r"^\s|\s\Z|[\x00-\x09\x0b-\x1f\x7f-\x9f]",
    r"&(?=#)|<(?=br|!--)",
    r"\[(?=TODO)|^T(?=ODO)",
)
_IN_CELL = r"\|"
_IN_LIST = rf"^(?={NONE}$)."


def write(data: Json, slots: tuple[Slot, ...], level: int = 2) -> Iterator[str]:
    """The paragraphs for one object, which is used up."""
    values = [(s, take(data, s.path)) for s in slots if get(data, s.path) not in (None, "")]
    for slot, value in [*(pair for pair in values if not pair[0].titled), *_rest(data, slots)]:
        yield f"**{slot.label}**:{_body(slot, value)}"
    for slot, value in (pair for pair in values if pair[0].titled):
        yield f"{'#' * level} {slot.label}"
        if slot.kind == "section":
            yield from write(value, slot.slots, level + 1)
        elif slot.kind == "metrics":
            rows = [
                row_of((s.label, _escape(v, _IN_CELL)))
                for s, v in _cells(value, slot.slots).items()
            ]
            yield "\n".join(["| Item | Value |", "|---|---|", *rows])
        elif slot.kind == "blocks":
            for block in value:
                name = block[slot.slots[0].path]
                if re.fullmatch(slot.patterns[0], name):  # The heading says it well enough.
                    del block[slot.slots[0].path]
                yield f"{'#' * (level + 1)} {_escape(name)}"
                yield from write(block, slot.slots, level + 2)
        else:
            yield _body(slot, value).strip()


def _rest(data: Json, slots: tuple[Slot, ...]) -> Iterator[tuple[Slot, Any]]:
    """What no slot took: plain texts under their own names, and all else as JSON."""
    known = index(slots)
    for name, value in sorted(data.items()):
        plain = re.fullmatch(r"[a-z]+(_[a-z]+)*", name) and key(name) not in known
        if plain and value and isinstance(value, str):
            yield Slot(name.replace("_", " ").capitalize(), name), data.pop(name)
    if data:
        yield MORE, json.dumps(data, ensure_ascii=False, sort_keys=True)


def _cells(data: Json, slots: tuple[Slot, ...]) -> dict[Slot, Any]:
    cells = {slot: data.pop(slot.path) for slot in slots if data.get(slot.path) not in (None, "")}
    return cells | dict(_rest(data, slots))


def _body(slot: Slot, value: Any) -> str:
    if slot.kind == "text":
        return f" {_escape(value)}"
    if slot.kind == "list":
        return "".join(f"\n- {_escape(item, _IN_LIST)}" for item in value) or " none"
    rows = [_cells(row, slot.slots) for row in value]
    used = dict.fromkeys(column for row in rows for column in row) or slot.slots
    columns = [*(c for c in slot.slots if c in used), *(c for c in used if c not in slot.slots)]
    lines = [row_of(_escape(row.get(column, ""), _IN_CELL) for column in columns) for row in rows]
    return "\n".join(["\n", row_of(c.label for c in columns), "|" + "---|" * len(columns), *lines])


def _escape(value: object, *also: str) -> str:
    risky = re.compile("|".join((*_MISREAD, *also)), re.I | re.S)
    text = risky.sub(lambda found: f"&#{ord(found[0])};", str(value)).replace("\n", "<br>")
    return f"[TODO: {text}]" if isinstance(value, Blank) else text
