"""Measuring SQL on a real database: is a rewrite right, and is it faster?"""

from .connect import open_database
from .database import Database
from .flags import scan
from .rewrites import verify

__all__ = ["Database", "open_database", "scan", "verify"]
