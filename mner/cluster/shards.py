"""The unit of work on a cluster: a run of records.

Shards travel as pickles, because Arrow cannot hold the broken Unicode of a bad row.
"""

import functools
import itertools
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mner
from mner.allocator import keep_freed_memory
from mner.batching import TOKEN_BUDGET, in_batches
from mner.errors import MnerError
from mner.records import Record, Result
from mner.requests import requests_of

# Seconds of a core: long beside Ray's cost for a task, and little to do again.
_SHARD_CHARACTERS = 16 * TOKEN_BUDGET


@dataclass(frozen=True, slots=True)
class Setup:
    """The arguments of `Extractor.load`, with paths that hold from any working folder."""

    model: str | None
    device: str
    terms: Path | None
    cues: Path | None
    encoding: str

    def load(self) -> "mner.Extractor":
        return mner.Extractor.load(
            self.model, device=self.device, terms=self.terms, cues=self.cues, encoding=self.encoding
        )


@functools.cache  # Ray keeps a worker's process from task to task
def _loaded(setup: Setup) -> "mner.Extractor":
    keep_freed_memory()
    return setup.load()


def in_shards(records: Iterable[Record]) -> Iterator[bytes]:
    """Cuts where the extractor ends a batch, so that even the rounding of scores is the same."""
    batches = in_batches(requests_of(records, None), size=lambda request: request.cost)
    for shard in in_batches(
        batches, lambda batch: sum(request.cost for request in batch), _SHARD_CHARACTERS
    ):
        yield pickle.dumps([request.record for request in itertools.chain.from_iterable(shard)])


def answer(shard: bytes, setup: Setup) -> bytes:
    """A failure is returned, not raised: Ray would log its message, which may quote a record."""
    try:
        records = pickle.loads(shard)
        return pickle.dumps(
            list(zip(records, _loaded(setup).annotate_stream(records), strict=True))
        )
    except MnerError as error:
        return pickle.dumps(error)
    except Exception as error:
        return pickle.dumps(MnerError(f"a worker failed with {type(error).__name__}"))


def unpack(answered: bytes) -> list[tuple[Record, Result]]:
    outcome: list[tuple[Record, Result]] | MnerError = pickle.loads(answered)
    if isinstance(outcome, MnerError):
        raise outcome
    return outcome
