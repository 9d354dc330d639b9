"""Binds the ports, and runs the service beside standard health and reflection."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from mner import wire
from mner_server.addresses import find_free_addresses, format_address, port_taken_error
from mner_server.backend import Backend
from mner_server.metrics import Metrics
from mner_server.scheduling import Limits, Scheduler
from mner_server.security import Security
from mner_server.servicer import Servicer

# The time for the last bytes to leave after the drain. Only a health watcher needs all of it.
_STOP_GRACE_SECONDS = 1
_HEALTH_INTERVAL_SECONDS = 0.2
_OPTIONS = (
    # Otherwise a second server would silently share the port.
    ("grpc.so_reuseport", 0),
    # Allow our clients' pings, and free the streams of a caller that has silently died.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """Where the server listens, who may call it, and what it offers. Port 0 takes a free one."""

    host: str
    port: int
    health_port: int | None = None
    metrics_port: int | None = None
    security: Security = field(default_factory=Security)
    limits: Limits = field(default_factory=Limits)
    rpcs: Sequence[wire.Rpc[Any, Any]] = wire.RPCS


class Addresses(NamedTuple):
    """The addresses on which a running server listens."""

    service: str
    health: str | None
    metrics: str | None


@contextlib.asynccontextmanager
async def serving(
    backend: Backend, config: ServerConfig, metrics: Metrics
) -> AsyncIterator[Addresses]:
    """Serves a loaded backend during the block. At its end, answers what was admitted."""
    limits = config.limits
    scheduler = Scheduler(
        limits=limits,
        workers=backend.workers,
        metrics=metrics,
        batch_characters=backend.batch_characters,
    )
    servicer = Servicer(scheduler=scheduler, backend=backend, limits=limits, metrics=metrics)
    status = health.aio.HealthServicer()
    await _set_health(status, backend)
    metrics.add_models(backend.models)
    if expiry := config.security.expiry:
        metrics.add_certificate(expiry)

    server = grpc.aio.server(
        handlers=servicer.make_handlers(config.rpcs),
        interceptors=config.security.interceptors(metrics),
        options=[*_OPTIONS, ("grpc.max_receive_message_length", wire.MAX_REQUEST_BYTES)],
    )
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    services = (wire.SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(services, server)

    async with contextlib.AsyncExitStack() as ports:
        host, credentials = config.host, config.security.credentials
        metrics_address = health_address = None
        if config.metrics_port is not None:
            metrics_address = ports.enter_context(metrics.serve_http(host, config.metrics_port))
        address = await ports.enter_async_context(_listen(server, host, config.port, credentials))
        if config.health_port is not None:
            health_server = grpc.aio.server(options=_OPTIONS)
            health_pb2_grpc.add_HealthServicer_to_server(status, health_server)
            opened = _listen(health_server, host, config.health_port, None)
            health_address = await ports.enter_async_context(opened)

        # In a task group, so that a failed backend stops the server and no call hangs.
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(backend.run(scheduler))
            reporting = tasks.create_task(_report_health(status, backend))
            yield Addresses(service=address, health=health_address, metrics=metrics_address)
            reporting.cancel()
            await status.enter_graceful_shutdown()
            deadline = time.monotonic() + limits.drain_seconds
            await servicer.drain()
            running.cancel()
            if time.monotonic() >= deadline:  # what is left will never be answered
                await server.stop(None)


async def _report_health(status: health.aio.HealthServicer, backend: Backend) -> None:
    while True:
        await asyncio.sleep(_HEALTH_INTERVAL_SECONDS)
        await _set_health(status, backend)


async def _set_health(status: health.aio.HealthServicer, backend: Backend) -> None:
    response = health_pb2.HealthCheckResponse
    for service in (health.OVERALL_HEALTH, wire.SERVICE_NAME):
        await status.set(service, response.SERVING if backend.is_healthy else response.NOT_SERVING)


@contextlib.asynccontextmanager
async def _listen(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> AsyncIterator[str]:
    try:
        for address in find_free_addresses(host, port):
            if credentials:
                port = server.add_secure_port(format_address(address, port), credentials)
            else:
                port = server.add_insecure_port(format_address(address, port))
    except RuntimeError:
        raise port_taken_error(host, port) from None
    await server.start()
    try:
        yield format_address(host, port)
    finally:
        await server.stop(_STOP_GRACE_SECONDS)
