"""Gathers records from all calls into batches, for the lanes that run the models."""

import asyncio
import enum
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from mner.batching import TOKEN_BUDGET
from mner.records import ErrorCode
from mner_server.answers import Answer
from mner_server.fairness import FairQueue, Job, Turns
from mner_server.limits import LONG_CHARACTERS
from mner_server.metrics import Metrics
from mner_server.parsing import Parsed

# Once with its batch and twice alone, so that a worker killed from outside costs no record.
_WORKERS_LOST_TO_BLAME = 3

AnswerBatch = Callable[[Sequence[Parsed]], Awaitable[list[Answer]]]


class Takes(enum.Flag):
    """Which records a lane answers."""

    SHORT = enum.auto()
    BACKLOG = enum.auto()  # short ones, but only a full batch of them
    LONG = enum.auto()
    ALL = SHORT | LONG


class Batcher:
    """Whenever a lane is free it takes what is waiting, up to a token budget. There is no timer:
    a lone record goes at once, and batches fill by themselves when the models are the bottleneck.

    Long records go alone, and never take up every lane.
    """

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._short, self._long = FairQueue(), FairQueue()
        self._suspects: deque[Job] = deque()
        self._lanes = self._lanes_at_work = self._lanes_on_long = 0
        self._changed = asyncio.Event()
        metrics.queued.labels("short").set_function(lambda: self._short.characters)
        metrics.queued.labels("long").set_function(lambda: self._long.characters)

    @property
    def is_crowded(self) -> bool:
        """For a lane at work: whether another is too, or is about to be."""
        return self._lanes_at_work > 1 or self._has_backlog

    @property
    def _has_backlog(self) -> bool:
        return self._short.characters >= TOKEN_BUDGET

    def characters_ahead(self, parsed: Parsed) -> int:
        return self._queue_for(parsed).characters

    def submit(self, parsed: Parsed, turns: Turns) -> Job:
        job = Job(parsed)
        if refusal := parsed.request.refusal():
            self._finish(job, Answer.of(refusal))
        else:
            self._queue_for(parsed).push(job, turns)
            self._changed.set()
        return job

    def withdraw(self, job: Job) -> None:
        job.answer.cancel()
        self._queue_for(job.parsed).discard(job)

    async def run_lane(self, answer: AnswerBatch, takes: Takes = Takes.ALL) -> None:
        """If the lane fails or is cancelled, the records that it held go to another."""
        self._lanes += 1
        try:
            while True:
                while not (jobs := self._next_batch(takes)):
                    self._changed.clear()
                    await self._changed.wait()
                await self._run(answer, jobs)
        finally:
            self._lanes -= 1
            self._changed.set()

    def _queue_for(self, parsed: Parsed) -> FairQueue:
        return self._long if parsed.cost > LONG_CHARACTERS else self._short

    def _next_batch(self, takes: Takes) -> list[Job]:
        while self._suspects:
            if not (job := self._suspects.popleft()).answer.cancelled():
                return [job]
        if Takes.LONG in takes and self._long and self._lanes_on_long < max(self._lanes - 1, 1):
            return [self._long.pop()]
        jobs: list[Job] = []
        cost = 0
        short = Takes.SHORT in takes or (Takes.BACKLOG in takes and self._has_backlog)
        while short and self._short and cost < TOKEN_BUDGET:
            jobs.append(self._short.pop())
            cost += jobs[-1].parsed.cost
        return jobs

    async def _run(self, answer: AnswerBatch, jobs: list[Job]) -> None:
        batch = [job.parsed for job in jobs]
        is_long = self._queue_for(batch[0]) is self._long
        self._metrics.batch_fill.observe(min(sum(each.cost for each in batch) / TOKEN_BUDGET, 1))
        self._lanes_at_work += 1
        self._lanes_on_long += is_long
        try:
            answers = await answer(batch)
        except BaseException:
            for job in jobs:
                self._suspect(job)
            raise
        finally:
            self._lanes_at_work -= 1
            self._lanes_on_long -= is_long
        for job, each in zip(jobs, answers, strict=True):
            self._finish(job, each)

    def _suspect(self, job: Job) -> None:
        job.workers_lost += 1
        if job.workers_lost < _WORKERS_LOST_TO_BLAME:
            self._suspects.append(job)
        else:
            message = "a worker died whenever it ran this record"
            self._finish(job, Answer.of(job.parsed.request.failure(ErrorCode.INTERNAL, message)))

    def _finish(self, job: Job, answer: Answer) -> None:
        if job.answer.cancelled():
            return
        job.answer.set_result(answer)
        self._metrics.latency.observe(time.monotonic() - job.admitted_at)
        if answer.error:
            self._metrics.errors.labels(answer.error.code).inc()
        else:
            self._metrics.records.labels(answer.model).inc()
            self._metrics.characters.labels(answer.model).inc(len(job.parsed.request.record.text))
