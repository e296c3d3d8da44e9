"""How long `advise` takes while another process records as fast as the ledger takes it."""

import asyncio
import multiprocessing
import time
from multiprocessing.synchronize import Event
from pathlib import Path
from statistics import quantiles

from lorebus.client import Client

from . import workload
from .figures import Figure
from .system import System, feed

PAUSE_S = 0.01


def measure(scale: float) -> list[Figure]:
    known, asks = int(20_000 * scale), max(200, int(1000 * scale))
    processes = multiprocessing.get_context("spawn")
    with System(apart=True) as system:
        asyncio.run(feed(system, workload.outcomes(known), settle=True))
        idle = asyncio.run(_p99(system, asks))
        flowing = processes.Event()
        flood = processes.Process(target=_flood, args=(system.home, known, flowing))
        flood.start()
        try:
            flowing.wait(120)
            busy = asyncio.run(_p99(system, asks))
            if not (flowing.is_set() and flood.is_alive()):
                raise RuntimeError("no outcomes were flowing")
        finally:
            flood.kill()
            flood.join()
    return [Figure("`advise` p99 during full-rate intake", busy, "idle", idle, " ms", at_most=5)]


async def _p99(system: System, asks: int) -> float:
    """In milliseconds, over the goals of the first outcomes, each asked in its scope."""
    took, advised = [], 0
    async with system.client() as lore:
        for task in workload.outcomes(asks):
            began = time.perf_counter()
            advice = await lore.advise(task["goal"], scope=task["intent_type"])
            took.append(1000 * (time.perf_counter() - began))
            advised += bool(advice.entries)
            await asyncio.sleep(PAUSE_S)
    if advised < asks / 2:
        raise RuntimeError(f"only {advised} of {asks} goals got advice")
    return quantiles(took, n=100)[98]


def _flood(home: Path, start: int, flowing: Event) -> None:
    async def record() -> None:
        async with Client(home) as lore:
            for number, outcome in enumerate(workload.outcomes(10**9, start=start)):
                await lore.record(outcome)
                if number == 2000:
                    flowing.set()

    asyncio.run(record())
