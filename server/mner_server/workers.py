"""Runs the models in several processes, and replaces any that dies or hangs."""

import asyncio
import contextlib
import functools
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, cast

import psutil

from mner.batching import TOKEN_BUDGET
from mner.errors import MnerError
from mner.records import ModelInfo
from mner_server.backend import LoadExtractor, load_and_check, run_supervised
from mner_server.messages import EncodedResponse, ParsedRequest
from mner_server.metrics import Metrics
from mner_server.scheduling import Limits, Scheduler
from mner_server.watchdog import LOAD_PATIENCE_SECONDS, HungError, Progress, Watchdog

if TYPE_CHECKING:
    from mner.extractor import Extractor

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
# The messages that tell a worker to load its models, and to show that it is alive. Every other
# message is a batch.
_LOAD, _PING = "load", "ping"
# How many times in `hang_seconds` an idle worker is pinged.
_PINGS = 10


class _WorkerDiedError(MnerError):
    pass


class ProcessBackend:
    """A `Backend` with a worker process for each lane. Each worker first calls `prepare`.

    The calls stay in the server's process. So one stream can use every worker, and no call breaks
    when a worker dies.
    """

    def __init__(
        self,
        *,
        workers: int,
        prepare: Callable[[], None],
        load: LoadExtractor,
        metrics: Metrics,
        hang_seconds: float = Limits.hang_seconds,
    ) -> None:
        self.workers = workers
        self.models: list[ModelInfo] = []
        self.batch_characters = TOKEN_BUDGET
        self._metrics = metrics
        self._spawn = functools.partial(
            _Worker, prepare=prepare, load=load, workers=workers, hang_seconds=hang_seconds
        )
        self._slots = [self._spawn() for _ in range(workers)]
        self._empty_slots: set[int] = set()  # those whose last worker failed to start

    @property
    def is_healthy(self) -> bool:
        return any(worker.is_healthy for worker in self._slots)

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
            self.models, self.batch_characters = await self._slots[slot].load()

    async def _supervise(self, slot: int, scheduler: Scheduler) -> None:
        """Runs the slot's worker as a lane, and replaces it whenever it dies or hangs."""
        while True:
            worker = self._slots[slot]
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(scheduler.run_lane(worker))
                    tasks.create_task(worker.watch())
            except* _WorkerDiedError:
                self._retire(worker)
            await self._replace(slot)

    def _retire(self, worker: "_Worker") -> None:
        status = worker.stop()
        self._metrics.worker_deaths.inc()
        if worker.hang:
            self._metrics.worker_hangs.inc()
            event, cause = "worker_hung", f"made {worker.hang}"
        else:
            event, cause = "worker_died", f"died with status {status}"
        _log.warning(f"worker {worker.pid} {cause}; starting another", extra={"event": event})

    async def _replace(self, slot: int) -> None:
        while True:
            worker = self._slots[slot] = self._spawn()
            try:
                self.models, self.batch_characters = await worker.load()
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
    """A `Lane` that starts one worker process, and talks to it through a pipe.

    It kills the process if that hangs. From then on, a hang is like any other death.
    """

    def __init__(
        self, *, prepare: Callable[[], None], load: LoadExtractor, workers: int, hang_seconds: float
    ) -> None:
        context = multiprocessing.get_context("spawn")  # neither gRPC nor OpenMP survives a fork
        self._progress: Progress = context.RawValue(Progress)
        self._pipe, other_end = context.Pipe()
        arguments = (other_end, self._progress, prepare, load, workers)
        self._process = context.Process(target=_work, args=arguments)
        with other_end:
            self._process.start()
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-pipe")
        self._turn = asyncio.Lock()
        self._watchdog = Watchdog(self._progress, self._read_cpu_time, hang_seconds)
        self._hang_seconds = hang_seconds
        self._has_models = False
        self.hang: HungError | None = None
        self.pid = self._process.pid

    @property
    def is_healthy(self) -> bool:
        return self._has_models and not self._watchdog.is_stalled

    async def load(self) -> tuple[list[ModelInfo], int]:
        """Loads the models, and returns them with the size of their batches."""
        loaded = await self._ask(_LOAD, LOAD_PATIENCE_SECONDS)
        self._has_models = True
        return cast(tuple[list[ModelInfo], int], loaded)

    async def run_batch(self, batch: Sequence[ParsedRequest]) -> list[EncodedResponse] | None:
        self._progress.cancelled = False
        responses = await self._ask(batch, self._watchdog.patience_for(batch))
        return cast(list[EncodedResponse] | None, responses)

    def cancel_batch(self) -> None:
        self._progress.cancelled = True

    async def watch(self) -> None:
        """Raises when the process ends or hangs, even if it was idle."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._process.sentinel, ended.set)
        try:
            while not ended.is_set():
                try:
                    await asyncio.wait_for(ended.wait(), self._hang_seconds / _PINGS)
                except TimeoutError:
                    if not self._turn.locked():
                        await self._ask(_PING, self._watchdog.patience_for([]))
        finally:
            loop.remove_reader(self._process.sentinel)
        raise self._death_error()

    def stop(self) -> int | None:
        """Kills the process if it is still running, and returns its exit status."""
        self._has_models = False
        self._process.kill()
        self._process.join()
        self._thread.shutdown()
        self._pipe.close()
        return self._process.exitcode

    async def _ask(self, message: object, patience: float) -> object:
        def exchange() -> object:
            try:
                self._pipe.send(message)
                return self._pipe.recv()
            except (EOFError, OSError):
                return self._death_error()

        async with self._turn:
            if self._pipe.closed:
                raise self._death_error()
            try:
                work = asyncio.wrap_future(self._thread.submit(exchange))
                reply = await self._watchdog.wait(work, patience)
            except HungError as error:
                self.hang = error
                self._process.kill()
                raise self._death_error() from None
        if isinstance(reply, MnerError):
            raise reply
        return reply

    def _read_cpu_time(self) -> float:
        try:
            times = psutil.Process(self.pid).cpu_times()
        except psutil.NoSuchProcess:
            return 0
        return times.user + times.system

    def _death_error(self) -> _WorkerDiedError:
        cause = f"made {self.hang}" if self.hang else "died"
        return _WorkerDiedError(f"worker {self.pid} {cause}")


def _work(
    pipe: "Connection[Any, Any]",
    progress: Progress,
    prepare: Callable[[], None],
    load: LoadExtractor,
    workers: int,
) -> None:
    """Answers messages in a worker's process, until the server's process ends."""
    # A terminal or systemd signals every process, and the server needs this one while it drains.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_server, daemon=True).start()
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
                if message == _PING:
                    pipe.send(None)
                elif message == _LOAD:
                    extractor = load_and_check(load_on_own_cores)
                    pipe.send((extractor.list_models(), extractor.batch_characters))
                else:
                    pipe.send(run_supervised(extractor, message, progress))
            except MnerError as error:
                pipe.send(error)


def _exit_with_server() -> None:
    """Ends this worker when the server is killed, even in the middle of a batch."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
