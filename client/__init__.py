"""What users import. Importing it starts no thread, opens no socket and loads no extra."""

from ..contracts.entries import Entry
from ..contracts.errors import LoreError, Refused, Unreachable
from ..contracts.messages import Receipt
from ..contracts.outcome import Outcome
from ..contracts.requests import Advice, Standing
from .blocking import BlockingClient
from .client import Client

__all__ = [
    "Advice",
    "BlockingClient",
    "Client",
    "Entry",
    "LoreError",
    "Outcome",
    "Receipt",
    "Refused",
    "Standing",
    "Unreachable",
]
