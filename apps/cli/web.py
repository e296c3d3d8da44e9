"""`web`, `link` and `token`."""

from .session import group

app = group("")
