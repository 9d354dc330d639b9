"""Connects the gRPC methods to the scheduler, and turns its outcomes into statuses."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Iterable
from typing import Any, NoReturn

import grpc

import mner
from mner import wire
from mner.records import ErrorCode
from mner.requests import (
    MAX_ID_CHARACTERS,
    MAX_METADATA_CHARACTERS,
    MAX_METADATA_KEYS,
    MAX_RECORD_CHARACTERS,
)
from mner.v1 import extraction_pb2 as pb
from mner_server.backend import Backend
from mner_server.messages import ParsedRequest, parse_request
from mner_server.metrics import Metrics
from mner_server.scheduling import Limits, OverloadedError, Scheduler

_STATUSES = {
    ErrorCode.INVALID_RECORD: grpc.StatusCode.INVALID_ARGUMENT,
    ErrorCode.RECORD_TOO_LARGE: grpc.StatusCode.INVALID_ARGUMENT,
    ErrorCode.INVALID_OPTIONS: grpc.StatusCode.INVALID_ARGUMENT,
    ErrorCode.UNKNOWN_MODEL: grpc.StatusCode.NOT_FOUND,
    ErrorCode.RESULT_TOO_LARGE: grpc.StatusCode.OUT_OF_RANGE,
    ErrorCode.INTERNAL: grpc.StatusCode.INTERNAL,
}
_STOPPING = "the server is stopping; send what is unanswered again"

Context = grpc.aio.ServicerContext[Any, Any]


class Servicer:
    """Serves `ListModels`, and a unary and a streaming method for each operation."""

    def __init__(
        self, *, scheduler: Scheduler, backend: Backend, limits: Limits, metrics: Metrics
    ) -> None:
        self._scheduler = scheduler
        self._backend = backend
        self._limits = limits
        self._metrics = metrics
        self._draining = False
        self._calls: set[asyncio.Future[None]] = set()

    def make_handlers(self, rpcs: Iterable[wire.Rpc[Any, Any]]) -> list[grpc.GenericRpcHandler]:
        """Returns the handlers of every method.

        The generated ones are not used, because their parser ends a stream at one bad record.
        """
        list_models = grpc.unary_unary_rpc_method_handler(
            self._list_models,
            pb.ListModelsRequest.FromString,
            pb.ListModelsResponse.SerializeToString,
        )
        services: dict[str, dict[str, grpc.RpcMethodHandler[Any, Any]]] = {
            wire.SERVICE_NAME: {"ListModels": list_models}
        }
        for rpc in rpcs:
            parse = functools.partial(parse_request, rpc)
            methods = services.setdefault(rpc.service, {})
            methods[rpc.method] = grpc.unary_unary_rpc_method_handler(self._unary, parse)
            methods[rpc.stream_method] = grpc.stream_stream_rpc_method_handler(self._stream, parse)
        return [grpc.method_handlers_generic_handler(*service) for service in services.items()]

    async def drain(self) -> None:
        """Admits nothing more, and waits for the calls in progress to send their responses."""
        self._draining = True
        self._scheduler.stop_reading()
        if self._calls:
            await asyncio.wait(self._calls, timeout=self._limits.drain_seconds)

    async def _unary(self, parsed: ParsedRequest, context: Context) -> bytes:
        async with self._track_call(context):
            response = await self._scheduler.answer_one(parsed)
            if error := response.error:
                metadata = ((wire.ERROR_CODE_METADATA, error.code.value),)
                await context.abort(_STATUSES[error.code], error.message, metadata)
            return response.data

    async def _stream(self, requests: AsyncIterator[ParsedRequest], context: Context) -> None:
        async with self._track_call(context):
            if not await self._scheduler.answer_stream(requests, context.write):
                await context.abort(grpc.StatusCode.UNAVAILABLE, _STOPPING)

    async def _list_models(self, _: object, context: Context) -> pb.ListModelsResponse:
        await self._refuse_if_draining(context)
        return pb.ListModelsResponse(
            models=map(wire.encode_model, self._backend.models),
            limits=pb.Limits(
                max_record_characters=MAX_RECORD_CHARACTERS,
                max_id_characters=MAX_ID_CHARACTERS,
                max_request_bytes=wire.MAX_REQUEST_BYTES,
                max_streams=self._limits.streams,
                max_queued_characters=self._limits.queued_characters,
                max_metadata_keys=MAX_METADATA_KEYS,
                max_metadata_characters=MAX_METADATA_CHARACTERS,
            ),
            server_version=mner.__version__,
        )

    @contextlib.asynccontextmanager
    async def _track_call(self, context: Context) -> AsyncIterator[None]:
        """Makes `drain` wait for this call. Refuses it if the server is stopping or overloaded."""
        await self._refuse_if_draining(context)
        ended: asyncio.Future[None] = asyncio.Future()
        self._calls.add(ended)
        try:
            yield
        except OverloadedError as error:
            await self._refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        finally:
            self._calls.remove(ended)
            ended.set_result(None)

    async def _refuse_if_draining(self, context: Context) -> None:
        if self._draining:
            await self._refuse(context, grpc.StatusCode.UNAVAILABLE, _STOPPING)

    async def _refuse(self, context: Context, status: grpc.StatusCode, message: str) -> NoReturn:
        self._metrics.refusals.labels(status.name).inc()
        await context.abort(status, message)
