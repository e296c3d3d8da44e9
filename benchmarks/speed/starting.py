"""How long a new interpreter takes to be of use, beside one that imports nats and pydantic."""

import subprocess
import sys
import time
from functools import partial

from .figures import Figure, in_turns
from .system import LOREBUS, clean_environment

# `import pydantic` alone loads next to nothing: it waits until a name is asked for.
FLOOR = "import nats; from pydantic import BaseModel"


def measure(scale: float) -> list[Figure]:
    python = [sys.executable, "-c"]
    commands = [*python, FLOOR], [*python, "import lorebus.client"], [*LOREBUS, "--help"]
    floor, client, helping = in_turns(*(partial(_ms, each) for each in commands), rounds=15)
    return [
        Figure(name, ours, "importing nats and pydantic", floor, " ms", at_most=2)
        for name, ours in (("`import lorebus.client`", client), ("`lorebus --help`", helping))
    ]


def _ms(argv: list[str]) -> float:
    began = time.perf_counter()
    subprocess.check_output(argv, env=clean_environment())
    return (time.perf_counter() - began) * 1000
