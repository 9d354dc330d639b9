"""The three calls of `mner.v1.ExtractionService`."""

import asyncio
import functools
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import grpc

import mner
from mner import wire
from mner.records import ErrorCode, ModelInfo, RecordError, Result
from mner.requests import MAX_ID_CHARACTERS, MAX_RECORD_CHARACTERS
from mner.v1 import extraction_pb2 as pb
from mner_server.batcher import Batcher
from mner_server.budget import Budget
from mner_server.limits import Limits
from mner_server.parsing import Parsed, parse

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["ExtractionService"].full_name

_STATUSES = {
    ErrorCode.INVALID_RECORD: grpc.StatusCode.INVALID_ARGUMENT,
    ErrorCode.RECORD_TOO_LARGE: grpc.StatusCode.INVALID_ARGUMENT,
    ErrorCode.INVALID_OPTIONS: grpc.StatusCode.INVALID_ARGUMENT,
    ErrorCode.UNKNOWN_MODEL: grpc.StatusCode.NOT_FOUND,
    ErrorCode.RESULT_TOO_LARGE: grpc.StatusCode.OUT_OF_RANGE,
    ErrorCode.INTERNAL: grpc.StatusCode.INTERNAL,
}

Context = grpc.aio.ServicerContext[Any, Any]


class _Admitted(NamedTuple):
    answer: asyncio.Future[Result]
    cost: int
    max_response_bytes: int


class Servicer:
    def __init__(self, batcher: Batcher, models: Sequence[ModelInfo], limits: Limits) -> None:
        self._batcher = batcher
        self._models = models
        self._limits = limits

    def handler(self) -> grpc.GenericRpcHandler:
        """Not the generated registration, whose parser would end a stream at one bad record."""
        return grpc.method_handlers_generic_handler(
            SERVICE_NAME,
            {
                "Annotate": grpc.unary_unary_rpc_method_handler(
                    self.annotate,
                    functools.partial(parse, pb.AnnotateRequest),
                    pb.AnnotateResponse.SerializeToString,
                ),
                "AnnotateStream": grpc.stream_stream_rpc_method_handler(
                    self.annotate_stream,
                    functools.partial(parse, pb.AnnotateStreamRequest),
                    pb.AnnotateStreamResponse.SerializeToString,
                ),
                "ListModels": grpc.unary_unary_rpc_method_handler(
                    self.list_models,
                    pb.ListModelsRequest.FromString,
                    pb.ListModelsResponse.SerializeToString,
                ),
            },
        )

    async def annotate(self, parsed: Parsed, context: Context) -> pb.AnnotateResponse:
        if self._batcher.is_full:
            message = "the server's queue is full; try again later, or use AnnotateStream"
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        answer = await self._batcher.submit(parsed.request)
        response = _response(await answer, parsed.max_response_bytes)
        if response.HasField("error") and (error := wire.decode_result(response).error):
            metadata = ((wire.ERROR_CODE_METADATA, error.code.value),)
            await context.abort(_STATUSES[error.code], error.message, metadata)
        return pb.AnnotateResponse(id=response.id, result=response.result)

    async def annotate_stream(
        self, requests: AsyncIterator[Parsed], context: Context
    ) -> AsyncIterator[pb.AnnotateStreamResponse]:
        """Budget comes back only once an answer is written, so a slow reader stops our reading."""
        budget = Budget(self._limits.stream_characters)
        admitted: asyncio.Queue[_Admitted | None] = asyncio.Queue()
        reader = asyncio.create_task(self._admit(requests, budget, admitted))
        try:
            while entry := await admitted.get():
                yield _response(await entry.answer, entry.max_response_bytes)
                budget.give_back(entry.cost)
            await reader
        finally:
            reader.cancel()
            while not admitted.empty():
                if entry := admitted.get_nowait():
                    entry.answer.cancel()

    async def list_models(self, _: pb.ListModelsRequest, context: Context) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(
            models=map(wire.encode_model, self._models),
            limits=pb.Limits(
                max_record_characters=MAX_RECORD_CHARACTERS,
                max_id_characters=MAX_ID_CHARACTERS,
                max_request_bytes=wire.MAX_REQUEST_BYTES,
            ),
            server_version=mner.__version__,
        )

    async def _admit(
        self,
        requests: AsyncIterator[Parsed],
        budget: Budget,
        admitted: asyncio.Queue[_Admitted | None],
    ) -> None:
        try:
            async for request, max_response_bytes in requests:
                answer = await self._batcher.submit(request)
                budget.take(request.cost)
                admitted.put_nowait(_Admitted(answer, request.cost, max_response_bytes))
                await budget.room()
        finally:
            admitted.put_nowait(None)


def _response(result: Result, max_bytes: int) -> pb.AnnotateStreamResponse:
    response = wire.encode_result(result)
    if result.error or response.ByteSize() <= max_bytes:
        return response
    message = (
        f"the result takes {response.ByteSize():,} bytes and the caller accepts {max_bytes:,}; "
        "raise the channel's limit and say so in options.max_response_bytes"
    )
    return wire.encode_result(
        Result(result.id, error=RecordError(ErrorCode.RESULT_TOO_LARGE, message))
    )
