"""Decides which requests the server admits, and when and where each one runs.

A request passes three steps. Each counts its size in characters, which is its `cost`.

1. Admission. A unary call is refused when its queue is full. A stream is slowed instead: the
   server stops reading it until enough of its responses have been written.
2. Queueing. Short and long records have separate queues. In each, the calls take turns.
3. Batching. A lane is a thread or a process that runs the models. A free lane takes one long
   record, or short ones up to a batch. There is no timer: a single record runs at once, and
   batches fill by themselves when the models are the bottleneck.

All operations share the same queues, lanes and limits. Everything here runs on the event loop.
"""

import asyncio
import enum
import heapq
import itertools
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mner.batching import TOKEN_BUDGET, in_batches
from mner.records import ErrorCode
from mner_server.messages import EncodedResponse, ParsedRequest
from mner_server.metrics import Metrics

_log = logging.getLogger(__name__)

# A record that costs more would delay the short ones behind it, so it goes in the long queue.
LONG_CHARACTERS = 4 * TOKEN_BUDGET
# What the express lane takes at once: a few milliseconds of work.
_EXPRESS_CHARACTERS = 1024
# A record runs once in its batch and twice alone, so a worker killed from outside fails no record.
_MAX_ATTEMPTS = 3


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much work the server holds, and for how long."""

    streams: int = 256
    # In each of the two queues. Streams slow down from half of it, and past it unary calls fail.
    queued_characters: int = 4_000_000
    # For each worker, what may be read from one stream and not yet written back: two batches
    # running, one waiting and one being written.
    stream_batches: int = 4
    # The time to answer what was admitted before a stop. Kubernetes allows 30 by default.
    drain_seconds: float = 25
    # A thread or a worker that stands still for this long is replaced. See `watchdog.py`.
    hang_seconds: float = 20


class OverloadedError(Exception):
    """The server is at one of its limits, and did not admit the call."""


class Lane(Protocol):
    """A thread or a process that runs the models, on one batch at a time."""

    async def run_batch(self, batch: Sequence[ParsedRequest]) -> list[EncodedResponse] | None:
        """Returns a response for each request, or `None` if `cancel_batch` stopped the work."""

    def cancel_batch(self) -> None:
        """Stops the batch in hand at its next checkpoint."""


class LaneRole(enum.Flag):
    """Which records a lane takes."""

    SHORT = enum.auto()
    BACKLOG = enum.auto()  # short ones, but only when a full batch of them is waiting
    EXPRESS = enum.auto()  # small unary calls, but only when they would wait for a batch to end
    LONG = enum.auto()
    ALL = SHORT | LONG


@dataclass(slots=True)
class QueuedRequest:
    """An admitted request, and the future of its response."""

    parsed: ParsedRequest
    response: asyncio.Future[EncodedResponse] = field(default_factory=asyncio.Future)
    number: int = field(default_factory=itertools.count().__next__)
    admitted_at: float = field(default_factory=time.monotonic)
    failed_attempts: int = 0


# For one call, the time on each queue's clock at which its last request ends.
FinishTimes = dict["FairQueue", int]


class FairQueue:
    """A queue in which calls take turns by characters, however much each has sent.

    This is start-time fair queueing. A request starts where its call's last one ends, or at the
    clock if that is later. The earliest start goes first and sets the clock. So a new call is
    next, whatever the others have waiting.
    """

    def __init__(self) -> None:
        self.characters = 0
        self._clock = 0
        self._starts: list[tuple[int, int]] = []
        self._requests: dict[int, QueuedRequest] = {}

    def __len__(self) -> int:
        return len(self._requests)

    def __contains__(self, queued: QueuedRequest) -> bool:
        return queued.number in self._requests

    def push(self, queued: QueuedRequest, finish_times: FinishTimes) -> None:
        start = max(self._clock, finish_times.get(self, 0))
        finish_times[self] = start + queued.parsed.cost
        heapq.heappush(self._starts, (start, queued.number))
        self._requests[queued.number] = queued
        self.characters += queued.parsed.cost

    def pop(self) -> QueuedRequest:
        while True:
            start, number = heapq.heappop(self._starts)
            if queued := self._requests.get(number):
                self._clock = start
                self.discard(queued)
                return queued

    def discard(self, queued: QueuedRequest) -> None:
        if self._requests.pop(queued.number, None):
            self.characters -= queued.parsed.cost


class _StreamBudget:
    """Limits what has been read from one stream and not yet written back.

    It accepts any one cost while it is not full. So the largest record fits, and the total never
    exceeds the limit by more than one record.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._has_room = asyncio.Event()

    async def wait_for_room(self) -> None:
        while self._used >= self._limit:
            self._has_room.clear()
            await self._has_room.wait()

    def take(self, cost: int) -> None:
        self._used += cost

    def release(self, cost: int) -> None:
        self._used -= cost
        if self._used < self._limit:
            self._has_room.set()


