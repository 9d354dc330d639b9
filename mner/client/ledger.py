"""Keeps a stream's records until they are answered, so that a new call can send them again."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from mner import wire
from mner.errors import ServerError
from mner.records import ErrorCode, RecordError, Result
from mner.requests import Request
from mner.v1 import extraction_pb2 as pb

# How far the source is read ahead of the answers: enough to keep a few dozen workers busy.
WINDOW_CHARACTERS = 500_000
_LEAST_COST = 125
# Once calls keep breaking with no answer, the records in hand are suspects and go one by one.
_BREAKS_TO_SUSPECT = 2
# One that goes on breaking them all by itself gets an error, so that the rest can be answered.
_BREAKS_TO_BLAME = 3

_ALREADY: Future[None] = Future()
_ALREADY.set_result(None)


class _Entry(NamedTuple):
    """A record that must not go on the wire has its `refusal`, and an empty message in its stead.

    The refusal thus comes back in order, and under the same flow control as any other record.
    """

    message: pb.AnnotateStreamRequest
    cost: int
    refusal: Result | None


class Ledger:
    """A source adds, a sender takes and a receiver settles, each on its own thread or task.

    They wait on futures, because those serve threads and coroutines alike.
    """

    def __init__(self) -> None:
        self.call_number = 0
        self.closed = False
        self._unsent: deque[_Entry] = deque()
        self._sent: deque[_Entry] = deque()
        self._held = 0
        self._breaks = 0
        self._suspects = 0
        self._source_ended = False
        self._source_error: BaseException | None = None
        self._lock = threading.Lock()
        self._waiting: dict[Future[None], Callable[[], bool]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._held

    @property
    def is_settled(self) -> bool:
        return self._source_ended and self.is_empty

    def read_on_a_thread(self, requests: Iterable[Request]) -> None:
        """Always the same thread, and a daemon, since a source may block for ever."""

        def read() -> None:
            with self.reading_source():
                for request in requests:
                    self.add(request).result()
                    if self.closed:
                        return

        threading.Thread(target=read, name="mner-source", daemon=True).start()

    @contextlib.contextmanager
    def reading_source(self) -> Iterator[None]:
        """Holds whatever the source raises, until the records before it have been answered."""
        try:
            yield
        except BaseException as error:
            self._source_error = error
        with self._lock:
            self._source_ended = True
            self._wake()

    def add(self, request: Request) -> Future[None]:
        """Done when there is room for another."""
        if refusal := request.refusal():
            entry = _Entry(pb.AnnotateStreamRequest(), _LEAST_COST, refusal)
        else:
            message = wire.encode_request(request, pb.AnnotateStreamRequest)
            entry = _Entry(message, max(request.cost, _LEAST_COST), None)
        with self._lock:
            self._unsent.append(entry)
            self._held += entry.cost
            self._wake()
            if self._held < WINDOW_CHARACTERS:
                return _ALREADY
            # Room for many, so that the source is not woken for every answer.
            return self._when(lambda: self._held < 0.9 * WINDOW_CHARACTERS)

    def turn(self, call_number: int) -> Future[None]:
        """Done when `take` may be called."""

        def has_come() -> bool:
            if call_number != self.call_number:
                return True
            if self._unsent:
                return not (self._suspects and self._sent)
            return self._source_ended

        with self._lock:
            return self._when(has_come)

    def take(self, call_number: int) -> pb.AnnotateStreamRequest | None:
        """The next message for that call, or `None` after its last."""
        with self._lock:
            if self.closed or call_number != self.call_number or not self._unsent:
                return None
            self._sent.append(self._unsent.popleft())
            return self._sent[-1].message

    def settle(self, response: pb.AnnotateStreamResponse) -> Result:
        with self._lock:
            entry = self._sent.popleft()
            self._held -= entry.cost
            self._breaks = 0
            self._suspects = max(self._suspects - 1, 0)
            self._wake()
        return entry.refusal or wire.decode_result(response)

    def rewind(self, broken: bool) -> None:
        """Ends a call, and puts back what it left unanswered."""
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

    def check_ending(self) -> None:
        if not self.is_settled:
            raise ServerError("the server ended the stream before it had answered every record")
        if self._source_error:
            raise self._source_error

    def _count_break(self) -> None:
        self._breaks += 1
        if not self._suspects and self._breaks == _BREAKS_TO_SUSPECT:
            self._suspects, self._breaks = len(self._unsent), 0
        elif self._breaks == _BREAKS_TO_BLAME and not self._unsent[0].refusal:
            message, cost, _ = self._unsent[0]
            error = RecordError(
                ErrorCode.INTERNAL, "the server was lost whenever it got this record"
            )
            refusal = Result(message.record.id, error=error)
            self._unsent[0] = _Entry(pb.AnnotateStreamRequest(), cost, refusal)

    def _when(self, condition: Callable[[], bool]) -> Future[None]:
        if self.closed or condition():
            return _ALREADY
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()  # so that a cancelled task cannot cancel it
        self._waiting[future] = condition
        return future

    def _wake(self) -> None:
        for future, condition in list(self._waiting.items()):
            if self.closed or condition():
                del self._waiting[future]
                future.set_result(None)
