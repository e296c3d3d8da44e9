"""Knowing for certain that every part has had its say."""

from collections.abc import Callable
from itertools import count

from ..contracts.access import LEDGER, PARTS
from ..contracts.base import Json
from .connection import Bus

ROUNDS = 10
"""More than the longest chain of cause and effect: outcome, evidence, proposal, verdict…"""


async def settle(bus: Bus, watch: Callable[[str, int], None] = lambda part, head: None) -> int:
    """Wait until every part is at the ledger's head with nothing left to say, and return the head.

    While others keep publishing the head never rests. Then this returns once everything that was
    in the ledger at the call has had all its effects.
    """
    first = ledger = await _caught_up(bus)
    for rounds in count(1):
        head = ledger["cursor"]
        for part in PARTS[1:]:
            watch(part, head)
            await bus.ask(part, "status", {"min_seq": head})
        ledger = await _caught_up(bus)
        if ledger["cursor"] == head or (rounds >= ROUNDS and ledger["inputs"] != first["inputs"]):
            break
    return ledger["cursor"]


async def _caught_up(bus: Bus) -> Json:
    return await bus.ask(LEDGER, "status", {"drain": True})
