"""Cuts records into shards, the unit of work on a cluster, and answers them with any operation.

Shards travel as pickles, because Arrow cannot hold the broken Unicode of a bad row.
"""

import contextlib
import functools
import logging
import logging.handlers
import pickle
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic

import mner
from mner.allocator import keep_freed_memory
from mner.batching import TOKEN_BUDGET, in_batches
from mner.errors import MnerError
from mner.operations import Operation, OptionsT, ResultT
from mner.records import Record
from mner.requests import Request, requests_of
from mner.settings import Settings

_log = logging.getLogger(__name__)

# Seconds of work for one core: much more than Ray spends on a task, and little to do again.
_SHARD_CHARACTERS = 16 * TOKEN_BUDGET


@dataclass(frozen=True, kw_only=True)
class Work(Generic[OptionsT, ResultT]):
    """What a worker does to each record. The paths in `settings` must be absolute."""

    operation: Operation[OptionsT, ResultT]
    options: OptionsT
    settings: Settings

    def to_batches(self, records: Iterable[Record]) -> Iterator[list[Request[OptionsT, ResultT]]]:
        """Groups records into the batches that an extractor in one process would form."""
        requests = requests_of(records, self.options, self.operation)
        return in_batches(requests, size=lambda request: request.cost)


def pack_shards(records: Iterable[Record], work: Work[Any, Any]) -> Iterator[bytes]:
    """Yields shards of whole batches, so that even the rounding of scores is as in one process.

    Nobody reads a worker's log, so a shard also carries the warnings from reading its records. If
    reading fails, as a query may, the last shard is that error.
    """
    with _collect_warnings() as collected:

        def pack(batches: list[list[Request[Any, Any]]]) -> bytes:
            warnings = [each.getMessage() for each in collected]
            collected.clear()
            return pickle.dumps(([each.record for batch in batches for each in batch], warnings))

        try:
            for batches in in_batches(work.to_batches(records), _batch_cost, _SHARD_CHARACTERS):
                yield pack(batches)
        except MnerError as error:
            yield pickle.dumps(error)
            return
        if collected:
            yield pack([])


def answer_shard(shard: bytes, work: Work[Any, Any]) -> bytes:
    """Answers a shard's records on a worker.

    A failure is returned and not raised. Ray would log its message, which may quote a record.
    """
    try:
        if isinstance(contents := pickle.loads(shard), MnerError):
            return shard
        records, warnings = contents
        results = [
            result
            for batch in work.to_batches(records)
            for result in work.operation.answer_batch(_load_extractor(work.settings), batch)
        ]
        return pickle.dumps((list(zip(records, results, strict=True)), warnings))
    except MnerError as error:
        return pickle.dumps(error)
    except Exception as error:
        return pickle.dumps(MnerError(f"a worker failed with {type(error).__name__}"))


def unpack_answers(answered: bytes) -> list[tuple[Record, Any]]:
    """Returns each record with its result, and logs the warnings. Raises a worker's failure."""
    outcome: tuple[list[tuple[Record, Any]], list[str]] | MnerError = pickle.loads(answered)
    if isinstance(outcome, MnerError):
        raise outcome
    answers, warnings = outcome
    for warning in warnings:
        _log.warning("%s", warning)
    return answers


def _batch_cost(batch: list[Request[Any, Any]]) -> int:
    return sum(request.cost for request in batch)


@functools.cache  # Ray keeps a worker's process from task to task
def _load_extractor(settings: Settings) -> "mner.Extractor":
    keep_freed_memory()
    return mner.Extractor.from_settings(settings)


@contextlib.contextmanager
def _collect_warnings() -> Iterator[list[logging.LogRecord]]:
    handler = logging.handlers.BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    logger = logging.getLogger(mner.__name__)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
