"""Markdown as headings, tables and flowing text, with line numbers. It knows of no layout."""

import re
from dataclasses import dataclass, field
from typing import Literal

BULLET = r"\s*(?:[-*+]|\d+[.)])(?:\s+|$)"


@dataclass
class Line:
    number: int
    kind: Literal["prose", "code", "row"]
    text: str


@dataclass
class Section:
    title: str
    number: int
    level: int
    body: list[Line] = field(default_factory=list[Line])
    children: "list[Section]" = field(default_factory=lambda: list[Section]())


def outline(text: str) -> Section:
    """The document as a tree of headings, without its comments."""
    text = re.sub(r"<!--.*?(?:-->|\Z)", lambda c: "\n" * c[0].count("\n"), text, flags=re.S)
    trail: list[Section] = [Section("", 1, 0)]
    fence = ""
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if line.startswith(fence or ("```", "~~~")):
            fence = "" if fence else line[:3]
        elif fence:
            trail[-1].body.append(Line(number, "code", raw))
        elif heading := re.fullmatch(r"(#{1,6})(?:\s+|(?=[A-Z]))(.*)", line):
            section = Section(heading[2].rstrip("# "), number, len(heading[1]))
            trail = [parent for parent in trail if parent.level < section.level]
            trail[-1].children.append(section)
            trail.append(section)
        elif line.startswith("|"):
            trail[-1].body.append(Line(number, "row", line))
        elif not re.fullmatch(r"-{3,}|\*{3,}|_{3,}|={3,}", line):
            trail[-1].body.append(Line(number, "prose", re.sub(r"^\s*> ?", "", raw.rstrip())))
    return trail[0]


def table_rows(lines: list[Line]) -> list[tuple[int, list[str]]]:
    """A table's header and rows, as cells."""
    rows = [line for line in lines if line.kind == "row" and line.text.strip("|-: \t")]
    split = ((row.number, re.sub(r"^\||(?<!\\)\|$", "", row.text)) for row in rows)
    return [
        (n, [c.replace("\\|", "|").strip() for c in re.split(r"(?<!\\)\|", t)]) for n, t in split
    ]


def flow(lines: list[Line]) -> str:
    """Lines as one text. As in any Markdown, a wrapped line continues the one before it."""
    text = ""
    for before, line in zip([None, *lines], lines, strict=False):
        runs_on = before and before.kind == line.kind == "prose" and before.text and line.text
        text += " " if runs_on and not re.match(BULLET, line.text) else "\n"
        text += line.text if line.kind == "code" else line.text.strip()
    return text.strip()
