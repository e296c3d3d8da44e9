"""The peers. Each is a script that takes a file of outcomes, and prints the seconds it took."""

import os
import subprocess
import tempfile
from pathlib import Path

from .. import workload
from ..system import clean_environment

PYTHON = Path(os.environ.get("PEERS_PYTHON", ".peers/bin/python"))


def rate(script: str, count: int, *arguments: str) -> float:
    """Outcomes a second. The script runs in an empty folder, in the peers' environment."""
    if not PYTHON.exists():
        raise SystemExit(f"{PYTHON} is missing; run `make bench`, or set PEERS_PYTHON")
    with tempfile.TemporaryDirectory(prefix="lorebus-peer-") as folder:
        outcomes = workload.write(Path(folder, "outcomes.jsonl"), count)
        argv = [PYTHON.absolute(), Path(__file__).with_name(f"{script}.py"), outcomes, *arguments]
        return count / float(subprocess.check_output(argv, cwd=folder, env=clean_environment()))
