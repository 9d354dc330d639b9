"""Answers records with Ray Data: one reader on the command's node, and workers anywhere."""

import contextlib
import itertools
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow
import ray
from ray.data import DataContext, Datasource, ReadTask, TaskPoolStrategy
from ray.data.block import BlockMetadata
from ray.exceptions import RayError

from mner import _native
from mner.cluster.shards import Work, answer_shard, pack_shards, unpack_answers
from mner.errors import MnerError
from mner.operations import ResultT
from mner.records import Record

# A shard that kills every worker must end the job. By default Ray would try it for ever.
_RETRIES = 5


class _Shards(Datasource):
    """Reads all the records in one task, so that even a single huge file is shared out."""

    def __init__(
        self, read: Callable[[], Iterator[Record]], work: Work[Any, Any], skipped: int
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._folder = Path.cwd()
        self._read_records = read
        self._work = work
        self._skipped = skipped

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ReadTask(self._read_blocks, unknown)]

    def _read_blocks(self) -> Iterator[pyarrow.Table]:
        # Paths stay as the user gave them, because they become ids.
        with contextlib.chdir(self._folder):
            records = itertools.islice(self._read_records(), self._skipped, None)
            for shard in pack_shards(records, self._work):
                yield pyarrow.table({"shard": [shard]})


def answer_all(
    read: Callable[[], Iterator[Record]],
    work: Work[Any, ResultT],
    *,
    skipped: int,
    workers: int | None,
) -> Iterator[tuple[Record, ResultT]]:
    """Yields each record after the first `skipped` with its result, in order. Ray must be running.

    `read` is pickled, and called in another process on this node.
    """
    _configure(DataContext.get_current())
    shards = ray.data.read_datasource(
        _Shards(read, work, skipped),
        override_num_blocks=1,
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    with warnings.catch_warnings(action="ignore"):  # max_retries is deprecated, with no successor
        answered = shards.map(
            lambda row: {"shard": answer_shard(row["shard"], work)},
            compute=TaskPoolStrategy(workers),
            num_cpus=1,
            num_gpus=int(_uses_gpus(work.settings.device)),
            max_calls=0,  # or a GPU's worker would load the model again for each shard
            max_retries=_RETRIES,
        )
    try:
        for row in answered.iter_rows():
            yield from unpack_answers(row["shard"])
    except RayError as error:
        raise MnerError(
            f"Ray gave up with {type(error).__name__}, and its logs say why; "
            "the same command will resume"
        ) from None


def _configure(context: DataContext) -> None:
    context.execution_options.preserve_order = True
    # Ray joins small blocks up to this size, which would give all the shards to one worker.
    context.target_max_block_size = 1
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    for handler in logging.getLogger("ray.data").handlers:
        if isinstance(handler, logging.StreamHandler):
            handler.setLevel(logging.CRITICAL)


def _uses_gpus(device: str) -> bool:
    has_gpus = "GPU" in ray.cluster_resources()
    if device == "cuda" and not has_gpus:
        raise MnerError("cannot use the device cuda: Ray has no GPU")
    return has_gpus and (device == "cuda" or (device == "auto" and _native.has_cuda))
