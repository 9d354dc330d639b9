"""What runs the models for the server, and the loading and answering that all backends share.

`threads.py` runs them in the server's own process, and `workers.py` in other processes.
"""

import functools
import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import mner
from mner.allocator import return_freed_memory
from mner.cancellation import Cancelled, supervised
from mner.errors import MnerError
from mner.records import ErrorCode, ModelInfo, Options
from mner.settings import Settings
from mner_server.messages import EncodedResponse, ParsedRequest
from mner_server.scheduling import Scheduler
from mner_server.watchdog import Progress

if TYPE_CHECKING:
    from mner.extractor import Extractor

_log = logging.getLogger(__name__)

LoadExtractor = Callable[[], "Extractor"]


class Backend(Protocol):
    """Runs the models for the server."""

    workers: int
    models: list[ModelInfo]

    @property
    def batch_characters(self) -> int:
        """How much text the loaded models should get at once."""

    @property
    def is_healthy(self) -> bool:
        """Whether a short record would now find a thread or a worker that is making progress."""

    async def load(self) -> None:
        """Loads or reloads the models. If it raises `MnerError`, the old ones keep serving."""

    async def run(self, scheduler: Scheduler) -> None:
        """Answers the scheduler's batches until it is cancelled."""


def load_extractor(settings: Settings) -> "Extractor":
    """Loads an extractor. A process can pass this to another without importing the models' code."""
    return _import_extractor().from_settings(settings)


@functools.cache
def _import_extractor() -> type["Extractor"]:
    """Imports the extractor, and hides what the import made from the garbage collector.

    Those objects are never freed. Searching them would slow the import, and later stall calls.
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
    return_freed_memory()
    return extractor


def run_supervised(
    extractor: "Extractor", batch: Sequence[ParsedRequest], progress: Progress
) -> list[EncodedResponse] | None:
    """Answers a batch, and reports its checkpoints. Returns `None` if it is cancelled."""
    try:
        with supervised(progress.pass_checkpoint):
            return run_batch(extractor, batch)
    except Cancelled:
        return None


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
