"""Keeps a stream's records until they are answered, so that a new call can send them again."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic

from google.protobuf.message import Message

from mner.errors import ServerError
from mner.operations import OptionsT, ResultT
from mner.records import ErrorCode, RecordError
from mner.requests import Request
from mner.wire import Rpc

# How far the source is read ahead of the answers: enough to keep a few dozen workers busy.
READ_AHEAD_CHARACTERS = 500_000
# Limits the number of records in the buffer, however short they are.
_MIN_COST = 125
# After this many broken calls with no answer, the buffered records are sent one at a time.
_BREAKS_TO_ISOLATE = 2
# A record that then breaks this many calls gets an error, so that the rest can be answered.
_BREAKS_TO_FAIL = 3

_DONE: Future[None] = Future()
_DONE.set_result(None)


@dataclass(slots=True)
class _Entry(Generic[ResultT]):
    """One buffered record.

    If it has a `failure`, an empty request is sent in its place and the response is ignored.
    The failure then reaches the caller in order, under the same flow control as any result.
    """

    record_id: str
    message: bytes
    cost: int
    failure: ResultT | None


class ReplayBuffer(Generic[OptionsT, ResultT]):
    """The unanswered requests of one stream, which may outlast several gRPC calls.

    A source calls `add`, a sender calls `take` and a receiver calls `acknowledge`, each on its own
    thread or task. They wait on futures, because both threads and coroutines can do that.
    """

    def __init__(self, rpc: Rpc[OptionsT, ResultT]) -> None:
        self.call_number = 0
        self.closed = False
        self._rpc = rpc
        self._unsent: deque[_Entry[ResultT]] = deque()
        self._sent: deque[_Entry[ResultT]] = deque()
        self._total_cost = 0
        self._breaks = 0
        self._records_to_isolate = 0
        self._source_ended = False
        self._source_error: BaseException | None = None
        self._lock = threading.Lock()
        self._waiting: dict[Future[None], Callable[[], bool]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._total_cost

    @property
    def is_finished(self) -> bool:
        """Whether the source has ended and all its records are answered."""
        return self._source_ended and self.is_empty

    def read_on_thread(self, requests: Iterable[Request[OptionsT, ResultT]]) -> None:
        """Adds the requests from one new thread. It is a daemon, as a source may block for ever."""

        def read() -> None:
            with self.reading_source():
                for request in requests:
                    self.add(request).result()
                    if self.closed:
                        return

        threading.Thread(target=read, name="mner-source", daemon=True).start()

    @contextlib.contextmanager
    def reading_source(self) -> Iterator[None]:
        """Ends the source when the block ends, and keeps its exception for `check_finished`."""
        try:
            yield
        except BaseException as error:
            self._source_error = error
        with self._lock:
            self._source_ended = True
            self._wake()

    def add(self, request: Request[OptionsT, ResultT]) -> Future[None]:
        """Adds a request, and returns a future that is done when there is room for another."""
        refusal = request.refusal()
        entry = _Entry(
            record_id=refusal.id if refusal else request.record.id,
            message=b"" if refusal else self._rpc.encode_request(request),
            cost=_MIN_COST if refusal else max(request.cost, _MIN_COST),
            failure=refusal,
        )
        with self._lock:
            self._unsent.append(entry)
            self._total_cost += entry.cost
            self._wake()
            if self._total_cost < READ_AHEAD_CHARACTERS:
                return _DONE
            # Waits for room for many, so that the source is not woken for every answer.
            return self._when(lambda: self._total_cost < 0.9 * READ_AHEAD_CHARACTERS)

    def ready_to_take(self, call_number: int) -> Future[None]:
        """Returns a future that is done when that call's sender may call `take`."""

        def is_ready() -> bool:
            if call_number != self.call_number:
                return True
            if self._unsent:
                return not (self._records_to_isolate and self._sent)
            return self._source_ended

        with self._lock:
            return self._when(is_ready)

    def take(self, call_number: int) -> bytes | None:
        """Returns the next message for that call, or `None` after its last."""
        with self._lock:
            if self.closed or call_number != self.call_number or not self._unsent:
                return None
            self._sent.append(self._unsent.popleft())
            return self._sent[-1].message

    def acknowledge(self, response: Message, options: OptionsT | None = None) -> ResultT:
        """Removes the oldest sent request, which the response answers, and returns its result."""
        with self._lock:
            entry = self._sent.popleft()
            self._total_cost -= entry.cost
            self._breaks = 0
            self._records_to_isolate = max(self._records_to_isolate - 1, 0)
            self._wake()
        return entry.failure or self._rpc.decode_response(response, options)

    def rewind(self, broken: bool) -> None:
        """Ends a call. The next call sends again what this one left unanswered."""
        with self._lock:
            self.call_number += 1
            unanswered = bool(self._sent)
            self._unsent.extendleft(reversed(self._sent))
            self._sent.clear()
            if broken and unanswered:
                self._count_break()
            self._wake()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._wake()

    def check_finished(self) -> None:
        """Raises if a record is unanswered, or if the source raised."""
        if not self.is_finished:
            raise ServerError("the server ended the stream before it had answered every record")
        if self._source_error:
            raise self._source_error

    def _count_break(self) -> None:
        self._breaks += 1
        first = self._unsent[0]
        if not self._records_to_isolate and self._breaks == _BREAKS_TO_ISOLATE:
            self._records_to_isolate, self._breaks = len(self._unsent), 0
        elif self._breaks == _BREAKS_TO_FAIL and not first.failure:
            message = "the server was lost whenever it got this record"
            error = RecordError(code=ErrorCode.INTERNAL, message=message)
            first.failure = self._rpc.operation.make_failure(first.record_id, error)
            first.message = b""

    def _when(self, condition: Callable[[], bool]) -> Future[None]:
        if self.closed or condition():
            return _DONE
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()  # so that a cancelled task cannot cancel it
        self._waiting[future] = condition
        return future

    def _wake(self) -> None:
        for future, condition in list(self._waiting.items()):
            if self.closed or condition():
                del self._waiting[future]
                future.set_result(None)
