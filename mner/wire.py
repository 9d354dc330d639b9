"""Converts between mner's types and the messages of proto/mner/v1."""

from typing import TypeVar

from mner.records import (
    Entity,
    ErrorCode,
    ModelInfo,
    OffsetUnit,
    Options,
    Record,
    RecordError,
    Result,
)
from mner.requests import Request, UnreadableRecord
from mner.v1 import extraction_pb2 as pb

ERROR_CODE_METADATA = "mner-error-code"
# Far above the largest record, since a message over the limit ends its whole stream.
MAX_REQUEST_BYTES = 64 << 20
# What our clients accept: more than an entity at every character of the largest record.
MAX_RESPONSE_BYTES = 1 << 30
STOCK_RESPONSE_BYTES = 4 << 20

RequestMessage = TypeVar("RequestMessage", pb.AnnotateRequest, pb.AnnotateStreamRequest)

_UNITS_TO_WIRE = {unit: pb.OffsetUnit.Value(f"OFFSET_UNIT_{unit.name}") for unit in OffsetUnit}
_UNITS = {pb.OFFSET_UNIT_UNSPECIFIED: OffsetUnit.CODE_POINT} | {
    number: unit for unit, number in _UNITS_TO_WIRE.items()
}
_CODES_TO_WIRE = {code: pb.ErrorCode.Value(f"ERROR_CODE_{code.name}") for code in ErrorCode}
_CODES = {number: code for code, number in _CODES_TO_WIRE.items()}


def encode_request(request: Request, kind: type[RequestMessage]) -> RequestMessage:
    record, options = request.record, request.options
    return kind(
        record=pb.Record(id=record.id, text=record.text, patient_id=record.patient_id),
        options=pb.Options(
            model=options.model,
            offset_unit=_UNITS_TO_WIRE[options.offset_unit],
            min_score=options.min_score,
            max_response_bytes=MAX_RESPONSE_BYTES,
        ),
    )


def decode_request(message: pb.AnnotateRequest | pb.AnnotateStreamRequest) -> Request:
    record, options = message.record, message.options
    if options.offset_unit not in _UNITS:
        problem = f"offset_unit {options.offset_unit} is not one that this server knows"
        return Request(
            UnreadableRecord.because(problem, record.id, ErrorCode.INVALID_OPTIONS), Options()
        )
    return Request(
        Record(record.id, record.text, record.patient_id),
        Options(
            model=options.model,
            offset_unit=_UNITS[options.offset_unit],
            min_score=options.min_score,
        ),
    )


def encode_result(result: Result) -> pb.AnnotateStreamResponse:
    response = pb.AnnotateStreamResponse(id=result.id)
    if result.error:
        response.error.code = _CODES_TO_WIRE[result.error.code]
        response.error.message = result.error.message
        return response
    response.result.model = result.model
    for each in result.entities:
        response.result.entities.add(
            start=each.start, end=each.end, text=each.text, label=each.label, score=each.score
        )
    return response


def decode_result(response: pb.AnnotateResponse | pb.AnnotateStreamResponse) -> Result:
    if isinstance(response, pb.AnnotateStreamResponse) and response.HasField("error"):
        code = _CODES.get(response.error.code, ErrorCode.INTERNAL)  # a newer server may know more
        return Result(response.id, error=RecordError(code, response.error.message))
    entities = tuple(
        Entity(each.start, each.end, each.text, each.label, each.score)
        for each in response.result.entities
    )
    return Result(response.id, response.result.model, entities)


def encode_model(info: ModelInfo) -> pb.Model:
    return pb.Model(name=info.name, labels=info.labels, version=info.version)


def decode_model(message: pb.Model) -> ModelInfo:
    return ModelInfo(message.name, tuple(message.labels), message.version)
