"""The client for asyncio."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Self

import grpc

from mner import wire
from mner.client.calls import CHANNEL_OPTIONS, Ledger, translated_errors, unary_request
from mner.records import ModelInfo, Options, Record, Result
from mner.requests import Request, requests_of
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub


class AsyncClient:
    """`Client` for asyncio. Make it inside the event loop that will use it."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._channel = grpc.aio.insecure_channel(target, CHANNEL_OPTIONS)
        self._stub = ExtractionServiceStub(self._channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close()

    async def list_models(self) -> list[ModelInfo]:
        with translated_errors(self._target):
            response = await self._stub.ListModels(pb.ListModelsRequest())
        return list(map(wire.decode_model, response.models))

    async def annotate(
        self, text_or_record: str | Record, options: Options | None = None
    ) -> Result:
        """Raises `AnnotationError` where a stream would yield an error."""
        with translated_errors(self._target):
            response = await self._stub.Annotate(unary_request(text_or_record, options))
        return wire.decode_result(response)

    async def annotate_stream(
        self,
        records: Iterable[str | Record] | AsyncIterable[str | Record],
        options: Options | None = None,
    ) -> AsyncIterator[Result]:
        """One result for each record, in order.

        If `records` raises, those before that are answered, and then the exception is raised here.
        """
        ledger = Ledger()

        async def messages() -> AsyncIterator[pb.AnnotateStreamRequest]:
            with ledger.reading_source():
                async for request in _requests(records, options):
                    yield ledger.send(request)

        call = self._stub.AnnotateStream(messages())
        try:
            with translated_errors(self._target):
                async for response in call:
                    yield ledger.receive(response)
        finally:
            call.cancel()
        ledger.close()


async def _requests(
    records: Iterable[str | Record] | AsyncIterable[str | Record], options: Options | None
) -> AsyncIterator[Request]:
    if isinstance(records, AsyncIterable):
        position = 0
        async for item in records:
            yield Request.of(item, options, position)
            position += 1
    else:
        for request in requests_of(records, options):
            yield request
