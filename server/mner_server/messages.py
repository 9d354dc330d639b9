"""Reads requests from bytes and writes responses as bytes, for any operation.

The server does this itself, so that a message that does not parse fails only its own record.
"""

import contextlib
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from mner import wire
from mner.operations import OperationResult
from mner.records import ErrorCode, RecordError
from mner.requests import Request, UnreadableRecord, warn_left_out
from mner.v1 import extraction_pb2 as pb


class EncodedResponse(NamedTuple):
    """A serialised response, and the fields of it that the event loop needs."""

    data: bytes
    model: str
    error: RecordError | None


class ParsedRequest(NamedTuple):
    """A request as the server received it. It is pickled for a worker."""

    rpc: wire.Rpc[Any, Any]
    request: Request[Any, Any]
    max_response_bytes: int
    # The request's cost, raised to match the size of the message if some other field is long.
    cost: int

    def respond(self, result: OperationResult) -> EncodedResponse:
        """Serialises the result, or an error if it is larger than the caller accepts."""
        data = self.rpc.encode_response(result)
        if result.error or len(data) <= self.max_response_bytes:
            return EncodedResponse(data=data, model=result.model, error=result.error)
        return self.fail(
            ErrorCode.RESULT_TOO_LARGE,
            f"the result takes {len(data):,} bytes and the caller accepts "
            f"{self.max_response_bytes:,}; "
            "raise the channel's limit and say so in options.max_response_bytes",
        )

    def fail(self, code: ErrorCode, message: str) -> EncodedResponse:
        """Serialises an error."""
        return self.respond(self.request.failure(code, message))


def parse_request(rpc: wire.Rpc[Any, Any], data: bytes) -> ParsedRequest:
    """Reads a request. If the bytes do not parse, the request's `refusal()` says so."""
    try:
        request, max_response_bytes = rpc.decode_request(data)
    except DecodeError:
        request, max_response_bytes = _recover_request(rpc, data)
    return ParsedRequest(
        rpc=rpc,
        request=request,
        max_response_bytes=max_response_bytes,
        cost=max(request.cost, len(data) // 4),
    )


def _recover_request(rpc: wire.Rpc[Any, Any], data: bytes) -> tuple[Request[Any, Any], int]:
    """Reads a request again without a date or metadata that is not UTF-8.

    If it still does not parse, returns an unreadable record, with its id if that can be found.
    """
    record_id = ""
    with contextlib.suppress(DecodeError):
        raw_request = _RawRequest.FromString(data)
        raw_record = _RawRecord.FromString(b"".join(raw_request.record))
        record_id = raw_record.id[-1].decode(errors="replace") if raw_record.id else ""
        left_out = [name for name in ("date", "metadata") if not _parses(raw_record, name)]
        for name in left_out:
            raw_record.ClearField(name)
        raw_request.record[:] = [raw_record.SerializeToString()]
        recovered = rpc.decode_request(raw_request.SerializeToString())
        for name in left_out:
            warn_left_out(name, "it is not valid UTF-8")
        return recovered
    problem = "the request does not parse; every string must be valid UTF-8"
    request = Request.of(UnreadableRecord.because(problem, record_id), None, 0, rpc.operation)
    return request, wire.DEFAULT_RESPONSE_BYTES


def _parses(raw_record: Any, name: str) -> bool:
    """Whether this one field of a raw record is valid in a real one."""
    try:
        pb.Record.FromString(_RawRecord(**{name: getattr(raw_record, name)}).SerializeToString())
    except DecodeError:
        return False
    return True


def _define_raw_message(name: str, **field_numbers: int) -> Any:
    """Defines a message type that reads these fields as lists of bytes, which need not be UTF-8.

    Its other fields are kept as they are.
    """
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto")
    fields = file.message_type.add(name=name).field
    for field_name, number in field_numbers.items():
        fields.add(name=field_name, number=number, type="TYPE_BYTES", label="LABEL_REPEATED")
    return message_factory.GetMessages([file])[name]


_RawRequest = _define_raw_message("RawRequest", record=pb.AnnotateRequest.RECORD_FIELD_NUMBER)
_RawRecord = _define_raw_message(
    "RawRecord",
    id=pb.Record.ID_FIELD_NUMBER,
    date=pb.Record.DATE_FIELD_NUMBER,
    metadata=pb.Record.METADATA_FIELD_NUMBER,
)
