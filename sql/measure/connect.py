"""Opening a database by its path or URL. No message repeats a target that may hold a password."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

from ...contracts.errors import MissingExtra, Refused
from .database import Database


def open_database(target: str | Path) -> AbstractContextManager[Database]:
    """A DuckDB file or a `postgresql://` URL, for use in a `with` statement."""
    text = str(target).strip()
    if url := re.match(r"postgres(?:ql)?://(.*)", text, re.IGNORECASE | re.DOTALL):
        try:
            from .postgres import open_postgres
        except ImportError:
            raise MissingExtra("postgres", "Measuring on PostgreSQL") from None
        return open_postgres(f"postgresql://{url[1]}")
    if re.search(r":/|:.*@|password\s*=", text, re.IGNORECASE) and not Path(text).is_file():
        raise Refused(
            "the database is neither a DuckDB file nor a PostgreSQL URL; "
            "give a path, or postgresql://USER@HOST:PORT/NAME"
        )
    from .duck import open_duckdb

    return open_duckdb(Path(text).expanduser())
