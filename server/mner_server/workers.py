"""Runs the models in several processes, and replaces any that dies."""

import asyncio
import contextlib
import functools
import logging
import multiprocessing
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, cast

from mner.errors import MnerError
from mner.records import ModelInfo
from mner_server.backend import LoadExtractor, load_and_check, run_batch
from mner_server.messages import EncodedResponse, ParsedRequest
from mner_server.metrics import Metrics
from mner_server.scheduling import Scheduler

if TYPE_CHECKING:
    from mner.extractor import Extractor

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
# The message that tells a worker to load its models. Every other message is a batch.
_LOAD = "load"


class _WorkerDiedError(MnerError):
    pass


class ProcessBackend:
    """A `Backend` with a worker process for each lane. Each worker first calls `prepare`.

    The calls stay in the server's process. So one stream can use every worker, and no call breaks
    when a worker dies.
    """

    def __init__(
        self, *, workers: int, prepare: Callable[[], None], load: LoadExtractor, metrics: Metrics
    ) -> None:
        self.workers = workers
        self.models: list[ModelInfo] = []
        self._metrics = metrics
        self._spawn = functools.partial(_Worker, prepare=prepare, load=load, workers=workers)
        self._slots = [self._spawn() for _ in range(workers)]
        self._empty_slots: set[int] = set()  # those whose last worker failed to start

    def close(self) -> None:
        for worker in self._slots:
            worker.stop()

    async def load(self) -> None:
        """Loads in one worker before the others, so that a model that crashes kills only one."""
        first, *others = (slot for slot in range(self.workers) if slot not in self._empty_slots)
        await self._load(first)
        for error in await asyncio.gather(*map(self._load, others), return_exceptions=True):
            # A dead worker's replacement will load the models.
            if error and not isinstance(error, _WorkerDiedError):
                raise error

    async def run(self, scheduler: Scheduler) -> None:
        async with asyncio.TaskGroup() as tasks:
            for slot in range(self.workers):
                tasks.create_task(self._supervise(slot, scheduler))

    async def _load(self, slot: int) -> None:
        if slot not in self._empty_slots:
            self.models = await self._slots[slot].load()

    async def _supervise(self, slot: int, scheduler: Scheduler) -> None:
        """Runs the slot's worker as a lane, and replaces it whenever it dies."""
        while True:
            worker = self._slots[slot]
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(scheduler.run_lane(worker.run_batch))
                    tasks.create_task(worker.watch())
            except* _WorkerDiedError:
                self._metrics.worker_deaths.inc()
                _log.warning(
                    f"worker {worker.pid} died with status {worker.stop()}; starting another",
                    extra={"event": "worker_died"},
                )
            await self._replace(slot)

    async def _replace(self, slot: int) -> None:
        while True:
            worker = self._slots[slot] = self._spawn()
            try:
                self.models = await worker.load()
                self._empty_slots.discard(slot)
                _log.info(f"worker {worker.pid} is ready", extra={"event": "worker_ready"})
                return
            except MnerError as error:
                worker.stop()
                self._empty_slots.add(slot)
                if len(self._empty_slots) == self.workers:
                    raise MnerError(f"no worker is left, and none can start: {error}") from None
                _log.error(f"cannot start a worker: {error}", extra={"event": "worker_failed"})
            await asyncio.sleep(_RETRY_SECONDS)


class _Worker:
    """Starts one worker process, and talks to it through a pipe."""

    def __init__(self, *, prepare: Callable[[], None], load: LoadExtractor, workers: int) -> None:
        context = multiprocessing.get_context("spawn")  # neither gRPC nor OpenMP survives a fork
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_work, args=(other_end, prepare, load, workers))
        with other_end:
            self._process.start()
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-pipe")
        self.pid = self._process.pid

    async def load(self) -> list[ModelInfo]:
        return cast(list[ModelInfo], await self._ask(_LOAD))

    async def run_batch(self, batch: Sequence[ParsedRequest]) -> list[EncodedResponse]:
        return cast(list[EncodedResponse], await self._ask(batch))

    async def watch(self) -> None:
        """Raises when the process ends, even if it was idle."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._process.sentinel, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(self._process.sentinel)
        raise self._death_error()

    def stop(self) -> int | None:
        """Kills the process if it is still running, and returns its exit status."""
        self._process.kill()
        self._process.join()
        self._thread.shutdown()
        self._pipe.close()
        return self._process.exitcode

    async def _ask(self, message: object) -> object:
        def exchange() -> object:
            try:
                self._pipe.send(message)
                return self._pipe.recv()
            except (EOFError, OSError):
                return self._death_error()

        reply = await asyncio.get_running_loop().run_in_executor(self._thread, exchange)
        if isinstance(reply, MnerError):
            raise reply
        return reply

    def _death_error(self) -> _WorkerDiedError:
        return _WorkerDiedError(f"worker {self.pid} died")


def _work(
    pipe: "Connection[Any, Any]", prepare: Callable[[], None], load: LoadExtractor, workers: int
) -> None:
    """Answers messages in a worker's process, until the server's process ends."""
    # A terminal or systemd signals every process, and the server needs this one while it drains.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    prepare()
    threads = 0

    def load_on_own_cores() -> "Extractor":
        nonlocal threads
        extractor = load()
        threads = threads or max(extractor.threads // workers, 1)  # a reload must not divide again
        extractor.use_threads(threads)
        return extractor

    with contextlib.suppress(EOFError, OSError):
        while True:
            message = pipe.recv()
            try:
                if message == _LOAD:
                    extractor = load_and_check(load_on_own_cores)
                    pipe.send(extractor.list_models())
                else:
                    pipe.send(run_batch(extractor, message))
            except MnerError as error:
                pipe.send(error)
