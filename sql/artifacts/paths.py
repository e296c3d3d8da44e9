"""Dotted paths into JSON of any shape. A path that leads nowhere gives nothing, never an error."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

from ...contracts.base import Json


def join(*parts: object) -> str:
    return ".".join(str(part) for part in parts if part != "")


def fields(value: object) -> Json:
    return cast("Json", value) if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else []


def get(data: object, path: str) -> Any:
    for name in filter(None, path.split(".")):
        data = fields(data).get(name)
    return data


def select(data: object, pattern: str) -> Iterator[tuple[str, Any]]:
    """Each path that a pattern like `gaps.*.id` stands for, with its value or None."""
    head, star, tail = pattern.partition("*")
    if not star:
        yield pattern, get(data, pattern)
        return
    for index, item in enumerate(items(get(data, head))):
        for path, value in select(item, tail.lstrip(".")):
            yield join(head.rstrip("."), index, path), value


def put(data: Json, path: str, value: object) -> None:
    """Set a value, unless something that is no object stands in its way."""
    *parents, name = path.split(".")
    for parent in parents:
        if data.get(parent) is None:
            data[parent] = {}
        data = fields(data[parent])
    data[name] = value


def take(data: Json, path: str) -> Any:
    """Remove a value, and the objects that this leaves empty."""
    name, _, rest = path.partition(".")
    if not rest:
        return data.pop(name, None)
    inner = fields(data.get(name))
    value = take(inner, rest)
    if value is not None and not inner:
        del data[name]
    return value


_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")([ \t]*:)?|[][{},\n]|[^][{},\s]+')


def json_lines(text: str) -> dict[str, int]:
    """The line on which each path of a valid JSON text starts."""
    lines: dict[str, int] = {}
    path: list[str | int] = []
    line = 1
    for token in _TOKEN.finditer(text):
        if token[0] == "\n":
            line += 1
        elif token[0] in ("]", "}"):
            path.pop()
        elif token[0] == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else ""
        else:
            if token[2]:
                path[-1] = json.loads(token[1])
            lines.setdefault(join(*path), line)
            if token[0] in ("[", "{"):
                path.append(0 if token[0] == "[" else "")
    return lines
