"""`advise`."""

from typing import Annotated

import typer

from ...contracts.access import KB
from .session import Session, command, group

app = group("")


@command(app)
async def advise(
    session: Session,
    text: Annotated[str, typer.Argument(help="A goal, or an error message.")] = "",
    scope: Annotated[str | None, typer.Option(help="An intent type, or sql:DIALECT.")] = None,
    budget: Annotated[
        int, typer.Option(metavar="TOKENS", min=1, help="The most it may take.")
    ] = 600,
) -> None:
    """Print advice that is ready for a prompt."""
    async with session.connect() as bus:
        advice = await bus.ask(KB, "advise", {"text": text, "scope": scope, "budget": budget})
    session.show(advice, advice["text"])
