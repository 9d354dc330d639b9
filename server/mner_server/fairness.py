"""A queue in which calls take turns by characters, however much each has sent."""

import asyncio
import heapq
import itertools
import time
from dataclasses import dataclass, field

from mner_server.answers import Answer
from mner_server.parsing import Parsed


@dataclass(slots=True)
class Job:
    parsed: Parsed
    answer: asyncio.Future[Answer] = field(default_factory=asyncio.Future)
    number: int = field(default_factory=itertools.count().__next__)
    admitted_at: float = field(default_factory=time.monotonic)
    workers_lost: int = 0


# For one call, where in each queue its next record may start.
Turns = dict["FairQueue", int]


class FairQueue:
    """Start-time fair queueing, on a clock of characters.

    A record starts where its call's last one ends, or at the clock if that is later. The earliest
    start goes first and sets the clock. So a new call is next, whatever the others have waiting.
    """

    def __init__(self) -> None:
        self.characters = 0
        self._clock = 0
        self._starts: list[tuple[int, int]] = []
        self._jobs: dict[int, Job] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    def push(self, job: Job, turns: Turns) -> None:
        start = max(self._clock, turns.get(self, 0))
        turns[self] = start + job.parsed.cost
        heapq.heappush(self._starts, (start, job.number))
        self._jobs[job.number] = job
        self.characters += job.parsed.cost

    def pop(self) -> Job:
        while True:
            start, number = heapq.heappop(self._starts)
            if job := self._jobs.get(number):
                self._clock = start
                self.discard(job)
                return job

    def discard(self, job: Job) -> None:
        if self._jobs.pop(job.number, None):
            self.characters -= job.parsed.cost
