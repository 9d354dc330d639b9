"""What runs the models for the server, and the kind that does so in the server's own process."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from mner.records import ModelInfo
from mner_server.answers import Answer, Load, answer_batch, load_and_try
from mner_server.batcher import Batcher
from mner_server.parsing import Parsed


class Engine(Protocol):
    workers: int
    models: list[ModelInfo]

    async def load(self) -> None:
        """Reads the models, anew if need be. If it raises `MnerError`, the old ones still serve."""

    async def run(self, batcher: Batcher) -> None:
        """Answers batches until cancelled."""


class Threads:
    """One thread for short records and one for long ones. They share the models, which inference
    only reads, and the cores, since it releases the interpreter's lock.
    """

    workers = 1

    def __init__(self, load: Load) -> None:
        self.models: list[ModelInfo] = []
        self._load = load

    async def load(self) -> None:
        self._extractor = await asyncio.to_thread(load_and_try, self._load)
        self.models = self._extractor.list_models()

    async def run(self, batcher: Batcher) -> None:
        async with asyncio.TaskGroup() as lanes:
            for long in (False, True):
                lanes.create_task(self._run_lane(batcher, long))

    async def _run_lane(self, batcher: Batcher, long: bool) -> None:
        loop = asyncio.get_running_loop()
        thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-model")

        async def answer(batch: Sequence[Parsed]) -> list[Answer]:
            return await loop.run_in_executor(thread, answer_batch, self._extractor, batch)

        try:
            await batcher.run_lane(answer, short=not long, long=long)
        finally:
            thread.shutdown(wait=False)