def _is_long(parsed: ParsedRequest) -> bool:
    return parsed.cost > LONG_CHARACTERS


class Scheduler:
    """Takes requests from all calls, and gives them in batches to the lanes."""

    def __init__(
        self,
        *,
        limits: Limits,
        workers: int,
        metrics: Metrics,
        batch_characters: int = TOKEN_BUDGET,
    ) -> None:
        self._batch_characters = batch_characters
        self._limits = limits
        self._workers = workers
        self._metrics = metrics
        self._short, self._long = FairQueue(), FairQueue()
        self._small_calls: dict[int, QueuedRequest] = {}  # unary, and not yet answered
        self._retries: deque[QueuedRequest] = deque()
        self._stream_readers: set[asyncio.Task[None]] = set()
        self._running: dict[Lane, list[QueuedRequest]] = {}
        self._lanes = self._lanes_on_long = 0
        self._changed = asyncio.Event()
        metrics.queued.labels("short").set_function(lambda: self._short.characters)
        metrics.queued.labels("long").set_function(lambda: self._long.characters)
        metrics.streams.set_function(lambda: len(self._stream_readers))

    # Admission

    async def answer_one(self, parsed: ParsedRequest) -> EncodedResponse:
        """Answers a unary call. Raises `OverloadedError` if its queue is full."""
        if self._queue_for(parsed).characters >= self._limits.queued_characters:
            remedy = f"try again later, or use {parsed.rpc.stream_method}"
            raise OverloadedError(f"the server's queue is full; {remedy}")
        queued = self.submit(parsed, FinishTimes())
        if parsed.cost <= _EXPRESS_CHARACTERS:
            self._small_calls[queued.number] = queued
        try:
            return await queued.response
        finally:
            self._small_calls.pop(queued.number, None)
            self.withdraw(queued)

    async def answer_stream(
        self, requests: AsyncIterator[ParsedRequest], write: Callable[[bytes], Awaitable[None]]
    ) -> bool:
        """Writes a response for each request, in order. Returns whether it read them all.

        It returns false after `stop_reading`, and raises `OverloadedError` if too many streams
        are open. The budget is released only when a response is written, so a caller that reads
        slowly also slows the reading of its own requests.
        """
        if len(self._stream_readers) >= self._limits.streams:
            raise OverloadedError(
                f"the server has its limit of {self._limits.streams} streams open"
            )
        budget = _StreamBudget(self._limits.stream_batches * self._batch_characters * self._workers)
        admitted: asyncio.Queue[QueuedRequest | None] = asyncio.Queue()  # ends with `None`
        reader = asyncio.create_task(self._read_stream(requests, budget, admitted))
        reader.add_done_callback(lambda _: admitted.put_nowait(None))
        self._stream_readers.add(reader)
        try:
            while queued := await admitted.get():
                try:
                    await write((await queued.response).data)
                finally:
                    self.withdraw(queued)
                budget.release(queued.parsed.cost)
            if reader.cancelled():
                return False
            await reader  # raises what the reader raised
            return True
        finally:
            self._stream_readers.remove(reader)
            reader.cancel()
            while not admitted.empty():
                if queued := admitted.get_nowait():
                    self.withdraw(queued)

    def stop_reading(self) -> None:
        """Reads no more from the open streams. What they have sent so far is still answered."""
        for reader in self._stream_readers:
            reader.cancel()

    async def _read_stream(
        self,
        requests: AsyncIterator[ParsedRequest],
        budget: _StreamBudget,
        admitted: asyncio.Queue[QueuedRequest | None],
    ) -> None:
        finish_times = FinishTimes()
        async for parsed in requests:
            queued = self.submit(parsed, finish_times)
            admitted.put_nowait(queued)
            budget.take(parsed.cost)
            # The queue's other half is kept for unary calls, which cannot be slowed.
            if self._queue_for(parsed).characters >= self._limits.queued_characters / 2:
                await asyncio.wait([queued.response])
            await budget.wait_for_room()

    # Queueing

    def submit(self, parsed: ParsedRequest, finish_times: FinishTimes) -> QueuedRequest:
        """Queues a request, or answers it at once if it is not valid."""
        queued = QueuedRequest(parsed)
        if refusal := parsed.request.refusal():
            self._finish(queued, parsed.respond(refusal))
        else:
            self._queue_for(parsed).push(queued, finish_times)
            self._changed.set()
        return queued

    def withdraw(self, queued: QueuedRequest) -> None:
        """Removes a request whose caller no longer waits, and stops a batch that nobody wants."""
        queued.response.cancel()
        if not queued.response.cancelled():
            return
        self._queue_for(queued.parsed).discard(queued)
        for lane, batch in self._running.items():
            if all(each.response.cancelled() for each in batch):
                lane.cancel_batch()

    def _queue_for(self, parsed: ParsedRequest) -> FairQueue:
        return self._long if _is_long(parsed) else self._short

    @property
    def _has_backlog(self) -> bool:
        return self._short.characters >= self._batch_characters

    # Batching

    @staticmethod
    def plan_thread_lanes(cores: int) -> list[LaneRole]:
        """Returns the lanes of a server without workers. A worker is one lane that takes all."""
        with_cores_to_share = [LaneRole.BACKLOG, LaneRole.EXPRESS] if cores > 1 else []
        return [LaneRole.SHORT, LaneRole.LONG, *with_cores_to_share]

    def share_cores(self, role: LaneRole, cores: int) -> int:
        """Returns how many cores a thread lane should use for the batch that it has just taken.

        A single record is fastest on all the cores. A backlog is faster as two batches on half of
        them each, because one's Python then runs during the other's arithmetic.
        """
        if role != LaneRole.LONG and (len(self._running) > 1 or self._has_backlog):
            return max(cores // 2, 1)
        return cores

    async def run_lane(self, lane: Lane, role: LaneRole = LaneRole.ALL) -> None:
        """Gives batches to one lane until it fails or is cancelled. Another then gets its batch."""
        self._lanes += 1
        try:
            while True:
                while not (batch := self._next_batch(role)):
                    self._changed.clear()
                    await self._changed.wait()
                await self._run(lane, batch)
        finally:
            self._lanes -= 1
            self._changed.set()

    def _next_batch(self, role: LaneRole) -> list[QueuedRequest]:
        """Takes a retry alone, or else a long record alone, or else a batch of short records."""
        if role == LaneRole.EXPRESS:
            return self._next_express_batch()
        # Long records leave one lane free, unless there is only one.
        takes_long = LaneRole.LONG in role and self._lanes_on_long < max(self._lanes - 1, 1)
        for queued in list(self._retries):
            if queued.response.cancelled():
                self._retries.remove(queued)
            elif takes_long or not _is_long(queued.parsed):
                self._retries.remove(queued)
                return [queued]
        if takes_long and self._long:
            return [self._long.pop()]
        batch: list[QueuedRequest] = []
        cost = 0
        takes_short = LaneRole.SHORT in role or (LaneRole.BACKLOG in role and self._has_backlog)
        while takes_short and self._short and cost < self._batch_characters:
            batch.append(self._short.pop())
            cost += batch[-1].parsed.cost
        return batch

    def _next_express_batch(self) -> list[QueuedRequest]:
        """Takes the small unary calls that wait, oldest first, if other lanes are at work."""
        waiting = (each for each in self._small_calls.values() if each in self._short)
        batches = in_batches(waiting, lambda each: each.parsed.cost, _EXPRESS_CHARACTERS)
        batch = next(batches, []) if self._running else []
        for queued in batch:
            self._short.discard(queued)
        return batch

    async def _run(self, lane: Lane, batch: list[QueuedRequest]) -> None:
        requests = [queued.parsed for queued in batch]
        is_long = _is_long(requests[0])
        fill = sum(each.cost for each in requests) / self._batch_characters
        self._metrics.batch_fill.observe(min(fill, 1))
        self._running[lane] = batch
        self._lanes_on_long += is_long
        try:
            responses = await lane.run_batch(requests)
        except BaseException:
            for queued in batch:
                self._retry_or_fail(queued)
            raise
        finally:
            del self._running[lane]
            self._lanes_on_long -= is_long
        if responses is not None:
            for queued, response in zip(batch, responses, strict=True):
                self._finish(queued, response)

    def _retry_or_fail(self, queued: QueuedRequest) -> None:
        queued.failed_attempts += 1
        if queued.failed_attempts < _MAX_ATTEMPTS:
            self._retries.append(queued)
        elif not queued.response.cancelled():
            message = "the model crashed or hung whenever it ran this record"
            _log.error(message, extra={"event": "record_failed"})
            self._finish(queued, queued.parsed.fail(ErrorCode.INTERNAL, message))

    def _finish(self, queued: QueuedRequest, response: EncodedResponse) -> None:
        if queued.response.cancelled():
            return
        queued.response.set_result(response)
        self._metrics.latency.observe(time.monotonic() - queued.admitted_at)
        if response.error:
            self._metrics.errors.labels(response.error.code).inc()
        else:
            characters = len(queued.parsed.request.record.text)
            self._metrics.records.labels(response.model).inc()
            self._metrics.characters.labels(response.model).inc(characters)
