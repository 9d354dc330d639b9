"""Tells a hung thread or process from a busy one, and cancels its work.

Work shows that it advances by passing checkpoints (`mner.cancellation`). Between two of them it
may only compute. So it is hung if it has done either of these:

- used no CPU time for `hang_seconds`, as in a deadlock or after SIGSTOP;
- passed no checkpoint for its patience, as in an endless loop. That grows with the batch's size,
  because one stage takes longer on a long record.
"""

import asyncio
import ctypes
from collections.abc import Callable, Sequence
from typing import TypeVar

from mner.errors import MnerError
from mner_server.messages import ParsedRequest

Answer = TypeVar("Answer")

# How many times in `hang_seconds` the watchdog looks.
_LOOKS = 20
# Loading passes no checkpoint, and a large table of terms may take minutes.
LOAD_PATIENCE_SECONDS = 600
# Each this many characters add `hang_seconds` to a batch's patience.
_PATIENCE_CHARACTERS = 50_000


class HungError(MnerError):
    """A thread or a process has stopped making progress."""


class Progress(ctypes.Structure):
    """What the work and the event loop tell each other. It can lie in shared memory."""

    _fields_ = (("checkpoints", ctypes.c_uint64), ("cancelled", ctypes.c_bool))
    checkpoints: int
    cancelled: bool

    def pass_checkpoint(self) -> bool:
        """Counts a checkpoint, and returns whether the work should stop."""
        self.checkpoints += 1
        return self.cancelled


class Watchdog:
    """Watches one thread or process, which does one piece of work at a time.

    Attributes:
        is_stalled: Whether the work in hand is at least half way to counting as hung.
    """

    def __init__(
        self, progress: Progress, read_cpu_time: Callable[[], float], hang_seconds: float
    ) -> None:
        self.is_stalled = False
        self._progress = progress
        self._read_cpu_time = read_cpu_time
        self._hang_seconds = hang_seconds

    def patience_for(self, batch: Sequence[ParsedRequest]) -> float:
        """Returns the seconds for which this batch may compute between two checkpoints."""
        return self._hang_seconds * (2 + sum(each.cost for each in batch) / _PATIENCE_CHARACTERS)

    async def wait(self, work: asyncio.Future[Answer], patience: float) -> Answer:
        """Returns the result of `work`, or raises `HungError`.

        It counts its own looks instead of reading a clock. So a pause of the whole server or
        machine is no hang.
        """
        interval = self._hang_seconds / _LOOKS
        checkpoints, cpu_time = self._progress.checkpoints, None
        silent = idle = 0.0
        try:
            while True:
                await asyncio.wait([work], timeout=interval)
                if work.done():
                    self.is_stalled = False
                    return work.result()
                last_checkpoints, checkpoints = checkpoints, self._progress.checkpoints
                last_cpu_time, cpu_time = cpu_time, self._read_cpu_time()
                silent = silent + interval if checkpoints == last_checkpoints else 0
                idle = idle + interval if silent and cpu_time == last_cpu_time else 0
                used = max(idle / self._hang_seconds, silent / patience)
                self.is_stalled = used >= 0.5
                if used >= 1:
                    raise HungError(f"no progress for {silent:.0f} seconds")
        finally:
            work.cancel()
