"""What runs the models for the server, and the kind that does so in the server's own process."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from mner.records import ModelInfo
from mner_server.answers import Answer, Load, answer_batch, load_and_try
from mner_server.batcher import Batcher, Takes
from mner_server.parsing import Parsed


class Engine(Protocol):
    workers: int
    models: list[ModelInfo]

    async def load(self) -> None:
        """Reads the models, anew if need be. If it raises `MnerError`, the old ones still serve."""

    async def run(self, batcher: Batcher) -> None:
        """Answers batches until cancelled."""


class Threads:
    """A thread for short records, one for long ones, and one more for a backlog. They share the
    models, which inference only reads, and the cores, since it releases the interpreter's lock.

    A lone record is soonest done on all the cores. A backlog is sooner done as two batches on half
    of them each, as one's Python then runs beside the other's arithmetic.
    """

    workers = 1

    def __init__(self, load: Load) -> None:
        self.models: list[ModelInfo] = []
        self._load = load

    async def load(self) -> None:
        self._extractor = await asyncio.to_thread(load_and_try, self._load)
        self.models = self._extractor.list_models()

    async def run(self, batcher: Batcher) -> None:
        import torch  # not above, so that the main process of a pool stays small

        cores = torch.get_num_threads()
        try:
            async with asyncio.TaskGroup() as lanes:
                for takes in (Takes.SHORT, Takes.LONG, Takes.BACKLOG)[: 3 if cores > 1 else 2]:
                    lanes.create_task(self._run_lane(batcher, takes, cores))
        finally:
            torch.set_num_threads(cores)  # new threads start with the last number set

    async def _run_lane(self, batcher: Batcher, takes: Takes, cores: int) -> None:
        thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-model")

        async def on_the_thread(batch: Sequence[Parsed]) -> list[Answer]:
            shares = takes != Takes.LONG and batcher.is_crowded
            threads = max(cores // 2, 1) if shares else cores
            return await asyncio.wrap_future(thread.submit(self._answer, batch, threads))

        try:
            await batcher.run_lane(on_the_thread, takes)
        finally:
            thread.shutdown(wait=False)

    def _answer(self, batch: Sequence[Parsed], threads: int) -> list[Answer]:
        import torch

        if threads != torch.get_num_threads():  # OpenMP keeps this for each calling thread
            torch.set_num_threads(threads)
        return answer_batch(self._extractor, batch)
