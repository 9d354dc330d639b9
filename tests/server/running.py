"""A real server on loopback, on a thread of the test's process."""

import asyncio
import contextlib
import queue
import threading
import time

from mner_server.limits import Limits
from mner_server.server import serving


@contextlib.contextmanager
def running(extractor, **limits):
    started, stop = queue.Queue(), threading.Event()

    async def serve():
        async with serving(extractor, "127.0.0.1", 0, Limits(**limits)) as address:
            started.put(address)
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        yield started.get(timeout=60)
    finally:
        extractor.running.set()
        stop.set()
        thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def settled(count):
    """The value at which `count()` stops rising."""
    deadline = time.monotonic() + 60
    while (before := count()) == 0 or time.sleep(1) or count() != before:
        assert time.monotonic() < deadline
    return before
