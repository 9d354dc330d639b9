"""The client for ordinary, blocking code."""

from collections.abc import Iterable, Iterator
from typing import Self

import grpc

from mner import wire
from mner.client.calls import CHANNEL_OPTIONS, Ledger, translated_errors, unary_request
from mner.records import ModelInfo, Options, Record, Result
from mner.requests import requests_of
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub


class Client:
    """Talks to the server at `target`, such as `127.0.0.1:50051`. Threads may share one."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._channel = grpc.insecure_channel(target, CHANNEL_OPTIONS)
        self._stub = ExtractionServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def list_models(self) -> list[ModelInfo]:
        with translated_errors(self._target):
            return list(
                map(wire.decode_model, self._stub.ListModels(pb.ListModelsRequest()).models)
            )

    def annotate(self, text_or_record: str | Record, options: Options | None = None) -> Result:
        """Raises `AnnotationError` where a stream would yield an error."""
        with translated_errors(self._target):
            return wire.decode_result(self._stub.Annotate(unary_request(text_or_record, options)))

    def annotate_stream(
        self, records: Iterable[str | Record], options: Options | None = None
    ) -> Iterator[Result]:
        """One result for each record, in order. `records` is read on another thread.

        If it raises, the records before that are answered, and then the exception is raised here.
        """
        requests = requests_of(records, options)
        ledger = Ledger()

        def messages() -> Iterator[pb.AnnotateStreamRequest]:
            with ledger.reading_source():
                yield from map(ledger.send, requests)

        call = self._stub.AnnotateStream(messages())
        try:
            with translated_errors(self._target):
                yield from map(ledger.receive, call)
        finally:
            call.cancel()
        ledger.close()
