"""A record with its options, and the checks that it passes before it is sent or answered."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from numbers import Integral, Real
from typing import Any, Generic

from mner.operations import ANNOTATE, Operation, OptionsT, ResultT
from mner.patterns import lazy_pattern
from mner.records import Entity, ErrorCode, Record, RecordError

_log = logging.getLogger(__name__)

MAX_RECORD_CHARACTERS = 1_000_000
# A text that is coded as a field. Each of its parts costs several look-ups.
MAX_FIELD_CHARACTERS = 2_000
MAX_ID_CHARACTERS = 1_000
# A record's metadata. The characters are those of all its keys and values.
MAX_METADATA_KEYS = 1_000
MAX_METADATA_CHARACTERS = 100_000
# The caller's own entities. Together, these limits keep a request within one gRPC message.
MAX_ENTITIES = 100_000
MAX_LABEL_CHARACTERS = 100
MAX_ENTITY_UNITS = 4 * MAX_RECORD_CHARACTERS

# The added cost of each record, entity and metadata key, so that even empty ones fill a queue.
_OVERHEAD_CHARACTERS = 16
_SURROGATE = lazy_pattern("[\ud800-\udfff]")
# `datetime.fromisoformat` refuses the first, and allows any character between a date and a time.
_YEAR_OR_MONTH = lazy_pattern("[0-9]{4}(-0[1-9]|-1[0-2])?")
_DATE_AND_TIME = lazy_pattern("[0-9W-]{7,10}([T ][0-9:.,Z+-]{2,30})?")

# Typed loosely, because it is the default of a parameter that takes any operation.
_DEFAULT_OPERATION: Operation[Any, Any] = ANNOTATE
_times_left_out: Counter[str] = Counter()


@dataclass(frozen=True, slots=True)
class UnreadableRecord(Record):
    """Keeps the place of a record that could not be parsed, so that it is answered in order."""

    error: RecordError = field(kw_only=True)

    @classmethod
    def because(
        cls, message: str, record_id: str, code: ErrorCode = ErrorCode.INVALID_RECORD
    ) -> "UnreadableRecord":
        return cls(id=record_id, text="", error=RecordError(code=code, message=message))


@dataclass(frozen=True, slots=True)
class Request(Generic[OptionsT, ResultT]):
    """A record, the operation to apply to it, and that operation's options. Make one with `of`."""

    record: Record
    options: OptionsT
    operation: Operation[OptionsT, ResultT] = _DEFAULT_OPERATION

    @classmethod
    def of(
        cls,
        item: str | Record,
        options: OptionsT | None,
        position: int = 0,
        operation: Operation[OptionsT, ResultT] = _DEFAULT_OPERATION,
    ) -> "Request[OptionsT, ResultT]":
        """Makes a request from what a caller gave. A bare string's id is its `position`.

        A date or metadata that is not valid is left out, with a warning.
        """
        if isinstance(item, str):
            record = Record(id=str(position), text=item)
        elif isinstance(item, Record):
            record = _clean_record(item)
        else:
            message = f"expected a str or an mner.Record, not {type(item).__name__}"
            record = UnreadableRecord.because(message, str(position))
        return cls(record=record, options=options or operation.default_options, operation=operation)

    @property
    def cost(self) -> int:
        """The request's size in characters, which batches and queues count against their limits."""
        record = self.record
        cost = _OVERHEAD_CHARACTERS + len(record.date)
        if isinstance(record.text, str):
            cost += len(record.text)
        if isinstance(record.entities, Sequence):
            cost += _OVERHEAD_CHARACTERS * len(record.entities)
        if record.metadata:
            cost += _OVERHEAD_CHARACTERS * len(record.metadata) + _count_characters(record.metadata)
        return cost

    def refusal(self) -> ResultT | None:
        """Returns a failed result if the record or the options are not valid."""
        error = _check_record(self.record)
        if not error and (problem := self.operation.check_options(self.options)):
            error = RecordError(code=ErrorCode.INVALID_OPTIONS, message=problem)
        if not error:
            return None
        return self.operation.make_failure(str(self.record.id)[:MAX_ID_CHARACTERS], error)

    def failure(self, code: ErrorCode, message: str) -> ResultT:
        """Returns a failed result for this request."""
        return self.operation.make_failure(self.record.id, RecordError(code=code, message=message))


