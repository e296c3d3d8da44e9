"""The router on the bus."""

from collections.abc import Callable

import anyio

from ...bus.connection import Bus
from ...bus.follower import Follower
from ...bus.home import Home
from ...contracts.access import ROUTER
from . import atom_desk, route_desk
from .core import Router


async def run(bus: Bus, home: Home, started: Callable[[], None]) -> None:
    path = home.database(ROUTER)
    async with (
        Follower.open(bus, path, lambda state: Router(state, home.settings)) as follower,
        anyio.create_task_group() as tasks,
    ):
        desks = [desk.handlers(follower, home, tasks) for desk in (atom_desk, route_desk)]
        await follower.run(started, **desks[0], **desks[1])
