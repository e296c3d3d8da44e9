"""The root cause of an error: its first line, with what varies between cases masked."""

import re


def root_cause(message: str) -> str:
    """The cause that `message` shares with its like, or "" where it has no text."""
    line = next((line for line in message.splitlines() if line.strip()), "")
    return " ".join(re.sub(r"\"[^\"]*\"|'[^']*'|\S*[\d/]\S*", "<*>", line).split())
