"""The runner that every follower shares.

It reads the ledger by sequence number, hands the events to a core, and publishes what the core has
to say. Broadcasts only wake it: the cursor is the truth. State, cursor and outbox are committed
together, and the outbox is cleared on the ledger's receipt, so a crash at any point repeats
messages, which the ledger drops, and loses none.
"""

import logging
import sqlite3
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import anyio
from nats.aio.msg import Msg

from ..contracts.base import Json, canonical, validate
from ..contracts.core import Core, Job
from ..contracts.errors import Unreachable
from ..contracts.events import NO_HASH, Event, Page
from ..contracts.messages import Derived
from ..contracts.requests import Read
from ..contracts.tables import ordinal
from . import telemetry, tracing
from .connection import Bus, NotYet
from .database import Writer, is_damage
from .lineage import Lineage
from .serving import Handler, Progress, serve
from .state import State

log = logging.getLogger(__name__)
C = TypeVar("C", bound=Core)
Made = TypeVar("Made", bound=Core)
T = TypeVar("T")

COALESCE_S = 1.0
"""A core speaks at most this often, unless someone is waiting for the system to settle."""
IDLE_S = 2.0
PATIENT_S = 60.0
"""How long a ledger that never rests can put off a patient core's jobs."""

_NOT_THE_CORES = (sqlite3.Error, OSError, MemoryError)
"""Faults of the machine, for which nothing may be left out."""


@dataclass
class Cursor:
    seq: int = 0
    hash: str = NO_HASH
    rebuilt_at: int | None = None
    """The ledger's head when this file was begun. Short of it, the core is left unasked."""
    left_out: list[int] = field(default_factory=list[int])
    """The latest events on which the core failed."""


@dataclass
class Mark:
    """How far some work has come, and how far someone is waiting for it to come."""

    seq: int = 0
    _wanted: int = 0

    def wish(self, seq: int) -> None:
        # The nearest wish comes first, so that one beyond the head holds nobody up.
        self._wanted = min(self._wanted, seq) if self._wanted > self.seq else seq

    def awaited(self, read: int) -> bool:
        return self.seq < self._wanted <= read


