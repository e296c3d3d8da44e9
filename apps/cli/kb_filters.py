"""The options by which `kb list` and `kb search` select entries."""

import inspect
from typing import Annotated, NamedTuple

import typer

from .session import Command

AsOf = Annotated[str | None, typer.Option(metavar="TIME|SEQ", help="As things stood then.")]
_RANGE = "N|LOW..HIGH"


class _Filters(NamedTuple):
    """Each is the field of a `Query` that has its name."""

    kb_type: Annotated[
        str | None, typer.Option("--type", metavar="TYPE", help="Only this entry type.")
    ] = None
    status: Annotated[str, typer.Option(help="active, proposed, rejected, deprecated or all.")] = (
        "active"
    )
    scope: Annotated[str | None, typer.Option(help="Only this scope.")] = None
    tags: Annotated[
        list[str] | None, typer.Option("--tag", help="With this tag; may be repeated.")
    ] = None
    complexity: Annotated[
        str | None, typer.Option(metavar=_RANGE, help="Only entries for such complexity.")
    ] = None
    entropy: Annotated[
        str | None, typer.Option(metavar=_RANGE, help="Only entries for such entropy.")
    ] = None
    language: Annotated[
        str | None, typer.Option(help="Only tactics and modules in this language.")
    ] = None
    module: Annotated[
        str | None, typer.Option(metavar="PATH", help="Only entries about this module.")
    ] = None
    metric: Annotated[
        str | None, typer.Option(help="Only estimators of this, such as p_success.")
    ] = None
    as_of: AsOf = None


def filtered(work: Command) -> Command:
    """Give a command these options in the place of its `**filters`."""
    *own, _ = inspect.signature(work).parameters.values()
    filters = inspect.signature(_Filters).parameters.values()
    vars(work)["__signature__"] = inspect.Signature([*own, *filters])
    return work
