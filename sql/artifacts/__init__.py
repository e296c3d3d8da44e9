"""SQL knowledge artifacts as text: loading, checking, exporting and the analyst's loop.

Nothing here touches a file. The caller passes (path, text) pairs and writes what comes back.
"""

from .actions import Changes, apply_session
from .check import check
from .draft import draft_session
from .entry import Artifact, Fault, Found
from .export import export
from .layouts import to_markdown
from .load import Loaded, load

__all__ = [
    "Artifact",
    "Changes",
    "Fault",
    "Found",
    "Loaded",
    "apply_session",
    "check",
    "draft_session",
    "export",
    "load",
    "to_markdown",
]
