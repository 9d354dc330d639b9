"""A model that does as its records say. It needs no torch, so a worker starts in a moment."""

import os
import signal
import time

from mner.errors import MnerError
from mner.records import Entity, ModelInfo, Result
from mner.requests import requests_of


def prepare():
    pass


class Scripted:
    """Its version is the content of `file`. Its entities give its process id and its threads."""

    threads = 4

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
