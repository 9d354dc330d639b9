"""The client for ordinary, blocking code."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

import grpc
from google.protobuf.message import Message

from mner import wire
from mner.client.channel import (
    CHANNEL_OPTIONS,
    call_metadata,
    channel_credentials,
    encode_unary_request,
)
from mner.client.outages import PROBE_SECONDS, RECONNECT_SECONDS, Outage, ServerState, is_break
from mner.client.replay import ReplayBuffer
from mner.credentials import Tls
from mner.operations import OptionsT, ResultT
from mner.records import DeidentifyOptions, DeidentifyResult, ModelInfo, Options, Record, Result
from mner.requests import requests_of
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub

Response = TypeVar("Response")


class Client:
    """Talks to the server at `target`, such as `127.0.0.1:50051`. Threads may share one.

    Args:
        target: The server's host and port.
        tls: The certificates for TLS. Without them, the connection is not encrypted.
        token: The server's bearer token. Beyond loopback it needs `tls`.
        reconnect_seconds: How long to keep trying after losing a server that it had reached.
    """

    def __init__(
        self,
        target: str,
        *,
        tls: Tls | None = None,
        token: str | None = None,
        reconnect_seconds: float = RECONNECT_SECONDS,
    ) -> None:
        self._server = ServerState(target, reconnect_seconds)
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
        """Closes the connection. Calls in progress raise `ServerError`."""
        self._server.closed = True
        self._channel.close()

    def list_models(self) -> list[ModelInfo]:
        """Returns the models that the server has loaded."""
        response = self._retry(self._probe, Outage(self._server))
        return list(map(wire.decode_model, response.models))

    def annotate(self, text_or_record: str | Record, options: Options | None = None) -> Result:
        """Annotates one record. Raises `AnnotationError` where a stream would yield an error."""
        return self._call(wire.ANNOTATE_RPC, text_or_record, options)

    def annotate_stream(
        self, records: Iterable[str | Record], options: Options | None = None
    ) -> Iterator[Result]:
        """Yields one result for each record, in order. `records` is read on another thread.

        If it raises, the records before that are answered, and then the exception is raised here.
        """
        return self._stream(wire.ANNOTATE_RPC, records, options)

    def deidentify(
        self, text_or_record: str | Record, options: DeidentifyOptions | None = None
    ) -> DeidentifyResult:
        """De-identifies one record. Raises `AnnotationError` where a stream yields an error."""
        return self._call(wire.DEIDENTIFY_RPC, text_or_record, options)

    def deidentify_stream(
        self, records: Iterable[str | Record], options: DeidentifyOptions | None = None
    ) -> Iterator[DeidentifyResult]:
        """Yields each record without its identifiers. It reads and resumes as `annotate_stream`."""
        return self._stream(wire.DEIDENTIFY_RPC, records, options)

    def _call(
        self, rpc: wire.Rpc[OptionsT, ResultT], item: str | Record, options: OptionsT | None
    ) -> ResultT:
        """Answers one record with any operation."""
        request = encode_unary_request(rpc, item, options)

        def attempt() -> Message:
            if not self._server.reached:
                self._probe()
            method: grpc.UnaryUnaryMultiCallable[bytes, Message] = self._channel.unary_unary(
                f"/{rpc.service}/{rpc.method}", response_deserializer=rpc.response_type.FromString
            )
            return method(request, metadata=self._metadata)

        return rpc.decode_response(self._retry(attempt, Outage(self._server)), options)

    def _stream(
        self,
        rpc: wire.Rpc[OptionsT, ResultT],
        records: Iterable[str | Record],
        options: OptionsT | None,
    ) -> Iterator[ResultT]:
        """Answers a stream with any operation. If a call breaks, a new one continues the stream."""
        outage = Outage(self._server)
        with contextlib.closing(ReplayBuffer(rpc)) as buffer:
            buffer.read_on_thread(requests_of(records, options, rpc.operation))
            while not buffer.is_finished:
                self._retry(self._probe, outage)
                try:
                    for response in self._open_call(rpc, buffer):
                        outage.end()
                        yield buffer.acknowledge(response, options)
                    break
                except grpc.RpcError as error:
                    if buffer.is_empty:
                        outage.end()
                    buffer.rewind(is_break(error))
                    time.sleep(outage.pause_after(error))
            buffer.check_finished()

    def _open_call(
        self, rpc: wire.Rpc[OptionsT, ResultT], buffer: ReplayBuffer[OptionsT, ResultT]
    ) -> Iterator[Message]:
        """Sends the buffer's requests on one streaming call, and yields its responses."""
        call_number = buffer.call_number

        def next_message() -> bytes | None:
            buffer.ready_to_take(call_number).result()
            return buffer.take(call_number)

        with self._server.while_open():
            method: grpc.StreamStreamMultiCallable[bytes, Message] = self._channel.stream_stream(
                f"/{rpc.service}/{rpc.stream_method}",
                response_deserializer=rpc.response_type.FromString,
            )
            call = method(iter(next_message, None), metadata=self._metadata)
            try:
                yield from call
            finally:
                call.cancel()

    def _probe(self) -> pb.ListModelsResponse:
        """Checks that an mner server answers. An open port may be a proxy with none behind it."""
        response = self._stub.ListModels(
            pb.ListModelsRequest(), metadata=self._metadata, timeout=PROBE_SECONDS
        )
        self._server.reached = True
        return response

    def _retry(self, attempt: Callable[[], Response], outage: Outage) -> Response:
        """Repeats the attempt until it succeeds, or `outage` gives up."""
        while True:
            try:
                with self._server.while_open():
                    return attempt()
            except grpc.RpcError as error:
                time.sleep(outage.pause_after(error))
