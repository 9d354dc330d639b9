"""What the blocking and the asyncio client have in common: everything but the waiting."""

import contextlib
from collections import deque
from collections.abc import Iterator
from typing import Any

import grpc

from mner import wire
from mner.errors import AnnotationError, ServerError
from mner.records import Options, Record, Result
from mner.requests import Request
from mner.v1 import extraction_pb2 as pb

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_RESPONSE_BYTES),
    # Records must not leave for a web proxy just because the environment names one.
    ("grpc.enable_http_proxy", 0),
)


def unary_request(text_or_record: str | Record, options: Options | None) -> pb.AnnotateRequest:
    request = Request.of(text_or_record, options)
    if refusal := request.refusal():
        refusal.raise_for_error()
    return wire.encode_request(request, pb.AnnotateRequest)


@contextlib.contextmanager
def translated_errors(target: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        details = error.details() or ""
        metadata: Any = error.trailing_metadata() or ()  # pairs, which the stubs do not know
        if code := dict(list(metadata)).get(wire.ERROR_CODE_METADATA):
            raise AnnotationError(code, details) from None
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            raise ServerError(f"cannot reach an mner server at {target}: {details}") from error
        raise ServerError(f"{target} answered {error.code().name}: {details}") from error


class Ledger:
    """Matches a stream's responses to its records. One thread may send while another receives.

    A record that cannot go on the wire is refused here, and an empty one goes in its stead. Its
    refusal thus comes back in order, and under the same flow control as any other record.
    """

    def __init__(self) -> None:
        self._refusals: deque[Result | None] = deque()
        self._source_ended = False
        self._source_error: BaseException | None = None

    def send(self, request: Request) -> pb.AnnotateStreamRequest:
        refusal = request.refusal()
        self._refusals.append(refusal)
        if refusal:
            return pb.AnnotateStreamRequest()
        return wire.encode_request(request, pb.AnnotateStreamRequest)

    @contextlib.contextmanager
    def reading_source(self) -> Iterator[None]:
        """Holds the source's exception for `close`. gRPC would log it and report a bare UNKNOWN."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self._source_error = error
        self._source_ended = True

    def receive(self, response: pb.AnnotateStreamResponse) -> Result:
        return self._refusals.popleft() or wire.decode_result(response)

    def close(self) -> None:
        if self._source_error:
            raise self._source_error
        if self._refusals or not self._source_ended:
            raise ServerError("the server ended the stream before it had answered every record")
