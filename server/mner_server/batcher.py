"""Gathers records from all calls into batches for the one thread that runs the model."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from mner.batching import TOKEN_BUDGET
from mner.records import Result
from mner.requests import Request
from mner_server.budget import Budget


class _Job(NamedTuple):
    request: Request
    answer: asyncio.Future[Result]


class Batcher:
    """Whenever the model is free it takes what is waiting, up to a token budget. There is no timer:
    a lone record goes at once, and batches fill by themselves when the model is the bottleneck.
    """

    def __init__(
        self, answer_batch: Callable[[Sequence[Request]], list[Result]], queued_characters: int
    ) -> None:
        self._answer_batch = answer_batch
        self._jobs: asyncio.Queue[_Job] = asyncio.Queue()
        self._queued = Budget(queued_characters)

    @property
    def is_full(self) -> bool:
        return self._queued.is_full

    async def submit(self, request: Request) -> asyncio.Future[Result]:
        """Waits for room in the queue. Cancelling the future takes the record out of its batch."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        if refusal := request.refusal():
            answer.set_result(refusal)
            return answer
        await self._queued.room()
        self._queued.take(request.cost)
        self._jobs.put_nowait(_Job(request, answer))
        return answer

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-model") as model_thread:
            while True:
                jobs = await self._next_batch()
                requests = [job.request for job in jobs]
                results = await loop.run_in_executor(model_thread, self._answer_batch, requests)
                for job, result in zip(jobs, results, strict=True):
                    if not job.answer.cancelled():
                        job.answer.set_result(result)

    async def _next_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        cost = 0
        while not jobs or (cost < TOKEN_BUDGET and not self._jobs.empty()):
            job = await self._jobs.get()
            self._queued.give_back(job.request.cost)
            if not job.answer.cancelled():
                jobs.append(job)
                cost += job.request.cost
        return jobs
