"""The ledger consumer: reads the stream into the chain, and serves receipts and events."""

import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial

import aiosqlite
import anyio
from anyio import to_thread
from nats.errors import Error as NatsError

from ...bus.connection import Bus, NotYet
from ...bus.database import Writer
from ...bus.home import Home
from ...bus.serving import Progress, serve
from ...bus.stream import Stream, StreamInfo
from ...contracts.access import LEDGER, STREAM
from ...contracts.base import Json, canonical, validate
from ...contracts.errors import Refused, Unreachable
from ...contracts.messages import Genesis
from ...contracts.requests import Events, Receipts
from . import reading
from .admission import Admission
from .chain import Chain, Place

log = logging.getLogger(__name__)


async def run(bus: Bus, home: Home, started: Callable[[], None]) -> None:
    path = home.database(LEDGER)
    async with Writer.of(path) as writer:
        chain = await writer.call(lambda: Chain(path))
        try:
            admission = await writer.call(lambda: Admission(chain))
            async with (
                Bus.connect(home.login(bus.login.url, STREAM)) as keeper,
                aiosqlite.connect(reading.read_only(path), uri=True) as reader,
            ):
                ledger = Ledger(bus, home, Stream(keeper), writer, chain, admission, reader)
                await ledger.run(started)
        finally:
            writer.finally_call(chain.db.close)


class Ledger:
    def __init__(
        self,
        bus: Bus,
        home: Home,
        stream: Stream,
        writer: Writer,
        chain: Chain,
        admission: Admission,
        reader: aiosqlite.Connection,
    ) -> None:
        self._bus, self._home, self._stream, self._reader = bus, home, stream, reader
        self._writer, self._chain, self._admission = writer, chain, admission
        self._head, self._progress = chain.head, Progress()
        # While one read has a cursor open, another on the connection would see its old snapshot.
        self._reading = anyio.Lock()
        self._place: Place | None = None
        self._outages = 0
        self._dirty_file = self._dirty_stream = False

    async def run(self, started: Callable[[], None]) -> None:
        handlers = {
            "status": self._status,
            "receipt": self._receipt,
            "events": self._events,
            "verify": self._verify,
        }
        await self._bus.insist(self._resume)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(serve, self._bus, handlers, started)
            while True:
                try:
                    await self._consume(self._place or await self._resume())
                except Unreachable as error:
                    log.info("reading the stream again: %s", error)
                    self._place = None
                    await anyio.sleep(0.1)

    async def _resume(self) -> Place:
        """Find the ledger's place in the stream as it is now."""
        self._outages = self._stream.bus.outages
        genesis = canonical(Genesis(approver=self._home.credentials().owner).dump())
        info = await self._stream.ensure(genesis, self._home.settings.stream_bytes)
        place = await self._writer.call(self._chain.place)
        if place is None or place.stream != info.mark:
            self._check_whole(info, 0)
            place = await self._writer.call(partial(self._chain.begin_epoch, info.mark))
        elif await self._rewound(place, info):
            log.warning("the stream lost messages that the ledger has; going on by their times")
            place = await self._writer.call(partial(self._chain.begin_epoch, info.mark, place.ts))
        elif place.message or not place.ts:
            self._check_whole(info, place.message)
        owed = await self._writer.call(partial(self._chain.owes_scrub, place, info.first))
        self._dirty_file = self._dirty_stream = owed or self._dirty_stream
        self._place = place
        self._progress.notify()
        return place

    def _check_whole(self, info: StreamInfo, read: int) -> None:
        if info.first > read + 1:
            raise Refused(
                f"the ledger has read {read} messages of the stream, which now starts at "
                f"{info.first}; put back a later copy of {self._home.database(LEDGER)}"
            )

    async def _rewound(self, place: Place, info: StreamInfo) -> bool:
        """After a power cut a server may forget its last messages, and use their numbers again."""
        if place.message > info.last:
            return True
        stored = await self._stream.time_of(place.message) if place.message else None
        return stored not in (None, place.ts)

    async def _consume(self, place: Place) -> None:
        unchecked = 0
        async with aclosing(self._stream.read(place.message or place.ts or 0)) as batches:
            async for batch in batches:
                if batch:
                    erased = await self._writer.call(
                        partial(self._admission.admit, place.epoch, batch)
                    )
                    self._dirty_file |= erased
                    self._dirty_stream |= erased
                    place.message, place.ts = batch[-1].seq, batch[-1].ts
                    await self._announce()
                    unchecked += sum(len(message.body) for message in batch)
                if (
                    not batch
                    or self._dirty_stream
                    or unchecked > self._home.settings.stream_bytes / 8
                ):
                    unchecked = 0
                    await self._tidy(place)
                self._progress.notify()

    async def _announce(self) -> None:
        if self._head != self._chain.head:
            self._head = self._chain.head
            with suppress(NatsError):
                await self._bus.nats.publish(
                    self._bus.subjects.head, canonical({"seq": self._head})
                )
        self._progress.notify()

    async def _tidy(self, place: Place) -> None:
        """Purge the stream of what the ledger has, to erase a text or to make room."""
        scrubbed = not self._dirty_file or await self._writer.call(self._chain.scrub)
        info = await self._stream.info()
        if info.mark != place.stream:
            raise Unreachable("the stream was made anew")
        if scrubbed and (self._dirty_stream or info.size > self._home.settings.stream_bytes / 2):
            await self._stream.purge(place.message)
            # A purge that leaves messages may leave their neighbours' bytes in a shared block.
            self._dirty_stream &= (await self._stream.info()).messages > 0
            self._dirty_file = False

    def _has_read(self, message: int) -> bool:
        sure = self._outages == self._stream.bus.outages
        return sure and self._place is not None and self._place.message >= message

    async def _wait_for(self, message: int) -> Place:
        if not await self._progress.until(lambda: self._has_read(message)) or not self._place:
            raise NotYet(f"the ledger has read the stream only up to event {self._head}")
        return self._place

    async def _status(self, _: str, request: Json) -> Json:
        try:
            last = (await self._stream.info()).last
        except Unreachable as error:
            raise NotYet(f"the ledger cannot reach the stream: {error}") from None
        if request.get("drain"):
            await self._wait_for(last)
            await self._progress.until(lambda: not self._dirty_stream)
            if self._dirty_file:
                spent = time.monotonic() - (self._writer.busy_since or time.monotonic())
                raise NotYet(f"the ledger is {spent:.0f} s into erasing; is its file open?")
        unread = max(0, last - self._place.message) if self._place else None
        return {"cursor": self._head, "unread": unread, "inputs": self._admission.inputs}

    async def _receipt(self, user: str, request: Json) -> Json:
        wanted = validate(Receipts, request)
        place = await self._wait_for(wanted.message)
        async with self._reading:
            return await reading.receipt(self._reader, place.epoch, user, wanted)

    async def _events(self, _: str, request: Json) -> bytes:
        wanted = validate(Events, request)
        if not await self._progress.until(lambda: self._head >= max(wanted.min_seq, 1)):
            raise NotYet(f"the ledger is only at event {self._head}")
        async with self._reading:
            return await reading.page(self._reader, wanted, self._head, self._bus.max_bytes)

    async def _verify(self, _: str, request: Json) -> Json:
        path = self._home.database(LEDGER)
        return await to_thread.run_sync(reading.verify, path, abandon_on_cancel=True)
