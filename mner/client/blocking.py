"""The client for ordinary, blocking code."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

import grpc

from mner import wire
from mner.client.endpoint import CHANNEL_OPTIONS, call_metadata, channel_credentials
from mner.client.ledger import Ledger
from mner.client.outages import GREETING_SECONDS, RECONNECT_SECONDS, Contact, Outage, is_break
from mner.client.unary import unary_request
from mner.credentials import Tls
from mner.records import ModelInfo, Options, Record, Result
from mner.requests import requests_of
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub

Response = TypeVar("Response")


class Client:
    """Talks to the server at `target`, such as `127.0.0.1:50051`. Threads may share one.

    If it loses a server that it had reached, it tries for `reconnect_seconds` to go on.
    """

    def __init__(
        self,
        target: str,
        *,
        tls: Tls | None = None,
        token: str | None = None,
        reconnect_seconds: float = RECONNECT_SECONDS,
    ) -> None:
        self._contact = Contact(target, reconnect_seconds)
        self._metadata = call_metadata(target, tls, token)
        options = list(CHANNEL_OPTIONS.items())
        if tls:
            self._channel = grpc.secure_channel(target, channel_credentials(tls), options)
        else:
            self._channel = grpc.insecure_channel(target, options)
        self._stub = ExtractionServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._contact.closed = True
        self._channel.close()

    def list_models(self) -> list[ModelInfo]:
        response = self._persist(self._greet, Outage(self._contact))
        return list(map(wire.decode_model, response.models))

    def annotate(self, text_or_record: str | Record, options: Options | None = None) -> Result:
        """Raises `AnnotationError` where a stream would yield an error."""
        request = unary_request(text_or_record, options)

        def call() -> pb.AnnotateResponse:
            if not self._contact.reached:
                self._greet()
            return self._stub.Annotate(request, metadata=self._metadata)

        return wire.decode_result(self._persist(call, Outage(self._contact)))

    def annotate_stream(
        self, records: Iterable[str | Record], options: Options | None = None
    ) -> Iterator[Result]:
        """One result for each record, in order. `records` is read on another thread.

        If it raises, the records before that are answered, and then the exception is raised here.
        """
        outage = Outage(self._contact)
        with contextlib.closing(Ledger()) as ledger:
            ledger.read_on_a_thread(requests_of(records, options))
            while not ledger.is_settled:
                self._persist(self._greet, outage)
                try:
                    for response in self._exchange(ledger):
                        outage.end()
                        yield ledger.settle(response)
                    break
                except grpc.RpcError as error:
                    if ledger.is_empty:
                        outage.end()
                    ledger.rewind(is_break(error))
                    time.sleep(outage.pause_after(error))
            ledger.check_ending()

    def _greet(self) -> pb.ListModelsResponse:
        """Tells a server that is there from one that never was, and from a proxy with none."""
        response = self._stub.ListModels(
            pb.ListModelsRequest(), metadata=self._metadata, timeout=GREETING_SECONDS
        )
        self._contact.reached = True
        return response

    def _persist(self, call: Callable[[], Response], outage: Outage) -> Response:
        while True:
            try:
                with self._contact.while_open():
                    return call()
            except grpc.RpcError as error:
                time.sleep(outage.pause_after(error))

    def _exchange(self, ledger: Ledger) -> Iterator[pb.AnnotateStreamResponse]:
        def next_message(number: int = ledger.call_number) -> pb.AnnotateStreamRequest | None:
            ledger.turn(number).result()
            return ledger.take(number)

        with self._contact.while_open():
            call = self._stub.AnnotateStream(iter(next_message, None), metadata=self._metadata)
            try:
                yield from call
            finally:
                call.cancel()