def requests_of(
    records: Iterable[str | Record],
    options: OptionsT | None,
    operation: Operation[OptionsT, ResultT] = _DEFAULT_OPERATION,
) -> Iterator[Request[OptionsT, ResultT]]:
    """Makes a request from each record, as it is read."""
    if isinstance(records, str):
        name = operation.name
        raise TypeError(f"{name}_stream takes an iterable of records; for one text, use {name}")
    return (Request.of(item, options, position, operation) for position, item in enumerate(records))


def check_date(date: object) -> str | None:
    """Says what is wrong with a record's date, without quoting it, or returns `None`."""
    if not isinstance(date, str):
        return "it is not a string"
    if not date or _YEAR_OR_MONTH.fullmatch(date):
        return None
    if _DATE_AND_TIME.fullmatch(date):
        with contextlib.suppress(ValueError):
            datetime.fromisoformat(date)
            return None
    return "it is not ISO 8601, such as 2024-03-05 or 2024-03-05T14:30:00"


def check_metadata(metadata: object) -> str | None:
    """Says what is wrong with a record's metadata, without quoting it, or returns `None`."""
    if not isinstance(metadata, Mapping):
        return "it is not a mapping"
    if len(metadata) > MAX_METADATA_KEYS:
        return f"it has over {MAX_METADATA_KEYS:,} keys"
    strings = [*metadata.keys(), *metadata.values()]
    if not all(isinstance(each, str) for each in strings):
        return "a key or a value is not a string"
    if _count_characters(metadata) > MAX_METADATA_CHARACTERS:
        return f"it has over {MAX_METADATA_CHARACTERS:,} characters"
    if any(map(has_surrogate, strings)):
        return "it is not valid Unicode"
    return None


def warn_left_out(field_name: str, problem: str) -> None:
    """Logs that a record lost this field: the 1st, 10th, 100th... time for each problem."""
    message = f"leaving out a record's {field_name}, because {problem}"
    _times_left_out[message] += 1
    times = _times_left_out[message]
    if times == 1:
        _log.warning("%s", message)
    elif str(times).rstrip("0") == "1":
        _log.warning("%s (%s records so far)", message, f"{times:,}")


def has_surrogate(text: str) -> bool:
    """Whether the text holds a lone surrogate, which UTF-8 cannot encode."""
    return _SURROGATE.search(text) is not None


def _clean_record(record: Record) -> Record:
    """Leaves out a date or metadata that is not valid, and copies the metadata in key order.

    A protobuf map has no order, so sorting makes results the same with and without a server.
    """
    date = "" if record.date is None else record.date
    if problem := check_date(date):
        warn_left_out("date", problem)
        date = ""
    metadata = record.metadata
    if date is record.date and isinstance(metadata, dict) and not metadata:
        return record
    if metadata is None:
        metadata = {}
    elif problem := check_metadata(metadata):
        warn_left_out("metadata", problem)
        metadata = {}
    return replace(record, date=date, metadata=dict(sorted(metadata.items())))


def _count_characters(metadata: Mapping[str, str]) -> int:
    return sum(len(key) + len(value) for key, value in metadata.items())


def _check_record(record: Record) -> RecordError | None:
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
    return None if record.entities is None else _check_entities(record.entities)


def _check_entities(entities: Sequence[Entity]) -> RecordError | None:
    """Checks the caller's own entities. The extractor checks later that they match the text."""
    if not isinstance(entities, Sequence):
        problem = f"the entities must be a list, not {type(entities).__name__}"
        return RecordError(ErrorCode.INVALID_RECORD, problem)
    if len(entities) > MAX_ENTITIES:
        problem = f"the record has {len(entities):,} entities and the limit is {MAX_ENTITIES:,}"
        return RecordError(ErrorCode.RECORD_TOO_LARGE, f"{problem}; split the record")
    for index, entity in enumerate(entities):
        if entity_problem := _check_entity(entity):
            return RecordError(ErrorCode.INVALID_RECORD, f"entities[{index}] {entity_problem}")
    if (units := sum(entity.end - entity.start for entity in entities)) > MAX_ENTITY_UNITS:
        problem = f"the entities' lengths add up to {units:,} and the limit is {MAX_ENTITY_UNITS:,}"
        return RecordError(ErrorCode.RECORD_TOO_LARGE, f"{problem}; split the record")
    return None


def _check_entity(entity: Entity) -> str | None:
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
