"""Converts between mner's types and the messages of proto/mner/v1."""

from typing import TypeVar

from mner.records import (
    Assertion,
    Attribute,
    Certainty,
    Code,
    Cue,
    Entity,
    ErrorCode,
    Experiencer,
    ModelInfo,
    OffsetUnit,
    Options,
    Record,
    RecordError,
    Result,
    Temporality,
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
_CERTAINTIES_TO_WIRE = {each: pb.Certainty.Value(f"CERTAINTY_{each.name}") for each in Certainty}
_CERTAINTIES = {number: each for each, number in _CERTAINTIES_TO_WIRE.items()}
_EXPERIENCERS_TO_WIRE = {
    each: pb.Experiencer.Value(f"EXPERIENCER_{each.name}") for each in Experiencer
}
_EXPERIENCERS = {number: each for each, number in _EXPERIENCERS_TO_WIRE.items()}
_TEMPORALITIES_TO_WIRE = {
    each: pb.Temporality.Value(f"TEMPORALITY_{each.name}") for each in Temporality
}
_TEMPORALITIES = {number: each for each, number in _TEMPORALITIES_TO_WIRE.items()}
# Most assertions have no cue, and a frozen dataclass is slow to make.
_CUELESS = {
    (certainty, experiencer, temporality): Assertion(
        _CERTAINTIES[certainty], _EXPERIENCERS[experiencer], _TEMPORALITIES[temporality]
    )
    for certainty in _CERTAINTIES
    for experiencer in _EXPERIENCERS
    for temporality in _TEMPORALITIES
}


def encode_request(request: Request, kind: type[RequestMessage]) -> RequestMessage:
    record, options = request.record, request.options
    message = kind(
        record=pb.Record(
            id=record.id,
            text=record.text,
            patient_id=record.patient_id,
            skip_model=record.entities is not None,
        ),
        options=pb.Options(
            model=options.model,
            offset_unit=_UNITS_TO_WIRE[options.offset_unit],
            min_score=options.min_score,
            max_response_bytes=MAX_RESPONSE_BYTES,
            skip_sections=bool(options.skip_sections),
            skip_assertion=bool(options.skip_assertion),
            skip_attributes=bool(options.skip_attributes),
            skip_codes=bool(options.skip_codes),
        ),
    )
    for each in record.entities or ():
        message.record.entities.add(
            start=each.start, end=each.end, text=each.text, label=each.label, score=each.score
        )
    return message


def decode_request(message: pb.AnnotateRequest | pb.AnnotateStreamRequest) -> Request:
    record, options = message.record, message.options
    if options.offset_unit not in _UNITS:
        problem = f"offset_unit {options.offset_unit} is not one that this server knows"
        return Request(
            UnreadableRecord.because(problem, record.id, ErrorCode.INVALID_OPTIONS), Options()
        )
    entities = tuple(
        Entity(each.start, each.end, each.text, each.label, each.score) for each in record.entities
    )
    given = entities if entities or record.skip_model else None
    return Request(
        Record(record.id, record.text, record.patient_id, given),
        Options(
            model=options.model,
            offset_unit=_UNITS[options.offset_unit],
            min_score=options.min_score,
            skip_sections=options.skip_sections,
            skip_assertion=options.skip_assertion,
            skip_attributes=options.skip_attributes,
            skip_codes=options.skip_codes,
        ),
    )


def encode_result(result: Result) -> pb.AnnotateStreamResponse:
    response = pb.AnnotateStreamResponse(id=result.id)
    if result.error:
        response.error.code = _CODES_TO_WIRE[result.error.code]
        response.error.message = result.error.message
        return response
    response.result.model = result.model
    response.result.model_version = result.model_version
    add = response.result.entities.add
    for entity in result.entities:
        _encode_entity(entity, add())
    return response


def decode_result(response: pb.AnnotateResponse | pb.AnnotateStreamResponse) -> Result:
    if isinstance(response, pb.AnnotateStreamResponse) and response.HasField("error"):
        code = _CODES.get(response.error.code, ErrorCode.INTERNAL)  # a newer server may know more
        return Result(response.id, error=RecordError(code, response.error.message))
    result = response.result
    entities = tuple(map(_decode_entity, result.entities))
    return Result(response.id, result.model, entities, model_version=result.model_version)


def encode_model(info: ModelInfo) -> pb.Model:
    return pb.Model(name=info.name, labels=info.labels, version=info.version)


def decode_model(message: pb.Model) -> ModelInfo:
    return ModelInfo(message.name, tuple(message.labels), message.version)


def _encode_entity(entity: Entity, message: pb.Entity) -> None:
    """Fills the message in place, since one that is built apart must then be copied in."""
    message.start, message.end = entity.start, entity.end
    message.text, message.label, message.score = entity.text, entity.label, entity.score
    if entity.section is not None:
        message.section = entity.section
    if assertion := entity.assertion:
        target = message.assertion
        target.certainty = _CERTAINTIES_TO_WIRE[assertion.certainty]
        target.experiencer = _EXPERIENCERS_TO_WIRE[assertion.experiencer]
        target.temporality = _TEMPORALITIES_TO_WIRE[assertion.temporality]
        for cue in assertion.cues:
            target.cues.add(start=cue.start, end=cue.end)
    message.attributes_sought = entity.attributes is not None
    for attribute in entity.attributes or ():
        message.attributes.add(
            kind=attribute.kind,
            start=attribute.start,
            end=attribute.end,
            text=attribute.text,
            value=attribute.value,
            comparator=attribute.comparator or "",
            low=attribute.low,
            high=attribute.high,
            unit=attribute.unit or "",
        )
    message.codes_sought = entity.codes is not None
    for code in entity.codes or ():
        message.codes.add(
            system=code.system, code=code.code, display=code.display, score=code.score
        )


def _decode_entity(message: pb.Entity) -> Entity:
    return Entity(
        message.start,
        message.end,
        message.text,
        message.label,
        message.score,
        message.section if message.HasField("section") else None,
        _decode_assertion(message.assertion),
        tuple(map(_decode_attribute, message.attributes)) if message.attributes_sought else None,
        tuple(map(_decode_code, message.codes)) if message.codes_sought else None,
    )


def _decode_assertion(message: pb.Assertion) -> Assertion | None:
    """One that is unset is `None`, and so is one with a value that only a newer server knows."""
    cueless = _CUELESS.get((message.certainty, message.experiencer, message.temporality))
    if not cueless or not message.cues:
        return cueless
    cues = tuple([Cue(cue.start, cue.end) for cue in message.cues])
    return Assertion(cueless.certainty, cueless.experiencer, cueless.temporality, cues)


def _decode_attribute(message: pb.Attribute) -> Attribute:
    return Attribute(
        message.kind,
        message.start,
        message.end,
        message.text,
        message.value if message.HasField("value") else None,
        message.comparator or None,
        message.low if message.HasField("low") else None,
        message.high if message.HasField("high") else None,
        message.unit or None,
    )


def _decode_code(message: pb.Code) -> Code:
    return Code(message.system, message.code, message.display, message.score)
