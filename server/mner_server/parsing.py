"""Reads requests from bytes, so that one which does not parse costs only its own record."""

from typing import NamedTuple

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from mner import wire
from mner.records import Options
from mner.requests import Request, UnreadableRecord
from mner.v1 import extraction_pb2 as pb


class Parsed(NamedTuple):
    request: Request
    max_response_bytes: int
    # In characters, and no less than the message's size implies, whichever field is long.
    cost: int


def parse(kind: type[pb.AnnotateRequest | pb.AnnotateStreamRequest], data: bytes) -> Parsed:
    try:
        message = kind.FromString(data)
    except DecodeError:
        problem = "the request does not parse; every string must be valid UTF-8"
        record = UnreadableRecord.because(problem, _salvaged_id(data))
        request, limit = Request(record, Options()), 0
    else:
        request, limit = wire.decode_request(message), message.options.max_response_bytes
    return Parsed(request, limit or wire.STOCK_RESPONSE_BYTES, max(request.cost, len(data) // 4))


def _salvaged_id(data: bytes) -> str:
    try:
        record = _field(data, pb.AnnotateStreamRequest.RECORD_FIELD_NUMBER)
        return _field(record, pb.Record.ID_FIELD_NUMBER).decode(errors="replace")
    except DecodeError:
        return ""


def _field(data: bytes, number: int) -> bytes:
    """To `Empty` every field is unknown, and unknown fields are not checked for UTF-8."""
    fields = UnknownFieldSet(Empty.FromString(data))
    for field in (fields[index] for index in range(len(fields))):
        if field.field_number == number and isinstance(field.data, bytes):
            return field.data
    return b""
