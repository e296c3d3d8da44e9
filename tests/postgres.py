"""A real PostgreSQL for the tests, in a temporary folder, on a free loopback port.

Import the fixture: `from postgres import postgres_url`. Each module that does gets a new server.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def server_folder():
    """Debian keeps the server's programs off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.resolve().parent for path in found), default=None)


@contextmanager
def running_postgres(programs):
    """Yield the URL of a new server's superuser."""
    # PostgreSQL will not run as root.
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="lorebus-postgres-") as name:
        folder, password = Path(name), secrets.token_hex(8)
        (folder / "password").write_text(password)
        if user:
            for path in (folder, folder / "password"):
                os.chown(path, user["user"], user["group"])
        setup = "-D data -U owner --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs / "initdb", *setup.split()],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **user,
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = ["-h", "127.0.0.1", "-p", str(port := probe.getsockname()[1])]
        command = [programs / "postgres", "-D", "data", "-F", "-k", "", *address]
        with (folder / "log").open("w") as log:
            server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, **user)
        try:
            deadline = time.monotonic() + 60
            while subprocess.run([programs / "pg_isready", "-q", *address]).returncode:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"PostgreSQL did not start:\n{(folder / 'log').read_text()}")
                time.sleep(0.02)
            yield f"postgresql://owner:{password}@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


@pytest.fixture(scope="module")
def postgres_url():
    pytest.importorskip("psycopg", reason="no psycopg: install the 'postgres' extra")
    programs = server_folder()
    if programs is None:
        pytest.skip("no PostgreSQL server: install it, and put initdb on the PATH")
    with running_postgres(programs) as url:
        yield url


def execute(url, sql):
    """Run statements with the URL's full rights."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(sql)
