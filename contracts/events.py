"""Ledger events, and the hash chain over them.

An event is a header and a payload. The header holds what the lifecycle needs, as names, numbers
and hashes, and can never change. The payload holds the text, and can be erased. The chain covers
the header, which includes the payload's hash.
"""

from datetime import datetime

from .base import Json, Model, sha256
from .errors import Refused

EVENT_FORMAT = 1
RULES = 1
"""The version of the rules by which the KB is folded from the ledger."""

NO_HASH = "0" * 64
DECISIONS = frozenset({"decision", "estimator_approved", "policy_changed"})


class Event(Model):
    v: int
    seq: int
    ts: datetime
    kind: str
    sender: str
    id: str
    facts: Json | None = None
    quotes: list[int] | None = None
    """The records whose text this event repeats. Erasing one of them erases this one too."""
    payload_hash: str
    hash: str
    traceparent: str | None = None
    payload: Json | None = None
    """None once it is erased."""


def link(previous: str, header: bytes) -> str:
    """The hash of an event, from its header and the hash of the event before it."""
    return sha256(previous.encode() + header)


class Page(Model):
    """A stretch of the ledger. On the wire it is this, and then one line for each event."""

    head: int
    through: int
    """Where the next page starts. Events of kinds that were not asked for may lie before it."""
    after_hash: str | None = None
    through_hash: str | None = None
    events: list[Event] = []


def read_page(data: bytes) -> Page:
    first, *lines = data.split(b"\n")
    page = Page.model_validate_json(first)
    page.events = [Event.model_validate_json(line) for line in lines]
    for event in page.events:
        rules = (event.facts or {}).get("rules", RULES) if event.kind == "genesis" else RULES
        if event.v > EVENT_FORMAT or rules > RULES:
            raise Refused(f"event {event.seq} was written by a newer lorebus; upgrade this one")
    return page
