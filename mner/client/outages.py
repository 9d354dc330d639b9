"""Decides whether a failed call should be tried again, and raises a clear error if not."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import grpc

from mner import wire
from mner.errors import AnnotationError, ServerError

RECONNECT_SECONDS = 60.0
# For ListModels, which a server answers at once however busy its models are.
PROBE_SECONDS = 10.0

_PAUSE_SECONDS = 0.2
# A proxy that loses its backend resets the stream, which gRPC reports as any of these.
_BROKEN = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
}


@dataclass
class ServerState:
    """What all the calls of one client know of its server."""

    target: str
    reconnect_seconds: float
    reached: bool = False
    closed: bool = False

    @contextlib.contextmanager
    def while_open(self) -> Iterator[None]:
        """Turns the four errors that gRPC raises for a closed channel into one `ServerError`.

        A task's own cancellation is not changed.
        """
        try:
            yield
        except (grpc.RpcError, grpc.aio.UsageError, ValueError, asyncio.CancelledError) as error:
            task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
            if self.closed and not (task and task.cancelling()):
                raise ServerError(f"the client of {self.target} was closed") from None
            raise


class Outage:
    """Times how long one call has been failing, from its first failure after its last answer."""

    def __init__(self, server: ServerState) -> None:
        self._server = server
        self._began: float | None = None

    def end(self) -> None:
        self._began = None

    def pause_after(self, error: grpc.RpcError) -> float:
        """Returns the seconds to wait before the next try. Raises if the call should give up."""
        target, code = self._server.target, error.code()
        details = " ".join((error.details() or code.name).split())
        metadata: Any = error.trailing_metadata() or ()  # pairs, which the stubs do not know
        if record_code := dict(list(metadata)).get(wire.ERROR_CODE_METADATA):
            raise AnnotationError(record_code, details) from None
        # After an outage all clients return together, so a full server will soon have room.
        is_full = code == grpc.StatusCode.RESOURCE_EXHAUSTED and self._began is not None
        if code not in _BROKEN and not is_full:
            raise ServerError(f"{target} answered {code.name}: {details}") from error
        if not self._server.reached:
            raise ServerError(
                f"cannot reach an mner server at {target}; "
                f"check the address, and that both ends agree on TLS ({details})"
            ) from error
        if self._began is None:
            self._began = time.monotonic()
        if time.monotonic() - self._began >= self._server.reconnect_seconds:
            raise ServerError(
                f"lost the server at {target}, and had no answer for "
                f"{self._server.reconnect_seconds:g} seconds ({details})"
            ) from error
        return _PAUSE_SECONDS


def is_break(error: grpc.RpcError) -> bool:
    """Whether the call was cut off, rather than refused."""
    return error.code() in _BROKEN
