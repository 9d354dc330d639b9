"""A process that runs the models, seen from both ends of its pipe."""

import asyncio
import contextlib
import multiprocessing
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, cast

from mner.errors import MnerError
from mner.records import ModelInfo
from mner_server.answers import Answer, Load, answer_batch, load_and_try
from mner_server.parsing import Parsed

_LOAD = "load"


class WorkerLostError(MnerError):
    pass


class Worker:
    def __init__(self, prepare: Callable[[], None], load: Load) -> None:
        context = multiprocessing.get_context("spawn")  # neither gRPC nor OpenMP survives a fork
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, prepare, load))
        with theirs:
            self._process.start()
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="mner-pipe")
        self.pid = self._process.pid

    async def load(self) -> list[ModelInfo]:
        return cast(list[ModelInfo], await self._ask(_LOAD))

    async def answer(self, batch: Sequence[Parsed]) -> list[Answer]:
        return cast(list[Answer], await self._ask(batch))

    async def watch(self) -> None:
        """Raises when the process ends, which `answer` would not notice in an idle one."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._process.sentinel, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(self._process.sentinel)
        raise self._lost()

    def stop(self) -> int | None:
        """Its exit status, which is its own if it had ended already."""
        self._process.kill()
        self._process.join()
        self._thread.shutdown()
        self._pipe.close()
        return self._process.exitcode

    async def _ask(self, question: object) -> object:
        def exchange() -> object:
            try:
                self._pipe.send(question)
                return self._pipe.recv()
            except (EOFError, OSError):
                return self._lost()

        reply = await asyncio.get_running_loop().run_in_executor(self._thread, exchange)
        if isinstance(reply, MnerError):
            raise reply
        return reply

    def _lost(self) -> WorkerLostError:
        return WorkerLostError(f"worker {self.pid} died")


def _work(pipe: "Connection[Any, Any]", prepare: Callable[[], None], load: Load) -> None:
    # A terminal or systemd signals every process, and the server needs this one while it drains.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    prepare()
    with contextlib.suppress(EOFError, OSError):  # the server is gone
        while True:
            question = pipe.recv()
            try:
                if question == _LOAD:
                    extractor = load_and_try(load)
                    pipe.send(extractor.list_models())
                else:
                    pipe.send(answer_batch(extractor, question))
            except MnerError as error:
                pipe.send(error)
