"""The `lorebus` command."""

import io
import sys

from . import (
    advising,
    approving,
    atoms,
    correcting,
    kb,
    learning,
    ledger,
    planning,
    running,
    serving,
    sql,
    users,
)
from .session import group

app = group("A memory for agent swarms that has to be convinced. Start with: lorebus demo")
for commands in (learning, advising, planning, approving, correcting, running, serving):
    app.registered_commands += commands.app.registered_commands
app.add_typer(kb.app, name="kb")
app.add_typer(atoms.app, name="atoms")
app.add_typer(sql.app, name="sql")
app.add_typer(ledger.app, name="ledger")
app.add_typer(users.app, name="users")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="lorebus")
