"""The `lorebus` command."""

import io
import os
import sys
import threading

from . import (
    advising,
    approving,
    atoms,
    cluster,
    correcting,
    kb,
    learning,
    ledger,
    planning,
    recovering,
    running,
    serving,
    sql,
    users,
    web,
)
from .session import group

app = group("A memory for agent swarms that has to be convinced. Start with: lorebus demo")
for commands in (
    learning,
    advising,
    planning,
    approving,
    correcting,
    running,
    recovering,
    serving,
    web,
):
    app.registered_commands += commands.app.registered_commands
app.add_typer(kb.app, name="kb")
app.add_typer(atoms.app, name="atoms")
app.add_typer(sql.app, name="sql")
app.add_typer(ledger.app, name="ledger")
app.add_typer(users.app, name="users")
app.add_typer(cluster.app, name="cluster")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="lorebus")
    except SystemExit as ending:
        # Python would wait for a thread that is still reading standard input, perhaps for ever.
        if ending.code and threading.active_count() > 1:
            sys.stdout.flush()
            os._exit(ending.code if isinstance(ending.code, int) else 1)
        raise
