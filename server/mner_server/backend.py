"""Loads the models and runs batches on them, on threads of the server's own process.

`workers.py` does the same in other processes, with the functions of this module.
"""

import asyncio
import functools
import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol

import mner
from mner.errors import MnerError
from mner.records import ErrorCode, ModelInfo, Options
from mner.settings import Settings
from mner_server.messages import EncodedResponse, ParsedRequest
from mner_server.scheduling import LaneRole, Scheduler

if TYPE_CHECKING:
    from mner.extractor import Extractor

_log = logging.getLogger(__name__)

LoadExtractor = Callable[[], "Extractor"]


class Backend(Protocol):
    """Runs the models for the server."""

    workers: int
    models: list[ModelInfo]

    async def load(self) -> None:
        """Loads or reloads the models. If it raises `MnerError`, the old ones keep serving."""

    async def run(self, scheduler: Scheduler) -> None:
        """Answers the scheduler's batches until it is cancelled."""


class ThreadBackend:
    """A `Backend` with a thread for each lane.

    The threads share the models, which inference only reads. They run in parallel, because
    inference releases the interpreter's lock.
    """

    workers = 1

    def __init__(self, load: LoadExtractor) -> None:
        self.models: list[ModelInfo] = []
        self._load = load

    async def load(self) -> None:
        self._extractor = await asyncio.to_thread(load_and_check, self._load)
        self.models = self._extractor.list_models()

    async def run(self, scheduler: Scheduler) -> None:
        cores = self._extractor.threads
        try:
            async with asyncio.TaskGroup() as lanes:
                for role in scheduler.plan_thread_lanes(cores):
                    lanes.create_task(self._run_lane(scheduler, role, cores))
        finally:
            self._extractor.use_threads(cores)  # new threads start with the last number set

    async def _run_lane(self, scheduler: Scheduler, role: LaneRole, cores: int) -> None:
        thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-model")

        async def run_on_thread(batch: Sequence[ParsedRequest]) -> list[EncodedResponse]:
            threads = scheduler.share_cores(role, cores)
            return await asyncio.wrap_future(thread.submit(self._run_batch, batch, threads))

        try:
            await scheduler.run_lane(run_on_thread, role)
        finally:
            thread.shutdown(wait=False)

    def _run_batch(self, batch: Sequence[ParsedRequest], threads: int) -> list[EncodedResponse]:
        extractor = self._extractor  # a reload may replace it at any moment
        extractor.use_threads(threads)
        return run_batch(extractor, batch)


def load_extractor(settings: Settings) -> "Extractor":
    """Loads an extractor. A process can pass this to another without importing the models' code."""
    return _import_extractor().from_settings(settings)


@functools.cache
def _import_extractor() -> type["Extractor"]:
    """Imports the extractor, and hides what the import made from the garbage collector.

    Those objects are never freed. Searching them takes a third of the import's time, and would
    later stall every call for a tenth of a second.
    """
    gc.disable()
    try:
        return mner.Extractor
    finally:
        gc.freeze()
        gc.enable()


def load_and_check(load: LoadExtractor) -> "Extractor":
    """Loads an extractor, and checks that each model answers a record. That also warms them up."""
    try:
        extractor = load()
        for info in extractor.list_models():
            (trial,) = extractor.annotate_stream(["发热 fever"], Options(model=info.name))
            if trial.error:
                raise MnerError(f"{info.name} is damaged: {trial.error.message}")
    except MnerError:
        raise
    except Exception as error:  # the server must survive any failed reload
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise MnerError(f"cannot load the models ({cause})") from error
    return extractor


def run_batch(extractor: "Extractor", batch: Sequence[ParsedRequest]) -> list[EncodedResponse]:
    """Answers a batch, which may mix operations. Serialises here, to spare the event loop."""
    by_operation: defaultdict[str, list[int]] = defaultdict(list)
    for index, parsed in enumerate(batch):
        by_operation[parsed.rpc.operation.name].append(index)
    responses: dict[int, EncodedResponse] = {}
    for indices in by_operation.values():
        answered = _run_operation(extractor, [batch[index] for index in indices])
        responses.update(zip(indices, answered, strict=True))
    return [responses[index] for index in range(len(batch))]


def _run_operation(extractor: "Extractor", batch: Sequence[ParsedRequest]) -> list[EncodedResponse]:
    """Answers requests of one operation. If that raises, only the record at fault fails."""
    try:
        results = batch[0].rpc.operation.answer_batch(extractor, [each.request for each in batch])
        return [parsed.respond(result) for parsed, result in zip(batch, results, strict=True)]
    except Exception as error:
        if len(batch) > 1:
            return [response for each in batch for response in _run_operation(extractor, [each])]
        message = f"the server failed with {type(error).__name__}"
        _log.error(message, exc_info=error, extra={"event": "record_failed"})
        return [batch[0].fail(ErrorCode.INTERNAL, message)]
