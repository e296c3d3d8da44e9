import os
from functools import cache
from pathlib import Path

import pytest
import typer.main
import typer.testing
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Typer would build every command anew for each call.
typer.testing._get_command = cache(typer.main.get_command)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public evaluation data, which is no part of this repository."""
    path = Path(os.environ.get("EVALUATION_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not path.is_dir():
        pytest.skip("no evaluation data: set EVALUATION_DATA to its folder")
    return path


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LOREBUS_", "OTEL_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def stopped(tmp_path):
    """A system that the test starts, with settings of its own."""
    from harness import System

    system = System(tmp_path)
    yield system
    system.stop()


@pytest.fixture
def system(stopped):
    return stopped.start(approver="ada", embedding_model="none")
