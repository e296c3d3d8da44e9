"""From outcomes to settled knowledge with every agent running, beside mem0 storing the texts.

Settling has a cost that does not grow with the outcomes: fitting, and judging every entry once.
So there is a short run in one process, and a long one that can use every core.
"""

import asyncio
from functools import partial

from . import peers, workload
from .figures import Figure, in_turns
from .system import System, feed

PEER = "mem0, `add(infer=False)`"


def measure(scale: float) -> list[Figure]:
    few, many = int(20_000 * scale), int(100_000 * scale)
    together, mem0 = in_turns(partial(_rate, few), lambda: peers.rate("with_mem0", few // 20))
    rates = {
        f"{few:,} outcomes to settled knowledge, in one process": together,
        f"{many:,} outcomes, each role in its own": _rate(many, apart=True),
    }
    return [Figure(name, ours, PEER, mem0, "/s", at_least=10) for name, ours in rates.items()]


def _rate(count: int, *, apart: bool = False) -> float:
    outcomes = workload.ready(count)
    with System(apart=apart) as system:
        return count / asyncio.run(feed(system, outcomes, settle=True))