class Follower(Generic[C]):
    def __init__(self, bus: Bus, path: Path, writer: Writer, make: Callable[[State], C]) -> None:
        self.bus, self.progress = bus, Progress()
        self._path, self._writer, self._make = path, writer, make
        self._cursor, self._head = Cursor(), 0
        self._spoken, self._done = Mark(), Mark()
        self._news = self._unheard = True
        self._rebuild = self._prompt = False
        self._spoke = 0.0
        self._stirred = self._rested = time.monotonic()
        self._jobs: dict[str, float] = {}

    @staticmethod
    @asynccontextmanager
    async def open(
        bus: Bus, path: Path, make: Callable[[State], Made]
    ) -> AsyncGenerator["Follower[Made]"]:
        async with Writer.of(path) as writer:
            follower = Follower(bus, path, writer, make)
            await writer.call(follower._open)
            try:
                yield follower
            finally:
                writer.finally_call(lambda: follower._state.connection.close())

    async def run(self, started: Callable[[], None], **handlers: Handler) -> None:
        """Follow the ledger for ever, and serve the core's answers and these further topics."""
        handlers |= {"status": self._status, "rebuild": self._on_rebuild}
        handlers |= {topic: partial(self._answer, topic) for topic in self._core.answers()}
        await self.bus.nats.subscribe(self.bus.subjects.head, cb=self._on_head)  # pyright: ignore[reportUnknownMemberType]
        with telemetry.observed("lorebus.follower.lag", self._lag):
            async with anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(serve, self.bus, handlers, started)
                while True:
                    try:
                        await self._step()
                    except Unreachable as error:
                        log.warning("%s: %s", self.bus.login.name, error)
                    except sqlite3.DatabaseError as error:
                        self._mend(error)

    def _lag(self) -> list[tuple[float, dict[str, str]]]:
        return [(max(0, self._head - self._cursor.seq), {"lorebus.part": self.bus.login.name})]

    def _mend(self, error: sqlite3.DatabaseError) -> None:
        if not is_damage(error):
            raise error
        log.warning("rebuilding %s: %s", self._path, error)
        self._rebuild = True
        self._wake()

    async def read(self, question: Callable[[C], T], min_seq: int = 0) -> T:
        """Ask the core, once it has seen the ledger up to `min_seq`. Nothing is changed."""
        return await self._call(question, min_seq, keep=False)

    async def traces(self, seqs: Iterable[int]) -> list[str]:
        """The trace contexts in which these events were read."""
        return await self.read(lambda _: self._lineage.of(seqs))

    async def change(self, order: Callable[[C], T], min_seq: int = 0, *, urgent: bool = False) -> T:
        """Let something other than an event change the core, and then hear what it has to say."""
        result = await self._call(order, min_seq, keep=True)
        self._unheard, self._spoken.seq, self._done.seq = True, 0, 0
        self._prompt |= urgent
        self._wake()
        return result

    async def _call(self, use: Callable[[C], T], min_seq: int, *, keep: bool) -> T:
        def call() -> T:
            if not self._reached(min_seq):  # it may have begun to rebuild since
                raise self._behind()
            with self._state.transaction(keep=keep):
                return use(self._core)

        if not self._reached(min_seq):
            self._wake()
            await self.progress.until(lambda: self._reached(min_seq))
        try:
            return await self._writer.call(call)
        except sqlite3.DatabaseError as error:
            self._mend(error)
            raise self._behind() from None

    def _wake(self) -> None:
        self._news = True
        self.progress.notify()

    def _behind(self) -> NotYet:
        """Its words change while there is work in hand, so that whoever waits goes on waiting."""
        began = min(filter(None, [self._writer.busy_since, *self._jobs.values()]), default=None)
        busy = f", {time.monotonic() - began:.0f} s into some work" if began else ""
        return NotYet(f"the {self.bus.login.name} is only at event {self._cursor.seq}{busy}")

    def _reached(self, seq: int) -> bool:
        at = self._cursor
        return not self._rebuild and at.rebuilt_at is not None and at.seq >= max(seq, at.rebuilt_at)

    async def _step(self) -> None:
        self._news = False
        page = await self.bus.events(after=self._cursor.seq, kinds=self._kinds)
        self._head = page.head
        if why := self._outdated(page):
            log.info("%s: rebuilding, as %s", self.bus.login.name, why)
            await self._writer.call(self._start_afresh)
            return
        if page.through > self._cursor.seq or self._cursor.rebuilt_at is None:
            await self._writer.call(lambda: self._apply(page))
            self._unheard |= bool(page.events)
        caught_up = page.through >= page.head
        now = time.monotonic()
        quiet_s, self._stirred = now - self._spoke, now if page.events else self._stirred
        finishing = self._done.awaited(page.through)
        awaited = finishing or self._spoken.awaited(page.through)
        due = awaited or self._prompt or quiet_s >= (COALESCE_S if caught_up else 10 * COALESCE_S)
        if self._unheard and due and self._reached(0):
            ripe = finishing or now - self._stirred >= IDLE_S or now - self._rested >= PATIENT_S
            await self._speak(jobs=ripe or not self._core.patient)
            self._spoken.seq = page.through
        if not self._unheard:
            self._rested, self._spoken.seq = now, page.through
            self._done.seq = self._done.seq if self._jobs else page.through
        self.progress.notify()
        if caught_up:
            await self.progress.until(lambda: self._news, COALESCE_S if self._unheard else IDLE_S)

    def _outdated(self, page: Page) -> str | None:
        """Why the state must be built again from the start, if it must."""
        if self._rebuild:
            return "asked"
        if self._cursor.seq and page.after_hash != self._cursor.hash:
            return "the ledger is not the one that it was following"
        # Starting again is the one sure way to be rid of a text and of all that was made from it.
        since = page.head if self._cursor.rebuilt_at is None else self._cursor.rebuilt_at
        if any(event.kind == "erasure" and event.seq > since for event in page.events):
            return "a record was erased"
        return None

    def _open(self, *, afresh: bool = False) -> None:
        try:
            self._state = State(self._path, afresh=afresh)
            self._cursors = self._state.table("cursor", Cursor)
            self._outbox = self._state.table("outbox", tuple[str, str, tracing.Trace])
            self._lineage = Lineage(self._state, self.bus.login)
            self._core = self._make(self._state)
            self._cursor = self._cursors.get("") or Cursor()
        except sqlite3.DatabaseError as error:
            if afresh or isinstance(error, sqlite3.OperationalError):
                raise
            log.warning("rebuilding %s: %s", self._path, error)
            self._open(afresh=True)
        self._kinds = sorted({*self._core.kinds, "erasure"})

    def _start_afresh(self) -> None:
        self._cursor, self._unheard, self._rebuild = Cursor(), True, False
        self._spoken.seq = self._done.seq = 0
        self._state.connection.close()
        self._open(afresh=True)

    def _apply(self, page: Page) -> None:
        """An event on which the core fails is left out, or it would stall this part for ever."""
        cursor = replace(self._cursor, seq=page.through, hash=page.through_hash or NO_HASH)
        cursor.rebuilt_at = cursor.rebuilt_at or page.head
        events = [event for event in page.events if event.kind in self._core.kinds]
        while failed := self._try(events, cursor):
            events.remove(failed)
            cursor.left_out = [*cursor.left_out[-99:], failed.seq]
        self._cursor = cursor

    def _try(self, events: list[Event], cursor: Cursor) -> Event | None:
        event = None
        try:
            with self._state.transaction(), self._lineage.reading(events, cursor.rebuilt_at or 0):
                for event in events:
                    self._core.apply(event)
                event = None
                self._cursors.put("", cursor)
        except Exception as error:
            if event is None or isinstance(error, _NOT_THE_CORES):
                raise
            with tracing.continued(event.traceparent):
                log.exception("the %s left out event %s", self.bus.login.name, event.seq)
        return event

    async def _speak(self, *, jobs: bool) -> None:
        self._unheard, self._prompt = not jobs, False
        try:
            for job in await self._writer.call(partial(self._hear, jobs=jobs)):
                self._jobs[job.key] = time.monotonic()
                self._tasks.start_soon(self._work, job, self._core)
            await self._empty_outbox()
        except Unreachable:
            self._unheard = True
            raise
        self._spoke = time.monotonic() if self._cursor.seq > 1 else 0.0  # an empty space is no load

    async def _empty_outbox(self) -> None:
        while batch := await self._writer.call(self._next_batch):
            keys, kind, lines, traces = batch
            receipt = await self.bus.publish(kind, lines, traces)
            for rejection in receipt.rejected:
                if rejection.code != "erased":
                    log.error("the ledger refused a %s: %s", kind, rejection.reason)
            await self._writer.call(partial(self._clear, keys))

    def _hear(self, *, jobs: bool) -> list[Job[Any]]:
        with self._state.transaction():
            try:
                self._post(self._core.emit())
            except _NOT_THE_CORES:
                raise
            except Exception:
                # A core takes a matter off its list before it speaks of it, so only that is lost.
                log.exception("the %s failed to speak of one matter", self.bus.login.name)
                self._unheard = self._news = True
            return list(self._core.jobs(set(self._jobs))) if jobs else []

    async def _work(self, job: Job[Any], core: C) -> None:
        try:
            with tracing.Span(f"job {self.bus.login.name}", who=self.bus.login.name).running():
                result = await job.work()
        except Exception:
            log.exception("%s: the job %s failed", self.bus.login.name, job.key)
            result = None

        def finish() -> None:
            if core is self._core:  # or else the state was rebuilt, and the job will come again
                with self._state.transaction():
                    self._post(job.done(result))

        await self._writer.call(finish)
        del self._jobs[job.key]
        self._unheard = self._prompt = True
        self._wake()

    def _post(self, messages: Iterable[Derived]) -> None:
        last = next(self._outbox.scan(reverse=True), None)
        for place, message in enumerate(messages, int(last[0]) + 1 if last else 0):
            text, trace = canonical(message.dump()).decode(), self._lineage.created(message)
            self._outbox.put(ordinal(place), (message.kind, text, trace))

    def _next_batch(self) -> tuple[list[str], str, list[bytes], list[tracing.Trace]] | None:
        keys: list[str] = []
        lines: list[bytes] = []
        traces: list[tracing.Trace] = []
        kind, room = "", self.bus.max_bytes - tracing.LINE_TRACES_BYTES
        for key, (its_kind, text, trace) in self._outbox.scan():
            line = text.encode()[: self.bus.max_bytes - 1]  # the ledger refuses one that is cut
            room -= len(line) + 1
            if keys and (its_kind != kind or room < 0):
                break
            kind = its_kind
            keys.append(key)
            lines.append(line)
            traces.append(trace)
        count = tracing.fitting(traces)
        return (keys[:count], kind, lines[:count], traces[:count]) if keys else None

    def _clear(self, keys: list[str]) -> None:
        with self._state.transaction():
            for key in keys:
                self._outbox.delete(key)

    async def _on_head(self, _: Msg) -> None:
        self._wake()

    async def _status(self, _: str, request: Json) -> Json:
        """Answers once it has read to `min_seq` and had its say; with `jobs`, done those."""
        wanted, mark = (
            validate(Read, request).min_seq,
            self._done if request.get("jobs") else self._spoken,
        )
        if wanted > mark.seq:
            mark.wish(wanted)
            self._wake()
            if not await self.progress.until(lambda: mark.seq >= wanted):
                raise self._behind()
        at = self._cursor
        return {"cursor": at.seq, "done": self._done.seq, "left_out": at.left_out}

    async def _on_rebuild(self, _: str, request: Json) -> Json:
        self._rebuild = True
        self._wake()
        return {}

    async def _answer(self, topic: str, _: str, request: Json) -> Json:
        min_seq = validate(Read, request).min_seq
        return await self.read(lambda core: core.answers()[topic](request), min_seq)
