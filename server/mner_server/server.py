"""Binds a port, and runs the service beside standard health and reflection."""

import asyncio
import contextlib
import ipaddress
import signal
import socket
from collections.abc import AsyncIterator, Callable

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from mner import wire
from mner.errors import MnerError
from mner.extractor import Extractor
from mner_server.batcher import Batcher
from mner_server.limits import Limits
from mner_server.servicer import SERVICE_NAME, Servicer

_STOP_GRACE_SECONDS = 5
_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_REQUEST_BYTES),
    # Otherwise a second server would silently share the port.
    ("grpc.so_reuseport", 0),
)


def is_loopback(host: str) -> bool:
    try:
        addresses = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise MnerError(f"cannot resolve the host {host!r}") from None
    return all(ipaddress.ip_address(address[4][0]).is_loopback for address in addresses)


@contextlib.asynccontextmanager
async def serving(extractor: Extractor, host: str, port: int, limits: Limits) -> AsyncIterator[str]:
    """Serves for the length of the block, and gives the address. Port 0 takes a free one."""
    server = grpc.aio.server(options=_OPTIONS)
    batcher = Batcher(extractor.answer_batch, limits.queued_characters)
    server.add_generic_rpc_handlers([Servicer(batcher, extractor.list_models(), limits).handler()])
    health_servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    services = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(services, server)
    host = f"[{host}]" if ":" in host else host
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise MnerError(f"cannot listen on {host}:{port}; is the port taken?") from None

    # In a group, so that a failed batcher stops the server instead of leaving its calls hanging.
    async with asyncio.TaskGroup() as tasks:
        batching = tasks.create_task(batcher.run())
        await server.start()
        await health_servicer.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        try:
            yield f"{host}:{port}"
        finally:
            await health_servicer.enter_graceful_shutdown()
            await server.stop(_STOP_GRACE_SECONDS)
            batching.cancel()


async def serve_until_signalled(
    extractor: Extractor, host: str, port: int, on_ready: Callable[[str], None]
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(extractor, host, port, Limits()) as address:
        on_ready(address)
        await stop.wait()
