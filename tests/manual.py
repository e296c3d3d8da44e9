"""Doing what a page of the manual says.

Its `sh` and `python` blocks run in order, in the test's folder. A `text` block is what was printed
before it, with `…` for whatever is left out. A block marked `not-run` installs something, or needs
what only a user has, such as a provider's key.
"""

import io
import re
import shlex
import subprocess
from contextlib import redirect_stdout

_PLAIN_COMMAND = re.compile(r"^lorebus ([^|>$\n]*)$", re.M)


def follow(page, system):
    """Returns how many blocks ran."""
    printed, names, ran = "", {"__name__": "__main__"}, 0
    for language, block in re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.M):
        if language == "sh":
            printed += _shell(block, system)
        elif language == "python":
            with redirect_stdout(io.StringIO()) as out:
                exec(compile(block, page.name, "exec"), names)
            printed += out.getvalue()
        elif language == "text":
            shown = ".*".join(re.escape(piece.strip()) for piece in block.split("…"))
            assert re.search(shown, printed, re.S), f"{block}\nis not in\n{printed}"
        ran += language in ("sh", "python")
    return ran


def _shell(block, system):
    """Plain commands of lorebus run in this process, which is much quicker."""
    printed = ""
    for index, piece in enumerate(_PLAIN_COMMAND.split(block)):
        if index % 2:
            words = shlex.split(piece, comments=True)
            case = system.json("approvals")[0]["id"] if "CASE" in words else ""
            printed += system.text(*(case if word == "CASE" else word for word in words))
        elif piece.strip():
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", piece], capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            printed += done.stdout.decode()
    return printed
