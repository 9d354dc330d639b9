"""The message of a call to `Annotate`."""

from mner import wire
from mner.records import Options, Record
from mner.requests import Request
from mner.v1 import extraction_pb2 as pb


def unary_request(text_or_record: str | Record, options: Options | None) -> pb.AnnotateRequest:
    request = Request.of(text_or_record, options)
    if refusal := request.refusal():
        refusal.raise_for_error()
    return wire.encode_request(request, pb.AnnotateRequest)
