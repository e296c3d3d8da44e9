"""`demo`, `up`, `run` and `status`: keeping the system running."""

import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated

import anyio
import typer

from ...bus.connection import Bus
from ...client.connecting import reach
from ...contracts.access import LEDGER, PARTS
from ...contracts.base import Json, parse
from ...contracts.errors import Unreachable
from .session import Session, command, group

app = group("")

SERVER = "server"
Trusting = Annotated[
    bool, typer.Option("--trust-server", help="Govern even if --nats does not enforce identity.")
]


@command(app)
async def demo(session: Session) -> None:
    """Watch a small swarm learn from SQL rewrites that it measures, in a home of its own."""
    from ..demo.story import tell_story

    story = await tell_story(session.note if session.json else partial(session.show, None))
    if session.json:
        session.show(story, "")


@command(app)
async def up(
    session: Session,
    without: Annotated[
        list[str] | None, typer.Option(metavar="ROLE", help="Leave a part to `lorebus run`.")
    ] = None,
    trust_server: Trusting = False,
) -> None:
    """Run the server and every part, until interrupted."""
    left_out = set(map(_part, without or ()))
    await _serve(session, [part for part in PARTS if part not in left_out], trust_server, own=True)


@command(app)
async def run(
    session: Session,
    role: Annotated[str, typer.Argument(help=f"One of: {', '.join((SERVER, *PARTS))}.")],
    trust_server: Trusting = False,
) -> None:
    """Run one part as a process of its own, until interrupted."""
    alone = role.lower() == SERVER
    await _serve(session, [] if alone else [_part(role)], trust_server, own=alone)


def _part(name: str) -> str:
    if (part := name.lower().replace("_", "-")) not in PARTS:
        raise typer.BadParameter(f"{name!r} is no role; use one of {', '.join(PARTS)}")
    return part


async def _serve(session: Session, parts: Sequence[str], trusting: bool, *, own: bool) -> None:
    """With `own`, this process is the home's supervisor. Otherwise it joins whichever is."""
    from ..parts import check_server, run_parts
    from ..supervisor import supervising, until_signalled

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    home = session.home
    async with anyio.create_task_group() as tasks, AsyncExitStack() as held:
        tasks.start_soon(until_signalled, tasks.cancel_scope)
        if own and not session.outside:
            url = await held.enter_async_context(supervising(home, parts, session.note))
        else:
            url = (await held.enter_async_context(reach(home, session.nats, session.note, ()))).url
            if session.outside and not (trusting or home.settings.trust_server):
                await check_server(home, url)
            running = await held.enter_async_context(anyio.create_task_group())
            await running.start(run_parts, home, url, parts)
        address = home.login(url).url
        what = ", ".join(parts) or "the server alone"
        text = f"Ready at {address}, running {what}. The home is {home.path}. Ctrl-C stops it."
        session.show({"url": address, "parts": parts, "home": str(home.path)}, text)
        await anyio.sleep_forever()


@command(app)
async def status(session: Session) -> None:
    """Show how far each part has followed the ledger."""
    async with session.connect() as bus:
        states = {part: await _ask(bus, part) for part in reversed(PARTS)}
    ledger = states[LEDGER] or {}
    head = ledger.get("cursor")
    rows: Json = {}
    lines = [f"{bus.login.url}, space {bus.login.space}"]
    for part in PARTS:
        state = states[part]
        lag = None if state is None or head is None else head - state["cursor"]
        lag, unit = (ledger.get("unread"), "messages") if part == LEDGER else (lag, "events")
        rows[part] = {"running": state is not None, "cursor": state and state["cursor"], "lag": lag}
        behind = "" if lag is None else f", {lag:,} {unit} behind"
        told = f"at event {state['cursor']:,}{behind}" if state else f"absent: lorebus run {part}"
        lines.append(f"  {part:22}{told}")
    if None in states.values():
        session.fail()
    session.show({"url": bus.login.url, "head": head, "parts": rows}, "\n".join(lines))


async def _ask(bus: Bus, part: str) -> Json | None:
    try:
        return parse(await bus.insist(partial(bus.ask_once, part, "status", {}), patience=0.3))
    except Unreachable:
        return None
