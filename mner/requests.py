"""A record with its options, and the checks that it passes before any model or wire sees it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from mner.records import Entity, ErrorCode, OffsetUnit, Options, Record, RecordError, Result

MAX_RECORD_CHARACTERS = 1_000_000
MAX_ID_CHARACTERS = 1_000
# Of the caller's own entities. Together these keep a request within one message.
MAX_ENTITIES = 100_000
MAX_LABEL_CHARACTERS = 100
MAX_ENTITY_UNITS = 4 * MAX_RECORD_CHARACTERS

# What a record or an entity costs beside its text, so that even empty ones fill a queue.
_OVERHEAD_CHARACTERS = 16
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class UnreadableRecord(Record):
    """Keeps the place of a record that could not be parsed, so that it is answered in order."""

    error: RecordError = field(kw_only=True)

    @classmethod
    def because(
        cls, message: str, record_id: str, code: ErrorCode = ErrorCode.INVALID_RECORD
    ) -> "UnreadableRecord":
        return cls(record_id, "", error=RecordError(code, message))


@dataclass(frozen=True, slots=True)
class Request:
    record: Record
    options: Options

    @classmethod
    def of(cls, item: str | Record, options: Options | None, position: int = 0) -> "Request":
        """A bare string gets its position in the stream as its id."""
        if isinstance(item, str):
            item = Record(str(position), item)
        elif not isinstance(item, Record):
            message = f"expected a str or an mner.Record, not {type(item).__name__}"
            item = UnreadableRecord.because(message, str(position))
        return cls(item, options or Options())

    @property
    def cost(self) -> int:
        """In characters, which bound tokens and are known without reading the text."""
        text, entities = self.record.text, self.record.entities
        parts = 1 + (len(entities) if isinstance(entities, Sequence) else 0)
        return _OVERHEAD_CHARACTERS * parts + (len(text) if isinstance(text, str) else 0)

    def refusal(self) -> Result | None:
        error = _record_error(self.record) or _options_error(self.options)
        return Result(str(self.record.id)[:MAX_ID_CHARACTERS], error=error) if error else None

    def failure(self, code: ErrorCode, message: str) -> Result:
        return Result(self.record.id, error=RecordError(code, message))


def requests_of(records: Iterable[str | Record], options: Options | None) -> Iterator[Request]:
    if isinstance(records, str):
        raise TypeError("annotate_stream takes an iterable of records; for one text, use annotate")
    return (Request.of(item, options, position) for position, item in enumerate(records))


def has_surrogate(text: str) -> bool:
    return _SURROGATE.search(text) is not None


def _record_error(record: Record) -> RecordError | None:
    if isinstance(record, UnreadableRecord):
        return record.error
    fields = {"id": record.id, "text": record.text, "patient_id": record.patient_id}
    for name, value in fields.items():
        limit = MAX_RECORD_CHARACTERS if name == "text" else MAX_ID_CHARACTERS
        if not isinstance(value, str):
            problem = f"the {name} must be a str, not {type(value).__name__}"
        elif len(value) > limit:
            problem = f"the {name} has {len(value):,} characters and the limit is {limit:,}"
            if name == "text":
                return RecordError(ErrorCode.RECORD_TOO_LARGE, f"{problem}; split the record")
        elif surrogate := _SURROGATE.search(value):
            problem = f"the {name} is not valid Unicode: a lone surrogate at {surrogate.start()}"
        else:
            continue
        return RecordError(ErrorCode.INVALID_RECORD, problem)
    return None if record.entities is None else _entities_error(record.entities)


def _entities_error(entities: Sequence[Entity]) -> RecordError | None:
    """Whether they fit the text depends on the offset unit, and is the extractor's to check."""
    if not isinstance(entities, Sequence):
        problem = f"the entities must be a list, not {type(entities).__name__}"
        return RecordError(ErrorCode.INVALID_RECORD, problem)
    if len(entities) > MAX_ENTITIES:
        problem = f"the record has {len(entities):,} entities and the limit is {MAX_ENTITIES:,}"
        return RecordError(ErrorCode.RECORD_TOO_LARGE, f"{problem}; split the record")
    for index, entity in enumerate(entities):
        if fault := _entity_fault(entity):
            return RecordError(ErrorCode.INVALID_RECORD, f"entities[{index}] {fault}")
    if (units := sum(entity.end - entity.start for entity in entities)) > MAX_ENTITY_UNITS:
        problem = f"the entities' lengths add up to {units:,} and the limit is {MAX_ENTITY_UNITS:,}"
        return RecordError(ErrorCode.RECORD_TOO_LARGE, f"{problem}; split the record")
    return None


def _entity_fault(entity: Entity) -> str | None:
    if not isinstance(entity, Entity):
        return f"must be an mner.Entity, not {type(entity).__name__}"
    start, end = entity.start, entity.end
    if not all(isinstance(edge, Integral) and not isinstance(edge, bool) for edge in (start, end)):
        return "must have whole numbers for start and end"
    if not 0 <= start < end <= MAX_ENTITY_UNITS:
        return f"is [{start}, {end}), which is no span of the text"
    if not isinstance(entity.score, Real) or not 0 <= entity.score <= 1:
        return "must have a score from 0 to 1"
    if any(
        not isinstance(each, str) or has_surrogate(each) for each in (entity.text, entity.label)
    ):
        return "must have valid Unicode strings for text and label"
    if len(entity.text) > end - start:
        return f"has a text that is longer than [{start}, {end})"
    if len(entity.label) > MAX_LABEL_CHARACTERS:
        return f"has a label of over {MAX_LABEL_CHARACTERS} characters"
    return None


def _options_error(options: Options) -> RecordError | None:
    if not 0 <= options.min_score <= 1:
        problem = f"min_score must be from 0 to 1, not {options.min_score}"
    elif options.offset_unit not in list(OffsetUnit):
        problem = f"offset_unit must be one of {', '.join(OffsetUnit)}"
    else:
        return None
    return RecordError(ErrorCode.INVALID_OPTIONS, problem)
