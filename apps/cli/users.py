"""`users …`. A user's role is an event in the ledger; their password stays in the home."""

import time
from typing import Annotated

import anyio
import typer

from ...bus.connection import Bus
from ...bus.home import Login
from ...bus.server_config import accounts, write_accounts
from ...client import governing
from ...contracts.access import KB, User
from ...contracts.base import validate
from ...contracts.errors import Refused, Unreachable
from .session import Session, command, group

app = group("Add, list and remove users. Changes take effect at once.")


@command(app)
async def add(
    session: Session,
    name: str,
    role: Annotated[str, typer.Option(help="publisher, reader, proposer or approver.")],
    trust: Annotated[str, typer.Option(help="baseline, medium, high or highest.")] = "baseline",
) -> None:
    """Add a user, or change one's role and trust, and print their login."""
    try:
        user = validate(User, {"name": name, "role": role, "trust": trust})
    except Refused as refusal:
        raise typer.BadParameter(str(refusal)) from None
    async with session.connect() as bus:
        await governing.order(bus, "user", user.dump())
        with session.home.editing() as credentials:
            credentials.add(user.name, user.role)
        login = session.home.login(bus.login.url, user.name)
        await _take_effect(session, login, accepted=True)
    details = {"name": user.name, "role": user.role, "trust": user.trust, "url": login.url}
    details |= {"user": login.user, "password": login.password}
    details |= {"inbox_prefix": login.subjects.inbox(user.name)}
    session.show(details, "\n".join(f"{key:14}{value}" for key, value in details.items()))


@command(app, "list")
async def list_users(session: Session) -> None:
    """List the users, with their roles and trust."""
    async with session.connect() as bus:
        users = await bus.ask_all(KB, "users")
    session.show(users, "\n".join(f"{u['name']:24} {u['role']:10} {u['trust']}" for u in users))


@command(app)
async def remove(session: Session, name: str) -> None:
    """Remove a user, and end their connections. What they published stays; see `retract`."""
    user = validate(User, {"name": name})
    async with session.connect() as bus:
        if user.name == bus.login.name:
            raise Refused("you cannot remove yourself; act as another approver, with --as")
        await governing.order(bus, "user", user.dump())
        if user.name in session.home.credentials().accounts:
            login = session.home.login(bus.login.url, user.name)
            with session.home.editing() as credentials:
                del credentials.accounts[user.name]
                if credentials.owner == user.name:
                    credentials.owner = bus.login.name
            await _take_effect(session, login, accepted=False)
    session.show({"name": user.name, "removed": True}, f"Removed {user.name}.")


async def _take_effect(session: Session, login: Login, *, accepted: bool) -> None:
    """Wait until the home's own server has reloaded. Another server is its operator's to reload."""
    home = session.home
    if session.outside:
        session.note(f"Reload the NATS server, so that it reads {write_accounts(home)} again.")
        return
    deadline, config = time.monotonic() + home.settings.patience_s, home.path / "nats.conf"
    while (
        not config.read_text().endswith(accounts(home.credentials()))
        or await _accepts(login) != accepted
    ):
        if time.monotonic() > deadline:
            raise Unreachable(
                f"the server has not reloaded its users; see {home.path}/run/nats.log"
            )
        await anyio.sleep(0.03)


async def _accepts(login: Login) -> bool:
    try:
        async with Bus.connect(login):
            return True
    except Refused:
        return False
