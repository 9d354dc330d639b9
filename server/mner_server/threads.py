"""Runs the models on threads of the server's own process, and replaces any that hangs."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import psutil

from mner.errors import MnerError
from mner.records import ModelInfo
from mner_server.backend import LoadExtractor, load_and_check, run_supervised
from mner_server.messages import EncodedResponse, ParsedRequest
from mner_server.metrics import Metrics
from mner_server.scheduling import LaneRole, Limits, Scheduler
from mner_server.watchdog import HungError, Progress, Watchdog

_log = logging.getLogger(__name__)

_THREAD_NAME = "mner-model"
# A thread cannot be killed, and a hung one may keep memory and a core. Only a restart frees them.
_MAX_HUNG_THREADS = 8


class ThreadBackend:
    """A `Backend` with a thread for each lane.

    The threads share the models, which inference only reads. They run in parallel, because
    inference releases the interpreter's lock.
    """

    workers = 1

    def __init__(
        self, load: LoadExtractor, *, metrics: Metrics, hang_seconds: float = Limits.hang_seconds
    ) -> None:
        self.models: list[ModelInfo] = []
        self._load = load
        self._metrics = metrics
        self._hang_seconds = hang_seconds
        self._lanes: dict[LaneRole, _ThreadLane] = {}
        self._hung_lanes: list[_ThreadLane] = []

    @property
    def batch_characters(self) -> int:
        return self._extractor.batch_characters

    @property
    def is_healthy(self) -> bool:
        lane = self._lanes.get(LaneRole.SHORT)
        return lane is None or not lane.watchdog.is_stalled

    async def load(self) -> None:
        thread = _start_thread()  # not the loop's own, which a stop would wait for
        try:
            self._extractor = await asyncio.wrap_future(thread.submit(load_and_check, self._load))
        finally:
            thread.shutdown(wait=False)
        self.models = self._extractor.list_models()

    async def run(self, scheduler: Scheduler) -> None:
        cores = self._extractor.threads
        try:
            async with asyncio.TaskGroup() as lanes:
                for role in scheduler.plan_thread_lanes(cores):
                    lanes.create_task(self._supervise(scheduler, role, cores))
        finally:
            self._extractor.use_threads(cores)  # new threads start with the last number set

    async def _supervise(self, scheduler: Scheduler, role: LaneRole, cores: int) -> None:
        """Runs a thread as a lane, and starts another whenever it hangs."""
        while True:
            lane = self._lanes[role] = _ThreadLane(
                answer=self._answer,
                count_threads=lambda: scheduler.share_cores(role, cores),
                hang_seconds=self._hang_seconds,
            )
            try:
                await scheduler.run_lane(lane, role)
            except HungError as error:
                self._abandon(lane, error)
            finally:
                lane.stop()

    def _abandon(self, lane: "_ThreadLane", error: HungError) -> None:
        self._metrics.worker_hangs.inc()
        self._hung_lanes = [each for each in (*self._hung_lanes, lane) if each.is_alive]
        if len(self._hung_lanes) > _MAX_HUNG_THREADS:
            raise MnerError(
                f"{len(self._hung_lanes)} threads are hung, and only a restart frees them; "
                "with --workers 2 or more, the server kills a hung worker instead"
            )
        _log.warning(f"a thread made {error}; starting another", extra={"event": "worker_hung"})

    def _answer(
        self, batch: Sequence[ParsedRequest], threads: int, progress: Progress
    ) -> list[EncodedResponse] | None:
        extractor = self._extractor  # a reload may replace it at any moment
        extractor.use_threads(threads)
        return run_supervised(extractor, batch, progress)


class _ThreadLane:
    """A `Lane` that calls `answer` on a thread of its own."""

    def __init__(
        self,
        *,
        answer: Callable[[Sequence[ParsedRequest], int, Progress], list[EncodedResponse] | None],
        count_threads: Callable[[], int],
        hang_seconds: float,
    ) -> None:
        self._answer = answer
        self._count_threads = count_threads
        self._executor = _start_thread()
        self._thread = self._executor.submit(threading.current_thread).result()
        self._progress = Progress()
        self.watchdog = Watchdog(self._progress, self._read_cpu_time, hang_seconds)

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    async def run_batch(self, batch: Sequence[ParsedRequest]) -> list[EncodedResponse] | None:
        self._progress.cancelled = False
        work = self._executor.submit(self._answer, batch, self._count_threads(), self._progress)
        patience = self.watchdog.patience_for(batch)
        return await self.watchdog.wait(asyncio.wrap_future(work), patience)

    def cancel_batch(self) -> None:
        self._progress.cancelled = True

    def stop(self) -> None:
        """Lets the thread end at its next checkpoint."""
        self.cancel_batch()
        self._executor.shutdown(wait=False)

    def _read_cpu_time(self) -> float:
        own = (each for each in psutil.Process().threads() if each.id == self._thread.native_id)
        return sum(each.user_time + each.system_time for each in own)


def list_model_threads() -> list[threading.Thread]:
    """Returns the threads that load or run models, and have not ended."""
    return [each for each in threading.enumerate() if each.name.startswith(_THREAD_NAME)]


def _start_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=1, thread_name_prefix=_THREAD_NAME)
