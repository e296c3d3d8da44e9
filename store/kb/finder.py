"""Finding entries: by their words and the goals behind them, and the strongest of a scope."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import cast

from ...bus.state import State
from ...contracts.base import short_hash
from ...contracts.entries import Entry
from ...contracts.lifecycle.states import Version
from ...contracts.telling import kind, merit
from ...contracts.text import fold
from ...contracts.topics import name_key
from ..words import Hit, Labels, WordIndex
from .shelf import Shelf

LONGEST_TEXT = 20_000


@dataclass
class Filed:
    stamp: str
    ranks: list[str]


class Finder:
    def __init__(self, state: State, shelf: Shelf) -> None:
        self._shelf, self._words = shelf, WordIndex(state.connection, "entry")
        self._goals = state.table("goals", list[str])
        self._filed = state.table("filed", Filed)
        self._ranks = state.table("ranks", str)

    def note_goals(self, topic: str, goals: list[str]) -> None:
        if goals != (self._goals.get(topic) or []):
            self._goals.put(topic, goals)
            for version in self._shelf.claiming(f"{topic}="):
                self.file(version)

    def file(self, version: Version) -> None:
        entry, before = self._shelf.entry(version), self._filed.get(version.key) or Filed("", [])
        goals = [goal for topic in version.topics for goal in self._goals.get(topic) or ()]
        # A pattern's pitfalls are other entries' words, and would be found in their place.
        own = entry.payload | {"known_pitfalls": entry.content.get("known_pitfalls")}
        body = "\n".join([*entry.tags, *goals, *_texts(own)])[:LONGEST_TEXT]
        labels = [f"type:{entry.kb_type}", f"kind:{kind(entry)}", f"status:{entry.status}"]
        labels += [f"scope:{scope}" for scope in entry.scopes]
        labels += [f"tag:{fold(tag)}" for tag in entry.tags]
        stamp = short_hash(entry.name, body, labels)
        if stamp != before.stamp:
            self._words.put(version.key, title=entry.name, body=body, labels=labels)
        grade, doubt = merit(entry)
        ranks = [
            f"{kind(entry)}/{scope}/{grade}/{doubt + 2:.4f}/{version.key}"
            for scope in ["", *map(name_key, entry.scopes)]
            if entry.status == "active"
        ]
        for rank in before.ranks:
            self._ranks.delete(rank)
        for rank in ranks:
            self._ranks.put(rank, version.key)
        self._filed.put(version.key, Filed(stamp, ranks))

    def search(self, text: str, labels: Labels, limit: int) -> list[tuple[Version, Hit]]:
        hits = self._words.search(text, labels=labels, limit=limit)
        return [(self._shelf.version(hit.key), hit) for hit in hits]

    def strongest(self, of_kind: str, scope: str | None, limit: int) -> list[Entry]:
        ranked = self._ranks.scan(f"{of_kind}/{name_key(scope) if scope else ''}/")
        return [self._shelf.entry(self._shelf.version(key)) for _, key in islice(ranked, limit)]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(cast(dict[str, object], value).values()))
    elif isinstance(value, list):
        for each in cast(list[object], value):
            yield from _texts(each)
