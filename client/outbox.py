"""Packing outcomes into messages, and holding each one until the ledger's receipt.

Whatever gathers while one message is on its way goes in the next, so batches grow with the load
and a lone record waits for nothing.
"""

import asyncio
import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, Self, TypeVar

from ..bus import tracing
from ..bus.connection import Bus
from ..bus.serving import Progress
from ..contracts.errors import LoreError, Refused, Unreachable
from ..contracts.messages import Rejection
from .masking import mask, may_hold_secret

T = TypeVar("T")

BATCH_BYTES = 1_000_000
BUFFER_BYTES = 8 << 20


@dataclass
class Delivered(Generic[T]):
    accepted: int = 0
    duplicates: int = 0
    rejected: list[tuple[T, Rejection]] = field(default_factory=list[tuple[T, Rejection]])


class Outbox(Generic[T]):
    """Each record carries a tag, by which its sender knows it if it is refused."""

    def __init__(self, bus: Bus, kind: str = "outcome") -> None:
        self.seq = 0
        self.delivered = Delivered[T]()
        self._bus, self._kind, self._progress = bus, kind, Progress()
        self._waiting = deque[tuple[bytes, T, tracing.Trace]]()
        self._bytes = self._unyielded = self._added = self._settled = 0
        self._sender: asyncio.Task[None] | None = None
        self._trouble: LoreError | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                await self.flush()
        finally:
            await self.close()

    async def put(self, line: bytes, tag: T) -> None:
        """Add a record. While the buffer is full this waits, and that is the push back."""
        while self._bytes >= BUFFER_BYTES:
            await self._advance()
        self._waiting.append((masked(line), tag, tracing.current()))
        self._bytes += len(self._waiting[-1][0])
        self._added += 1
        self._unyielded += len(line)
        self._send()
        if self._unyielded > 16 << 10:  # or a tight loop would starve the sender
            self._unyielded = 0
            await asyncio.sleep(0)

    async def flush(self) -> None:
        """Wait until the ledger has answered for everything that was put before this call."""
        added = self._added
        while self._settled < added:
            await self._advance()

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])

    def _send(self) -> None:
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._drain())

    async def _advance(self) -> None:
        """Wait for the next receipt, or raise what keeps it from coming. The records stay."""
        settled, self._trouble = self._settled, None
        self._send()
        await self._progress.until(lambda: self._settled > settled or bool(self._trouble), None)
        if self._settled == settled:
            raise self._explained()

    def _explained(self) -> LoreError:
        if isinstance(self._trouble, Refused):
            return Refused(str(self._trouble), self._trouble.code)
        unconfirmed = f"{len(self._waiting):,} records are not confirmed, and are safe to resend"
        return Unreachable(f"{self._trouble} ({unconfirmed})")

    async def _drain(self) -> None:
        while self._waiting:
            batch = list(islice(self._waiting, self._batch_size()))
            traces = [trace for _, _, trace in batch]
            batch = batch[: tracing.fitting(traces)]
            try:
                lines = [line for line, _, _ in batch]
                receipt = await self._bus.publish(self._kind, lines, traces[: len(batch)])
            except LoreError as error:
                self._trouble = error
                self._progress.notify()
                if isinstance(error, Unreachable):
                    continue
                return
            for _ in batch:
                self._bytes -= len(self._waiting.popleft()[0])
            self.seq = max(self.seq, receipt.seq)
            self.delivered.accepted += receipt.accepted
            self.delivered.duplicates += receipt.duplicates
            for rejection in receipt.rejected:
                self.delivered.rejected.append(
                    (batch[min(rejection.line, len(batch)) - 1][1], rejection)
                )
            self._settled += len(batch)
            self._progress.notify()

    def _batch_size(self) -> int:
        room = min(BATCH_BYTES, self._bus.max_bytes - tracing.LINE_TRACES_BYTES)
        for count, (line, _, _) in enumerate(self._waiting):
            room -= len(line) + 1
            if room < 0:
                return max(count, 1)
        return len(self._waiting)


def masked(line: bytes) -> bytes:
    """A record with its secrets masked. A line that is no JSON is masked as text."""
    if not may_hold_secret(line):
        return line
    with suppress(ValueError, RecursionError, LoreError):
        record = json.loads(line)
        safe = mask(record)
        return line if safe == record else json.dumps(safe).encode()
    return mask(line.decode(errors="replace")).encode()
