"""Lets the server stop the work in hand, and see that it is advancing.

Long work calls `checkpoint` every second or so. Outside `supervised`, that does nothing.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_should_stop: ContextVar[Callable[[], bool] | None] = ContextVar("should_stop", default=None)


class Cancelled(BaseException):
    """Nobody waits for this work any more.

    It is no `Exception`, so that code which handles a record's failure lets it pass.
    """


def checkpoint() -> None:
    """Reports progress, and raises `Cancelled` if the work should stop.

    Call it on the thread that was given the work. A thread that it starts is not supervised.
    """
    should_stop = _should_stop.get()
    if should_stop is not None and should_stop():
        raise Cancelled


@contextlib.contextmanager
def supervised(should_stop: Callable[[], bool]) -> Iterator[None]:
    """Makes each `checkpoint` in the block call `should_stop`, and raise if it returns true."""
    token = _should_stop.set(should_stop)
    try:
        yield
    finally:
        _should_stop.reset(token)
