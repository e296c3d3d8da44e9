from anyio.abc import TaskGroup

from ...bus.follower import Follower
from ...bus.home import Home
from ...bus.serving import Handler
from .core import Router


def handlers(follower: Follower[Router], home: Home, tasks: TaskGroup) -> dict[str, Handler]:
    return {}
