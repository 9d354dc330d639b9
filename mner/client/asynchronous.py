"""The client for asyncio."""

import asyncio
import contextlib
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
)
from concurrent.futures import Future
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
from mner.requests import Request, requests_of
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub

Response = TypeVar("Response")


class AsyncClient:
    """Talks to a server from asyncio code. Make it inside the event loop that will use it.

    It takes the same arguments as `Client`.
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
            self._channel = grpc.aio.secure_channel(target, channel_credentials(tls), options)
        else:
            self._channel = grpc.aio.insecure_channel(target, options)
        self._stub = ExtractionServiceStub(self._channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connection. Calls in progress raise `ServerError`."""
        self._server.closed = True
        await self._channel.close()

    async def list_models(self) -> list[ModelInfo]:
        """Returns the models that the server has loaded."""
        response = await self._retry(self._probe, Outage(self._server))
        return list(map(wire.decode_model, response.models))

    async def annotate(
        self, text_or_record: str | Record, options: Options | None = None
    ) -> Result:
        """Annotates one record. Raises `AnnotationError` where a stream would yield an error."""
        return await self._call(wire.ANNOTATE_RPC, text_or_record, options)

    def annotate_stream(
        self,
        records: Iterable[str | Record] | AsyncIterable[str | Record],
        options: Options | None = None,
    ) -> AsyncIterator[Result]:
        """Yields one result for each record, in order. A plain iterable is read on another thread.

        If `records` raises, those before that are answered, and then the exception is raised here.
        """
        return self._stream(wire.ANNOTATE_RPC, records, options)

    async def deidentify(
        self, text_or_record: str | Record, options: DeidentifyOptions | None = None
    ) -> DeidentifyResult:
        """De-identifies one record. Raises `AnnotationError` where a stream yields an error."""
        return await self._call(wire.DEIDENTIFY_RPC, text_or_record, options)

    def deidentify_stream(
        self,
        records: Iterable[str | Record] | AsyncIterable[str | Record],
        options: DeidentifyOptions | None = None,
    ) -> AsyncIterator[DeidentifyResult]:
        """Yields each record without its identifiers. It reads and resumes as `annotate_stream`."""
        return self._stream(wire.DEIDENTIFY_RPC, records, options)

    async def _call(
        self, rpc: wire.Rpc[OptionsT, ResultT], item: str | Record, options: OptionsT | None
    ) -> ResultT:
        """Answers one record with any operation."""
        request = encode_unary_request(rpc, item, options)

        async def attempt() -> Message:
            if not self._server.reached:
                await self._probe()
            method: grpc.aio.UnaryUnaryMultiCallable[bytes, Message] = self._channel.unary_unary(
                f"/{rpc.service}/{rpc.method}", response_deserializer=rpc.response_type.FromString
            )
            return await method(request, metadata=self._metadata)

        return rpc.decode_response(await self._retry(attempt, Outage(self._server)), options)

    async def _stream(
        self,
        rpc: wire.Rpc[OptionsT, ResultT],
        records: Iterable[str | Record] | AsyncIterable[str | Record],
        options: OptionsT | None,
    ) -> AsyncIterator[ResultT]:
        """Answers a stream with any operation. If a call breaks, a new one continues the stream."""

        async def read(source: AsyncIterable[str | Record]) -> None:
            with buffer.reading_source():
                position = 0
                async for item in source:
                    await _wait(buffer.add(Request.of(item, options, position, rpc.operation)))
                    position += 1

        outage = Outage(self._server)
        with contextlib.closing(ReplayBuffer(rpc)) as buffer, contextlib.ExitStack() as on_exit:
            if isinstance(records, AsyncIterable):
                on_exit.callback(asyncio.create_task(read(records)).cancel)
            else:
                buffer.read_on_thread(requests_of(records, options, rpc.operation))
            while not buffer.is_finished:
                await self._retry(self._probe, outage)
                try:
                    async with contextlib.aclosing(self._open_call(rpc, buffer)) as responses:
                        async for response in responses:
                            outage.end()
                            yield buffer.acknowledge(response, options)
                    break
                except grpc.RpcError as error:
                    if buffer.is_empty:
                        outage.end()
                    buffer.rewind(is_break(error))
                    await asyncio.sleep(outage.pause_after(error))
            buffer.check_finished()

    async def _open_call(
        self, rpc: wire.Rpc[OptionsT, ResultT], buffer: ReplayBuffer[OptionsT, ResultT]
    ) -> AsyncGenerator[Message, None]:
        """Sends the buffer's requests on one streaming call, and yields its responses."""
        call_number = buffer.call_number

        async def messages() -> AsyncIterator[bytes]:
            while True:
                await _wait(buffer.ready_to_take(call_number))
                if (message := buffer.take(call_number)) is None:
                    return
                yield message

        with self._server.while_open():
            method: grpc.aio.StreamStreamMultiCallable[bytes, Message] = (
                self._channel.stream_stream(
                    f"/{rpc.service}/{rpc.stream_method}",
                    response_deserializer=rpc.response_type.FromString,
                )
            )
            call = method(messages(), metadata=self._metadata)
            try:
                async for response in call:
                    yield response
            finally:
                call.cancel()

    async def _probe(self) -> pb.ListModelsResponse:
        """Checks that an mner server answers. An open port may be a proxy with none behind it."""
        response = await self._stub.ListModels(
            pb.ListModelsRequest(), metadata=self._metadata, timeout=PROBE_SECONDS
        )
        self._server.reached = True
        return response

    async def _retry(self, attempt: Callable[[], Awaitable[Response]], outage: Outage) -> Response:
        """Repeats the attempt until it succeeds, or `outage` gives up."""
        while True:
            try:
                with self._server.while_open():
                    return await attempt()
            except grpc.RpcError as error:
                await asyncio.sleep(outage.pause_after(error))


async def _wait(future: Future[None]) -> None:
    if not future.done():
        await asyncio.wrap_future(future)
