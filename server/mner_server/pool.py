"""Runs the models in several processes, and replaces any that dies."""

import asyncio
import functools
import logging
from collections.abc import Callable

from mner.errors import MnerError
from mner.records import ModelInfo
from mner_server.answers import Load
from mner_server.batcher import Batcher
from mner_server.metrics import Metrics
from mner_server.worker import Worker, WorkerLostError

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


class Pool:
    """An `Engine`. The calls stay in the server's process, so one stream can use every worker,
    and none breaks when a worker dies. Each worker calls `prepare` before anything else.
    """

    def __init__(
        self, workers: int, prepare: Callable[[], None], load: Load, metrics: Metrics
    ) -> None:
        self.workers = workers
        self.models: list[ModelInfo] = []
        self._metrics = metrics
        self._spawn = functools.partial(Worker, prepare, load)
        self._members = [self._spawn() for _ in range(workers)]
        self._vacant: set[int] = set()  # places whose last worker failed to start

    def close(self) -> None:
        for worker in self._members:
            worker.stop()

    async def load(self) -> None:
        """The others wait for one to succeed, so that a model which kills takes only that one."""
        first, *others = (place for place in range(self.workers) if place not in self._vacant)
        await self._load(first)
        for outcome in await asyncio.gather(*map(self._load, others), return_exceptions=True):
            if outcome and not isinstance(outcome, WorkerLostError):  # its successor will load them
                raise outcome

    async def run(self, batcher: Batcher) -> None:
        async with asyncio.TaskGroup() as tasks:
            for place in range(self.workers):
                tasks.create_task(self._keep_filled(place, batcher))

    async def _load(self, place: int) -> None:
        if place not in self._vacant:
            self.models = await self._members[place].load()

    async def _keep_filled(self, place: int, batcher: Batcher) -> None:
        while True:
            worker = self._members[place]
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(batcher.run_lane(worker.answer))
                    tasks.create_task(worker.watch())
            except* WorkerLostError:
                self._metrics.worker_deaths.inc()
                _log.warning(
                    f"worker {worker.pid} died with status {worker.stop()}; starting another",
                    extra={"event": "worker_died"},
                )
            await self._replace(place)

    async def _replace(self, place: int) -> None:
        while True:
            worker = self._members[place] = self._spawn()
            try:
                self.models = await worker.load()
                self._vacant.discard(place)
                _log.info(f"worker {worker.pid} is ready", extra={"event": "worker_ready"})
                return
            except MnerError as error:
                worker.stop()
                self._vacant.add(place)
                if len(self._vacant) == self.workers:
                    raise MnerError(f"no worker is left, and none can start: {error}") from None
                _log.error(f"cannot start a worker: {error}", extra={"event": "worker_failed"})
            await asyncio.sleep(_RETRY_SECONDS)
