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

from mner import wire
from mner.client.endpoint import CHANNEL_OPTIONS, call_metadata, channel_credentials
from mner.client.ledger import Ledger
from mner.client.outages import GREETING_SECONDS, RECONNECT_SECONDS, Contact, Outage, is_break
from mner.client.unary import unary_request
from mner.credentials import Tls
from mner.records import ModelInfo, Options, Record, Result
from mner.requests import Request, requests_of
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub

Response = TypeVar("Response")


class AsyncClient:
    """`Client` for asyncio. Make it inside the event loop that will use it."""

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
            self._channel = grpc.aio.secure_channel(target, channel_credentials(tls), options)
        else:
            self._channel = grpc.aio.insecure_channel(target, options)
        self._stub = ExtractionServiceStub(self._channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._contact.closed = True
        await self._channel.close()

    async def list_models(self) -> list[ModelInfo]:
        response = await self._persist(self._greet, Outage(self._contact))
        return list(map(wire.decode_model, response.models))

    async def annotate(
        self, text_or_record: str | Record, options: Options | None = None
    ) -> Result:
        """Raises `AnnotationError` where a stream would yield an error."""
        request = unary_request(text_or_record, options)

        async def call() -> pb.AnnotateResponse:
            if not self._contact.reached:
                await self._greet()
            return await self._stub.Annotate(request, metadata=self._metadata)

        return wire.decode_result(await self._persist(call, Outage(self._contact)))

    async def annotate_stream(
        self,
        records: Iterable[str | Record] | AsyncIterable[str | Record],
        options: Options | None = None,
    ) -> AsyncIterator[Result]:
        """One result for each record, in order. A plain iterable is read on another thread.

        If `records` raises, those before that are answered, and then the exception is raised here.
        """
        outage = Outage(self._contact)
        with contextlib.closing(Ledger()) as ledger, contextlib.ExitStack() as on_exit:
            if isinstance(records, AsyncIterable):
                on_exit.callback(asyncio.create_task(_read(records, options, ledger)).cancel)
            else:
                ledger.read_on_a_thread(requests_of(records, options))
            while not ledger.is_settled:
                await self._persist(self._greet, outage)
                try:
                    async with contextlib.aclosing(self._exchange(ledger)) as responses:
                        async for response in responses:
                            outage.end()
                            yield ledger.settle(response)
                    break
                except grpc.RpcError as error:
                    if ledger.is_empty:
                        outage.end()
                    ledger.rewind(is_break(error))
                    await asyncio.sleep(outage.pause_after(error))
            ledger.check_ending()

    async def _greet(self) -> pb.ListModelsResponse:
        response = await self._stub.ListModels(
            pb.ListModelsRequest(), metadata=self._metadata, timeout=GREETING_SECONDS
        )
        self._contact.reached = True
        return response

    async def _persist(self, call: Callable[[], Awaitable[Response]], outage: Outage) -> Response:
        while True:
            try:
                with self._contact.while_open():
                    return await call()
            except grpc.RpcError as error:
                await asyncio.sleep(outage.pause_after(error))

    async def _exchange(self, ledger: Ledger) -> AsyncGenerator[pb.AnnotateStreamResponse, None]:
        async def messages(number: int) -> AsyncIterator[pb.AnnotateStreamRequest]:
            while True:
                await _wait(ledger.turn(number))
                if (message := ledger.take(number)) is None:
                    return
                yield message

        with self._contact.while_open():
            call = self._stub.AnnotateStream(messages(ledger.call_number), metadata=self._metadata)
            try:
                async for response in call:
                    yield response
            finally:
                call.cancel()


async def _read(
    records: AsyncIterable[str | Record], options: Options | None, ledger: Ledger
) -> None:
    with ledger.reading_source():
        position = 0
        async for item in records:
            await _wait(ledger.add(Request.of(item, options, position)))
            position += 1


async def _wait(future: Future[None]) -> None:
    if not future.done():
        await asyncio.wrap_future(future)
