"""A model that does as its records say. It needs no torch, so a worker starts in a moment."""

import asyncio
import contextlib
import functools
import os
import signal
import time

from mner.batching import TOKEN_BUDGET
from mner.cancellation import checkpoint
from mner.errors import MnerError
from mner.records import Entity, ModelInfo, Result
from mner.requests import requests_of
from mner_server.metrics import Metrics
from mner_server.scheduling import Limits
from mner_server.threads import ThreadBackend
from mner_server.workers import ProcessBackend


def prepare():
    pass


@contextlib.contextmanager
def holding(model, how):
    """Holds up the records that start with `how` during the block.

    "block" waits with no CPU, "spin" computes, and "work" computes and passes checkpoints.
    """
    gate = model.with_name(how)
    os.mkfifo(gate)
    try:
        yield
    finally:
        writer = os.open(gate, os.O_RDWR)
        gate.unlink()
        os.close(writer)


def has(model, event):
    """Whether an event such as "work.started" or "work.ended" has happened."""
    return model.with_name(event).exists()


@contextlib.contextmanager
def scripted_server(model, kind, hang_seconds=Limits.hang_seconds, **options):
    """Serves `Scripted` on "threads" or on two "workers"."""
    from tests.server.running import Server  # not for the workers, which import this module

    load, metrics = functools.partial(Scripted, model), Metrics()
    settings = {"load": load, "metrics": metrics, "hang_seconds": hang_seconds}
    with contextlib.ExitStack() as stack:
        backend = ThreadBackend(**settings)
        if kind == "workers":
            backend = ProcessBackend(workers=2, prepare=prepare, **settings)
            stack.callback(backend.close)
        server = Server(backend, metrics=metrics, **options)
        server.reload = lambda: asyncio.run_coroutine_threadsafe(
            backend.load(), server.loop
        ).result()
        try:
            yield server
        finally:
            server.stopping.set()
            server.ended.exception(timeout=60)


def from_both_workers(client, model):
    """Returns each worker's model version, by its process id."""
    for file in model.parent.glob("*.here"):
        file.unlink()
    results = list(client.annotate_stream(["meet".ljust(TOKEN_BUDGET)] * 2))
    return {int(each.entities[0].text): each.model_version for each in results}


class Scripted:
    """Its version is the content of `file`. Its entities give its process id and its threads."""

    threads = 4
    batch_characters = TOKEN_BUDGET

    def __init__(self, file):
        self.file = file
        self.version = file.read_text()
        if self.version == "damaged":
            raise MnerError("the model is damaged")
        self.obey(self.version)

    def use_threads(self, count):
        Scripted.threads = count  # for the whole process, as in a real model

    def list_models(self):
        return [ModelInfo("scripted", (), self.version)]

    def annotate_stream(self, records, options):
        return self.answer_batch(list(requests_of(records, options)))

    def answer_batch(self, requests):
        for request in requests:
            self.obey(request.record.text)
        found = (
            Entity(0, 1, str(os.getpid()), "process"),
            Entity(0, 1, str(self.threads), "threads"),
        )
        return [
            Result(each.record.id, "scripted", found, model_version=self.version)
            for each in requests
        ]

    def obey(self, text):
        if text == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if text.startswith("meet"):  # returns only once two processes are here
            self.file.with_name(f"{os.getpid()}.here").touch()
            while len(list(self.file.parent.glob("*.here"))) < 2:
                time.sleep(0.01)
        # "HOW" lasts while the file HOW exists. "HOW once" holds up only its first attempt.
        how, _, manner = text.partition(" ")
        if how in ("block", "spin", "work"):
            started = self.file.with_name(f"{how}.started")
            if not (manner.startswith("once") and started.exists()):
                started.touch()
                self.stay(how)

    def stay(self, how):
        gate = self.file.with_name(how)
        try:
            if how == "block":  # a FIFO, so that the wait uses no CPU time
                with contextlib.suppress(FileNotFoundError):
                    gate.read_bytes()
                return
            while gate.exists():
                busy_until = time.thread_time() + 0.002
                while time.thread_time() < busy_until:
                    pass
                time.sleep(0.005)
                if how == "work":
                    checkpoint()
        finally:
            self.file.with_name(f"{how}.ended").touch()
