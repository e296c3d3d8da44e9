"""PostgreSQL: each query has a read-only transaction of its own, which is rolled back.

The extended protocol admits one statement. A superuser's queries run as `pg_read_all_data`, which
has no right to the server's files. No message holds the password.
"""

import math
import re
from collections.abc import Generator
from contextlib import closing, contextmanager
from itertools import islice
from time import perf_counter
from typing import cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import error_from_result
from psycopg.types.string import TextLoader

from ...contracts.errors import Refused
from ...contracts.text import clip
from .database import MAX_ROWS, Database, Malformed, QueryFailed, Row, Run, Settings, TimedOut

# Whatever has an effect is VOLATILE: set_config, pg_read_file, lo_export, dblink, query_to_xml.
# The few contrib functions that run a string as SQL without being so are added by name.
_UNSAFE = """
    SELECT lower(proname),
           bool_or(lanname IN ('internal', 'c') OR pronamespace = 'pg_catalog'::regnamespace)
    FROM pg_proc JOIN pg_language l ON l.oid = prolang
    WHERE (provolatile = 'v' OR proname ~ '^(crosstab[234]?|connectby|xpath_table)$')
      AND prorettype <> 'trigger'::regtype AND 'internal'::regtype <> ALL (proargtypes)
      AND proname !~ '^(random|gen_random_uuid|clock_timestamp|timeofday|pg_sleep)$'
    GROUP BY 1
"""
_WHO = """
    SELECT current_setting('server_version'),
           (SELECT bool_or(rolsuper) FROM pg_roles WHERE rolname IN (session_user, current_user)),
           (SELECT string_agg(quote_ident(s), ',') FROM unnest(current_schemas(false)) AS s)
"""
_WORD = re.compile(r"[^\W\d]\w*")
_SET_LOCAL = "SELECT pg_catalog.set_config(k, v, true) FROM unnest(%s::text[], %s::text[]) s(k, v)"


class Postgres(Database):
    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        self._connection = connection
        self._chunk = 1000 if psycopg.capabilities.has_stream_chunked() else 1
        self._confined: Settings = {}
        connection.read_only = True
        for kind in ("date", "timestamp", "timestamptz"):  # Python has no date for 'infinity'.
            connection.adapters.register_loader(kind, TextLoader)
        ((version, superuser, schemas),) = self.query(_WHO)
        self.dialect = "postgresql"
        self.version = version.split()[0]
        if superuser:
            if connection.info.server_version < 140000:
                raise Refused("before PostgreSQL 14, connect as a user who is no superuser")
            # The lesser role must see the same tables, and all of their rows or an error.
            self._confined = {
                "search_path": schemas or "",
                "row_security": "off",
                "role": "pg_read_all_data",
            }
        self._unsafe: dict[str, bool] = {row[0]: row[1] for row in self.query(_UNSAFE)}

    def columns(self, sql: str, timeout_s: float) -> list[str]:
        with self._session(timeout_s, {}):
            wire = self._connection.pgconn
            result = wire.prepare(b"", sql.encode())
            if result.status == psycopg.pq.ExecStatus.COMMAND_OK:
                result = wire.describe_prepared(b"")
            if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
                raise error_from_result(result)
        if not result.nfields:
            raise Malformed("semantic", "only a query that returns columns can be measured")
        return [(result.fname(i) or b"").decode() for i in range(result.nfields)]

    def run(self, sql: str, timeout_s: float, settings: Settings | None = None) -> Run:
        # Streamed, so that a runaway join cannot fill our memory. A server-side cursor would do
        # that too, but the planner gives a cursor another plan, and never a parallel one.
        with self._session(timeout_s, settings or {}) as cursor:
            start = perf_counter()
            stream = cursor.stream(sql.encode(), size=self._chunk)
            with closing(cast("Generator[Row]", stream)) as rows:  # Closing cancels the query.
                return Run(list(islice(rows, MAX_ROWS + 1)), perf_counter() - start)

    def unsafe_functions(self, sql: str, original: str) -> set[str]:
        # Every word counts, even in a string or a comment, so that no difference between our
        # lexer and the server's can hide a name. `(argument).name` is a call as well.
        if 'u&"' in sql.lower():
            return {'something in U&"…" escapes'}
        words, trusted = (set(_WORD.findall(text.lower())) for text in (sql, original))
        return {
            name
            for name, built_in in self._unsafe.items()
            if name in words and (built_in or name not in trusted)
        }

    @contextmanager
    def _session(self, timeout_s: float, settings: Settings) -> Generator[psycopg.Cursor[Row]]:
        local = {
            **settings,
            **self._confined,
            "standard_conforming_strings": "on",
            "statement_timeout": str(math.ceil(timeout_s * 1000)),
        }
        try:
            with self._connection.transaction(force_rollback=True):
                yield self._connection.execute(_SET_LOCAL, [list(local), list(local.values())])
        except psycopg.errors.QueryCanceled:
            raise TimedOut(timeout_s) from None
        except psycopg.Error as error:
            if self._connection.closed:
                raise Refused("the connection to PostgreSQL was lost; check the server") from None
            state = error.sqlstate or ""
            if state == "42601":
                raise Malformed("syntax", str(error)) from None
            raise QueryFailed(
                "semantic" if state[:2] == "42" else "execution", str(error)
            ) from None


@contextmanager
def open_postgres(url: str) -> Generator[Database]:
    with closing(_connect(url)) as connection:
        yield Postgres(connection)


def _connect(url: str) -> psycopg.Connection[Row]:
    unreadable = Refused(
        "the PostgreSQL URL cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "and percent-encode any @ / % or space within a part"
    )
    # libpq would take the rest of such a password for a host or a name, and quote it back.
    if re.search(r"[@/].*@", url.removeprefix("postgresql://"), re.DOTALL):
        raise unreadable
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise unreadable from None
    try:
        return psycopg.connect(
            url,
            autocommit=True,
            prepare_threshold=None,
            client_encoding="utf8",
            connect_timeout=options.get("connect_timeout", 10),
        )
    except (psycopg.Error, UnicodeError) as error:
        message = str(error)
        if password := options.get("password"):
            message = message.replace(str(password), "***")
    raise Refused(f"cannot connect to PostgreSQL ({clip(message, 300)}); check the URL")
