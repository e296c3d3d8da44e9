"""What a follower of the ledger is made of: events in, messages out, and no I/O of its own."""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from .base import Json, canonical
from .events import Event
from .messages import Derived

PAGE_BYTES = 400_000

Answer = Callable[[Json], Json]


class Core:
    kinds: ClassVar[frozenset[str]]
    """The kinds of event that it reads."""

    def apply(self, event: Event) -> None:
        raise NotImplementedError

    def emit(self) -> Iterable[Derived]:
        """What it has to say about all that was applied since it was last asked."""
        return ()

    def answers(self) -> Mapping[str, Answer]:
        """The requests that it serves, by topic. Whatever an answer changes is rolled back."""
        return {}


def paged(items: Iterable[tuple[str | int, Json]]) -> Json:
    """As many items as fit one reply. Each comes with the `page` that would start at it."""
    taken: list[Json] = []
    size = 0
    for page, item in items:
        size += len(canonical(item))
        if taken and size > PAGE_BYTES:
            return {"items": taken, "next": page}
        taken.append(item)
    return {"items": taken}
