"""The three calls of `mner.v1.ExtractionService`."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Iterator
from typing import Any, NoReturn

import grpc

import mner
from mner import wire
from mner.records import ErrorCode
from mner.requests import MAX_ID_CHARACTERS, MAX_RECORD_CHARACTERS
from mner.v1 import extraction_pb2 as pb
from mner_server.batcher import Batcher
from mner_server.budget import Budget
from mner_server.engine import Engine
from mner_server.fairness import Job, Turns
from mner_server.limits import Limits
from mner_server.metrics import Metrics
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
_STOPPING = "the server is stopping; send what is unanswered again"

Context = grpc.aio.ServicerContext[Any, Any]


class Servicer:
    def __init__(self, batcher: Batcher, engine: Engine, limits: Limits, metrics: Metrics) -> None:
        self._batcher = batcher
        self._engine = engine
        self._limits = limits
        self._metrics = metrics
        self._draining = False
        self._readers: set[asyncio.Task[None]] = set()
        self._calls: set[asyncio.Future[None]] = set()
        metrics.streams.set_function(lambda: len(self._readers))

    def handler(self) -> grpc.GenericRpcHandler:
        """Not the generated registration, whose parser would end a stream at one bad record."""
        return grpc.method_handlers_generic_handler(
            SERVICE_NAME,
            {
                "Annotate": grpc.unary_unary_rpc_method_handler(
                    self.annotate, functools.partial(parse, pb.AnnotateRequest)
                ),
                "AnnotateStream": grpc.stream_stream_rpc_method_handler(
                    self.annotate_stream, functools.partial(parse, pb.AnnotateStreamRequest)
                ),
                "ListModels": grpc.unary_unary_rpc_method_handler(
                    self.list_models,
                    pb.ListModelsRequest.FromString,
                    pb.ListModelsResponse.SerializeToString,
                ),
            },
        )

    async def drain(self) -> None:
        """Admits nothing more, and waits for the calls in progress to send what they owe."""
        self._draining = True
        for reader in self._readers:
            reader.cancel()
        if self._calls:
            await asyncio.wait(self._calls, timeout=self._limits.drain_seconds)

    async def annotate(self, parsed: Parsed, context: Context) -> bytes:
        await self._refuse_if_draining(context)
        if self._batcher.characters_ahead(parsed) >= self._limits.queued_characters:
            message = "the server's queue is full; try again later, or use AnnotateStream"
            await self._refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        with self._in_progress():
            job = self._batcher.submit(parsed, Turns())
            try:
                response, _, error = await job.answer
            finally:
                self._batcher.withdraw(job)
            if error:
                metadata = ((wire.ERROR_CODE_METADATA, error.code.value),)
                await context.abort(_STATUSES[error.code], error.message, metadata)
            return response

    async def annotate_stream(self, requests: AsyncIterator[Parsed], context: Context) -> None:
        """Budget comes back only once an answer is written, so a slow reader stops our reading."""
        await self._refuse_if_draining(context)
        if len(self._readers) >= self._limits.streams:
            message = f"the server has its limit of {self._limits.streams} streams open"
            await self._refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        budget = Budget(self._limits.stream_characters * self._engine.workers)
        with self._in_progress(), self._admitting(requests, budget) as (reader, admitted):
            while job := await admitted.get():
                try:
                    await context.write((await job.answer).response)
                finally:
                    self._batcher.withdraw(job)
                budget.give_back(job.parsed.cost)
            if reader.cancelled():
                await context.abort(grpc.StatusCode.UNAVAILABLE, _STOPPING)
            await reader

    async def list_models(self, _: pb.ListModelsRequest, context: Context) -> pb.ListModelsResponse:
        await self._refuse_if_draining(context)
        return pb.ListModelsResponse(
            models=map(wire.encode_model, self._engine.models),
            limits=pb.Limits(
                max_record_characters=MAX_RECORD_CHARACTERS,
                max_id_characters=MAX_ID_CHARACTERS,
                max_request_bytes=wire.MAX_REQUEST_BYTES,
                max_streams=self._limits.streams,
                max_queued_characters=self._limits.queued_characters,
            ),
            server_version=mner.__version__,
        )

    @contextlib.contextmanager
    def _in_progress(self) -> Iterator[None]:
        ended: asyncio.Future[None] = asyncio.Future()
        self._calls.add(ended)
        try:
            yield
        finally:
            self._calls.remove(ended)
            ended.set_result(None)

    @contextlib.contextmanager
    def _admitting(
        self, requests: AsyncIterator[Parsed], budget: Budget
    ) -> Iterator[tuple[asyncio.Task[None], asyncio.Queue[Job | None]]]:
        """A task that reads the stream, and its jobs, which end with `None`."""
        admitted: asyncio.Queue[Job | None] = asyncio.Queue()

        async def read() -> None:
            turns = Turns()
            async for parsed in requests:
                job = self._batcher.submit(parsed, turns)
                admitted.put_nowait(job)
                budget.take(parsed.cost)
                # The queue's other half is kept for unary calls, which cannot wait.
                if self._batcher.characters_ahead(parsed) >= self._limits.queued_characters / 2:
                    await asyncio.wait([job.answer])
                await budget.room()

        reader = asyncio.create_task(read())
        reader.add_done_callback(lambda _: admitted.put_nowait(None))
        self._readers.add(reader)
        try:
            yield reader, admitted
        finally:
            self._readers.remove(reader)
            reader.cancel()
            while not admitted.empty():
                if job := admitted.get_nowait():
                    self._batcher.withdraw(job)

    async def _refuse_if_draining(self, context: Context) -> None:
        if self._draining:
            await self._refuse(context, grpc.StatusCode.UNAVAILABLE, _STOPPING)

    async def _refuse(self, context: Context, status: grpc.StatusCode, message: str) -> NoReturn:
        self._metrics.refusals.labels(status.name).inc()
        await context.abort(status, message)
