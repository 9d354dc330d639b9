"""The Ray Data pipeline: one reader beside the command, and workers anywhere."""

import contextlib
import itertools
import logging
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import ray
from ray.data import DataContext, Datasource, ReadTask, TaskPoolStrategy
from ray.data.block import BlockMetadata
from ray.exceptions import RayError

from mner import _native
from mner.cluster.shards import Setup, answer, in_shards, unpack
from mner.errors import MnerError
from mner.inputs.paths import read_records
from mner.records import Record, Result

# A shard that kills every worker must end the job, where Ray would try for ever.
_RETRIES = 5


class Shards(Datasource):
    """One task streams all the files, so a single huge one spreads over the workers too."""

    def __init__(self, files: Sequence[Path], encoding: str, skipped: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._folder, self._files = Path.cwd(), files
        self._encoding, self._skipped = encoding, skipped

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ReadTask(self._blocks, unknown)]

    def _blocks(self) -> Iterator[pyarrow.Table]:
        # Paths stay as the user gave them, because they become ids.
        with contextlib.chdir(self._folder):
            records = read_records(self._files, self._encoding)
            for shard in in_shards(itertools.islice(records, self._skipped, None)):
                yield pyarrow.table({"shard": [shard]})


def answer_all(
    source: Shards, setup: Setup, workers: int | None
) -> Iterator[tuple[Record, Result]]:
    """In input order. Ray must be running."""
    _configure(DataContext.get_current())
    shards = ray.data.read_datasource(
        source,
        override_num_blocks=1,
        num_cpus=0,
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    with warnings.catch_warnings(action="ignore"):  # max_retries is deprecated, with no successor
        answered = shards.map(
            lambda row: {"shard": answer(row["shard"], setup)},
            compute=TaskPoolStrategy(workers),
            num_cpus=1,
            num_gpus=int(_uses_gpus(setup.device)),
            max_calls=0,  # or a GPU's worker would load the model anew for each shard
            max_retries=_RETRIES,
        )
    try:
        for row in answered.iter_rows():
            yield from unpack(row["shard"])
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
