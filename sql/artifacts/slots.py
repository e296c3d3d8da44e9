"""A Markdown layout is a tuple of slots. One reader and one writer follow every layout."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Slot:
    """Where a labelled part of a document goes. The first of its `labels` is the one written."""

    labels: str
    path: str
    kind: Literal["text", "list", "table", "section", "metrics", "blocks"] = "text"
    slots: tuple["Slot", ...] = ()  # A table's columns, or the fields of a section or a block.
    titled: bool = False  # Written as a heading.
    patterns: tuple[str, ...] = ()  # Their named groups read fields out of a block's heading.

    @property
    def label(self) -> str:
        return self.labels.partition("|")[0]


class Blank(str):
    """A hint at what the analyst has to write."""


MORE = Slot("More", "")
NONE = r"\(?(?:none(?: yet)?|n/a|[-—–])\)?\.?"  # Stands for an empty list.


def key(label: str) -> str:
    """A label without what may vary: case, spacing, punctuation, numbering and brackets."""
    return re.sub(r"^\W*\d+[.)]|\([^()]*\)|[\W_]", "", label.lower())


def index(slots: tuple[Slot, ...]) -> dict[str, list[Slot]]:
    named: dict[str, list[Slot]] = {}
    for slot in (*slots, MORE):
        for label in {key(label) for label in slot.labels.split("|")}:
            named.setdefault(label, []).append(slot)
    return {key(slot.path): [slot] for slot in slots} | named


def row_of(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
