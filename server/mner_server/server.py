"""Binds the ports, and runs the service beside standard health and reflection."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from mner import wire
from mner_server.addresses import joined, port_taken
from mner_server.batcher import Batcher
from mner_server.engine import Engine
from mner_server.limits import Limits
from mner_server.metrics import Metrics
from mner_server.security import Security
from mner_server.servicer import SERVICE_NAME, Servicer

# After the drain, for the last bytes to leave. Only a watcher of health uses it up.
_STOP_GRACE_SECONDS = 1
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
class Settings:
    """Port 0 takes a free one."""

    host: str
    port: int
    health_port: int | None = None
    metrics_port: int | None = None
    security: Security = field(default_factory=Security)
    limits: Limits = field(default_factory=Limits)


class Addresses(NamedTuple):
    service: str
    health: str | None
    metrics: str | None


@contextlib.asynccontextmanager
async def serving(engine: Engine, settings: Settings, metrics: Metrics) -> AsyncIterator[Addresses]:
    """Serves a loaded engine for the length of the block, and then drains."""
    batcher = Batcher(metrics)
    servicer = Servicer(batcher, engine, settings.limits, metrics)
    status = health.aio.HealthServicer()
    await status.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)

    server = grpc.aio.server(
        handlers=[servicer.handler()],
        interceptors=settings.security.interceptors(metrics),
        options=[*_OPTIONS, ("grpc.max_receive_message_length", wire.MAX_REQUEST_BYTES)],
    )
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    services = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(services, server)

    async with contextlib.AsyncExitStack() as ports:
        host, credentials = settings.host, settings.security.credentials
        metrics_address = health_address = None
        if settings.metrics_port is not None:
            metrics_address = ports.enter_context(metrics.exported(host, settings.metrics_port))
        address = await ports.enter_async_context(_open(server, host, settings.port, credentials))
        if settings.health_port is not None:
            probed = grpc.aio.server(options=_OPTIONS)
            health_pb2_grpc.add_HealthServicer_to_server(status, probed)
            opened = _open(probed, host, settings.health_port, None)
            health_address = await ports.enter_async_context(opened)

        # In a group, so that a failed engine stops the server instead of leaving its calls hanging.
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(engine.run(batcher))
            yield Addresses(address, health_address, metrics_address)
            await status.enter_graceful_shutdown()
            await servicer.drain()
            running.cancel()


@contextlib.asynccontextmanager
async def _open(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> AsyncIterator[str]:
    try:
        if credentials:
            port = server.add_secure_port(joined(host, port), credentials)
        else:
            port = server.add_insecure_port(joined(host, port))
    except RuntimeError:
        raise port_taken(host, port) from None
    await server.start()
    try:
        yield joined(host, port)
    finally:
        await server.stop(_STOP_GRACE_SECONDS)
