"""Converts between mner's types and the messages of proto/mner/v1."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from google.protobuf.message import Message

from mner.errors import AnnotationError, ServerError
from mner.operations import ANNOTATE, DEIDENTIFY, Operation, OptionsT, ResultT
from mner.records import (
    Assertion,
    Attribute,
    Certainty,
    Code,
    Cue,
    DeidentifyMode,
    DeidentifyOptions,
    DeidentifyResult,
    Entity,
    ErrorCode,
    Experiencer,
    Identifier,
    Kind,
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

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["ExtractionService"].full_name
ERROR_CODE_METADATA = "mner-error-code"
# Far above the largest record, because a message over the limit ends its whole stream.
MAX_REQUEST_BYTES = 64 << 20
# What our clients accept: more than an entity at every character of the largest record.
MAX_RESPONSE_BYTES = 1 << 30
# What a gRPC channel accepts by default.
DEFAULT_RESPONSE_BYTES = 4 << 20

Member = TypeVar("Member", bound=enum.Enum)


@dataclass(frozen=True, kw_only=True)
class Rpc(Generic[OptionsT, ResultT]):
    """How an operation travels over gRPC: as the unary `method`, and as `method` + `Stream`.

    The messages of every operation have the same outline. A request has `record = 1` and
    `options = 2`, and the options include `max_response_bytes`. A response has `id = 1` and
    `result = 2`, and on a stream may have `error = 3` instead of the result. So the stream's
    message types also read and write the bytes of the unary call.

    It is pickled for the server's workers, so its functions must be at the top level of a module.

    Attributes:
        encode_options: Fills in a request's `options` message.
        decode_options: Reads that message. Raises `AnnotationError` for a value it does not know.
        encode_result: Fills in a response's `result` message, from a result without an error.
        decode_result: Makes a result from the record's id and that message.
        check_result: Raises `ServerError` if a result shows that the server ignored an option.
    """

    operation: Operation[OptionsT, ResultT]
    service: str
    method: str
    request_type: type[Message]
    response_type: type[Message]
    encode_options: Callable[[OptionsT, Any], None]
    decode_options: Callable[[Any], OptionsT]
    encode_result: Callable[[ResultT, Any], None]
    decode_result: Callable[[str, Any], ResultT]
    check_result: Callable[[ResultT, OptionsT], None] | None = None

    @property
    def stream_method(self) -> str:
        return f"{self.method}Stream"

    def encode_request(self, request: Request[OptionsT, ResultT]) -> bytes:
        """Serialises a request that has no `refusal()`."""
        message: Any = self.request_type()
        _encode_record(request.record, message.record)
        self.encode_options(request.options, message.options)
        message.options.max_response_bytes = MAX_RESPONSE_BYTES
        return cast(bytes, message.SerializeToString())

    def decode_request(self, data: bytes) -> tuple[Request[OptionsT, ResultT], int]:
        """Returns the request, and the size of the largest response that its caller accepts.

        Raises `DecodeError` if the bytes do not parse.
        """
        message: Any = self.request_type.FromString(data)
        record, options = _decode_record(message.record), None
        try:
            options = self.decode_options(message.options)
        except AnnotationError as error:
            record = UnreadableRecord.because(error.message, record.id, ErrorCode(error.code))
        request = Request.of(record, options, operation=self.operation)
        return request, message.options.max_response_bytes or DEFAULT_RESPONSE_BYTES

    def encode_response(self, result: ResultT) -> bytes:
        message: Any = self.response_type()
        message.id = result.id
        if result.error:
            message.error.code = _ERROR_CODES_TO_WIRE[result.error.code]
            message.error.message = result.error.message
        else:
            message.result.SetInParent()  # even if every field of it is empty
            self.encode_result(result, message.result)
        return cast(bytes, message.SerializeToString())

    def decode_response(self, message: Any, options: OptionsT | None = None) -> ResultT:
        """Makes a result from a message of `response_type`, and checks it against the options."""
        if not message.HasField("error"):
            result = self.decode_result(message.id, message.result)
            if options and self.check_result:
                self.check_result(result, options)
            return result
        # A newer server may know more codes.
        code = _ERROR_CODES.get(message.error.code, ErrorCode.INTERNAL)
        error = RecordError(code=code, message=message.error.message)
        return self.operation.make_failure(message.id, error)


def encode_model(info: ModelInfo) -> pb.Model:
    return pb.Model(name=info.name, labels=info.labels, version=info.version)


def decode_model(message: pb.Model) -> ModelInfo:
    return ModelInfo(name=message.name, labels=tuple(message.labels), version=message.version)


def _map_enum(members: type[Member], prefix: str) -> tuple[dict[Member, Any], dict[int, Member]]:
    """Returns the number that the proto gives to each member, and the member for each number."""
    numbers = {member: getattr(pb, f"{prefix}_{member.name}") for member in members}
    return numbers, {number: member for member, number in numbers.items()}


_UNITS_TO_WIRE, _UNITS = _map_enum(OffsetUnit, "OFFSET_UNIT")
_UNITS[pb.OFFSET_UNIT_UNSPECIFIED] = OffsetUnit.CODE_POINT
_MODES_TO_WIRE, _MODES = _map_enum(DeidentifyMode, "DEIDENTIFY_MODE")
_MODES[pb.DEIDENTIFY_MODE_UNSPECIFIED] = DeidentifyMode.PLACEHOLDER
_ERROR_CODES_TO_WIRE, _ERROR_CODES = _map_enum(ErrorCode, "ERROR_CODE")
_KINDS_TO_WIRE, _KINDS = _map_enum(Kind, "KIND")
_CERTAINTIES_TO_WIRE, _CERTAINTIES = _map_enum(Certainty, "CERTAINTY")
_EXPERIENCERS_TO_WIRE, _EXPERIENCERS = _map_enum(Experiencer, "EXPERIENCER")
_TEMPORALITIES_TO_WIRE, _TEMPORALITIES = _map_enum(Temporality, "TEMPORALITY")
# Made once, because most assertions have no cue and a frozen dataclass is slow to make.
_WITHOUT_CUES = {
    (certainty, experiencer, temporality): Assertion(
        certainty=_CERTAINTIES[certainty],
        experiencer=_EXPERIENCERS[experiencer],
        temporality=_TEMPORALITIES[temporality],
    )
    for certainty in _CERTAINTIES
    for experiencer in _EXPERIENCERS
    for temporality in _TEMPORALITIES
}


def _encode_record(record: Record, message: pb.Record) -> None:
    message.id, message.text = record.id, record.text
    message.patient_id, message.date = record.patient_id, record.date
    if record.metadata:
        message.metadata.update(record.metadata)
    message.skip_model = record.entities is not None
    for each in record.entities or ():
        message.entities.add(
            start=each.start, end=each.end, text=each.text, label=each.label, score=each.score
        )


def _decode_record(message: pb.Record) -> Record:
    entities = tuple(
        Entity(start=each.start, end=each.end, text=each.text, label=each.label, score=each.score)
        for each in message.entities
    )
    return Record(
        id=message.id,
        text=message.text,
        patient_id=message.patient_id,
        entities=entities if entities or message.skip_model else None,
        date=message.date,
        metadata=dict(message.metadata) if message.metadata else {},
    )


def _encode_options(options: Options, message: pb.Options) -> None:
    message.model = options.model or ""
    message.offset_unit = _UNITS_TO_WIRE[options.offset_unit]
    message.min_score = options.min_score
    message.skip_sections = bool(options.skip_sections)
    message.skip_assertion = bool(options.skip_assertion)
    message.skip_attributes = bool(options.skip_attributes)
    message.skip_codes = bool(options.skip_codes)
    message.candidates = options.candidates
    message.as_field, message.field_label = bool(options.as_field), options.field_label
    if options.deidentify:
        _encode_deidentify_options(options.deidentify, message.deidentify)


def _decode_options(message: pb.Options) -> Options:
    deidentifies = message.HasField("deidentify")
    return Options(
        model=message.model,
        offset_unit=_decode_choice("offset_unit", message.offset_unit, _UNITS),
        min_score=message.min_score,
        skip_sections=message.skip_sections,
        skip_assertion=message.skip_assertion,
        skip_attributes=message.skip_attributes,
        skip_codes=message.skip_codes,
        candidates=message.candidates,
        as_field=message.as_field,
        field_label=message.field_label,
        deidentify=_decode_deidentify_options(message.deidentify) if deidentifies else None,
    )


def _decode_choice(option: str, number: int, members: dict[int, Member]) -> Member:
    if number not in members:
        problem = f"{option} {number} is not one that this server knows"
        raise AnnotationError(ErrorCode.INVALID_OPTIONS, problem)
    return members[number]


def _encode_result(result: Result, message: pb.Result) -> None:
    message.model, message.model_version = result.model, result.model_version
    message.patient_id, message.date = result.patient_id, result.date
    if result.metadata:
        message.metadata.update(result.metadata)
    if result.text is not None:
        message.text = result.text
    add_entity = message.entities.add
    for entity in result.entities:
        _encode_entity(entity, add_entity())


def _decode_result(record_id: str, message: pb.Result) -> Result:
    return Result(
        id=record_id,
        model=message.model,
        entities=tuple(map(_decode_entity, message.entities)),
        model_version=message.model_version,
        patient_id=message.patient_id,
        date=message.date,
        metadata=dict(sorted(message.metadata.items())) if message.metadata else {},
        text=message.text if message.HasField("text") else None,
    )


def _check_result(result: Result, options: Options) -> None:
    if options.deidentify and result.text is None:
        raise ServerError("the server is too old to de-identify records; upgrade it")


def _encode_entity(entity: Entity, message: pb.Entity) -> None:
    """Fills the message in place, which is faster than building one and copying it in."""
    message.start, message.end = entity.start, entity.end
    message.text, message.label, message.score = entity.text, entity.label, entity.score
    message.kind = _KINDS_TO_WIRE[entity.kind]
    if entity.section is not None:
        message.section = entity.section
    if entity.heading:
        message.heading = entity.heading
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
            date=attribute.date or "",
        )
    message.codes_sought = entity.codes is not None
    if entity.codes:
        message.codes.extend(map(_encode_code, entity.codes))
    if entity.candidates is not None:
        message.candidates_sought = True
        message.candidates.extend(map(_encode_code, entity.candidates))


def _encode_code(code: Code) -> pb.Code:
    return pb.Code(system=code.system, code=code.code, display=code.display, score=code.score)


def _decode_entity(message: pb.Entity) -> Entity:
    attributes = codes = candidates = None
    if message.attributes_sought:
        attributes = tuple(map(_decode_attribute, message.attributes))
    if message.codes_sought:
        codes = tuple(map(_decode_code, message.codes))
    if message.candidates_sought:
        candidates = tuple(map(_decode_code, message.candidates))
    return Entity(
        start=message.start,
        end=message.end,
        text=message.text,
        label=message.label,
        score=message.score,
        section=message.section if message.HasField("section") else None,
        assertion=_decode_assertion(message.assertion),
        attributes=attributes,
        codes=codes,
        kind=_KINDS.get(message.kind, Kind.UNKNOWN),  # a newer server may know more
        heading=message.heading or None,
        candidates=candidates,
    )


def _decode_assertion(message: pb.Assertion) -> Assertion | None:
    """Returns `None` if it is unset, or has a value that only a newer server knows."""
    plain = _WITHOUT_CUES.get((message.certainty, message.experiencer, message.temporality))
    if not plain or not message.cues:
        return plain
    return Assertion(
        certainty=plain.certainty,
        experiencer=plain.experiencer,
        temporality=plain.temporality,
        cues=tuple([Cue(start=cue.start, end=cue.end) for cue in message.cues]),
    )


def _decode_attribute(message: pb.Attribute) -> Attribute:
    return Attribute(
        kind=message.kind,
        start=message.start,
        end=message.end,
        text=message.text,
        value=message.value if message.HasField("value") else None,
        comparator=message.comparator or None,
        low=message.low if message.HasField("low") else None,
        high=message.high if message.HasField("high") else None,
        unit=message.unit or None,
        date=message.date or None,
    )


def _decode_code(message: pb.Code) -> Code:
    return Code(
        system=message.system, code=message.code, display=message.display, score=message.score
    )


def _encode_deidentify_options(options: DeidentifyOptions, message: pb.DeidentifyOptions) -> None:
    message.mode = _MODES_TO_WIRE[options.mode]
    message.offset_unit = _UNITS_TO_WIRE[options.offset_unit]
    message.replace_ids = bool(options.replace_ids)
    message.identifying_metadata.extend(options.identifying_metadata)
    message.kept_metadata.extend(options.kept_metadata)


def _decode_deidentify_options(message: pb.DeidentifyOptions) -> DeidentifyOptions:
    return DeidentifyOptions(
        mode=_decode_choice("mode", message.mode, _MODES),
        offset_unit=_decode_choice("offset_unit", message.offset_unit, _UNITS),
        replace_ids=message.replace_ids,
        identifying_metadata=tuple(message.identifying_metadata),
        kept_metadata=tuple(message.kept_metadata),
    )


def _encode_deidentify_result(result: DeidentifyResult, message: pb.DeidentifyResult) -> None:
    message.text = result.text
    message.model, message.model_version = result.model, result.model_version
    message.patient_id, message.date = result.patient_id, result.date
    message.metadata.update(result.metadata)
    for each in result.identifiers:
        message.identifiers.add(
            start=each.start,
            end=each.end,
            label=each.label,
            new_start=each.new_start,
            new_end=each.new_end,
        )


def _decode_deidentify_result(record_id: str, message: pb.DeidentifyResult) -> DeidentifyResult:
    return DeidentifyResult(
        id=record_id,
        text=message.text,
        identifiers=tuple(map(_decode_identifier, message.identifiers)),
        model=message.model,
        model_version=message.model_version,
        patient_id=message.patient_id,
        date=message.date,
        metadata=dict(sorted(message.metadata.items())),
    )


def _decode_identifier(message: pb.Identifier) -> Identifier:
    return Identifier(
        start=message.start,
        end=message.end,
        label=message.label,
        new_start=message.new_start,
        new_end=message.new_end,
    )


ANNOTATE_RPC = Rpc(
    operation=ANNOTATE,
    service=SERVICE_NAME,
    method="Annotate",
    request_type=pb.AnnotateStreamRequest,
    response_type=pb.AnnotateStreamResponse,
    encode_options=_encode_options,
    decode_options=_decode_options,
    encode_result=_encode_result,
    decode_result=_decode_result,
    check_result=_check_result,
)
DEIDENTIFY_RPC = Rpc(
    operation=DEIDENTIFY,
    service=SERVICE_NAME,
    method="Deidentify",
    request_type=pb.DeidentifyStreamRequest,
    response_type=pb.DeidentifyStreamResponse,
    encode_options=_encode_deidentify_options,
    decode_options=_decode_deidentify_options,
    encode_result=_encode_deidentify_result,
    decode_result=_decode_deidentify_result,
)

# Every operation that the server offers.
RPCS: tuple[Rpc[Any, Any], ...] = (ANNOTATE_RPC, DEIDENTIFY_RPC)
