"""The client for programs that are not async."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from ..contracts.errors import LoreError
from .attempt import Underway
from .client import Client

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._call(lambda client: method(client, *args, **kwargs))  # pyright: ignore[reportPrivateUsage]

    return call


class BlockingClient:
    """`Client`, with its event loop on a thread of its own: `with BlockingClient() as lore`."""

    def __init__(
        self, home: str | Path | None = None, *, nats: str | None = None, user: str | None = None
    ) -> None:
        self._client = Client(home, nats=nats, user=user)
        self._portal: BlockingPortal | None = None

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            portal = exits.enter_context(start_blocking_portal())
            exits.enter_context(portal.wrap_async_context_manager(self._client))
            self._portal, self._exits = portal, exits.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._portal = None
        self._exits.__exit__(*failure)

    def _opened(self) -> BlockingPortal:
        if self._portal is None:
            raise LoreError("this client is not open; use it as: with BlockingClient() as lore")
        return self._portal

    def _call(self, work: Callable[[Client], Coroutine[Any, Any, T]]) -> T:
        return self._opened().call(partial(work, self._client))

    def attempt(
        self, goal: str | None = None, *, budget: int = 600, **fields: Any
    ) -> AbstractContextManager[Underway]:
        """`with lore.attempt(goal) as attempt`: fetch advice, and record how the work went."""
        portal = self._opened()
        return portal.wrap_async_context_manager(
            self._client.attempt(goal, budget=budget, **fields)
        )

    record = _blocking(Client.record)
    flush = _blocking(Client.flush)
    settle = _blocking(Client.settle)
    advise = _blocking(Client.advise)
    query = _blocking(Client.query)
    why = _blocking(Client.why)
    propose = _blocking(Client.propose)
    pull = _blocking(Client.pull)
    atoms = _blocking(Client.atoms)
    predict = _blocking(Client.predict)
    route = _blocking(Client.route)
    complete = _blocking(Client.complete)
