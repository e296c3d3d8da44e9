"""`backup`, `restore` and `doctor`."""

from .session import group

app = group("")
