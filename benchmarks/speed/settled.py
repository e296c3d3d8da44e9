"""From outcomes to settled knowledge with every agent running, beside mem0 storing the texts."""

import asyncio

from . import peers, workload
from .figures import Figure, in_turns
from .system import System, feed


def measure(scale: float) -> list[Figure]:
    outcomes = list(workload.outcomes(int(20_000 * scale)))

    def lorebus() -> float:
        with System() as system:
            return len(outcomes) / asyncio.run(feed(system, outcomes, settle=True))

    ours, mem0 = in_turns(lorebus, lambda: peers.rate("with_mem0", len(outcomes) // 20))
    name = "Outcomes to settled knowledge"
    return [Figure(name, ours, "mem0, `add(infer=False)`", mem0, "/s", at_least=10)]
