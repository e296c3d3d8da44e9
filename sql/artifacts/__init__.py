"""SQL knowledge artifacts as text: loading, checking, exporting and the analyst's loop.

Nothing here touches a file. The caller passes (path, text) pairs and writes what comes back.
"""

from .actions import apply_session
from .check import check
from .draft import draft_session
from .entry import Artifact, Fault, Found
from .export import distinct, export
from .layouts import to_markdown
from .load import dialect_of, load, migrated

__all__ = [
    "Artifact",
    "Fault",
    "Found",
    "apply_session",
    "check",
    "dialect_of",
    "distinct",
    "draft_session",
    "export",
    "load",
    "migrated",
    "to_markdown",
]
