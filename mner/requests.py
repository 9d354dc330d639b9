"""A record with its options, and the checks that it passes before any model or wire sees it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mner.records import ErrorCode, OffsetUnit, Options, Record, RecordError, Result

MAX_RECORD_CHARACTERS = 1_000_000
MAX_ID_CHARACTERS = 1_000

# What a record costs beside its text, so that even empty ones fill a batch or a queue.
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
        text = self.record.text
        return _OVERHEAD_CHARACTERS + (len(text) if isinstance(text, str) else 0)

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
    return None


def _options_error(options: Options) -> RecordError | None:
    if not 0 <= options.min_score <= 1:
        problem = f"min_score must be from 0 to 1, not {options.min_score}"
    elif options.offset_unit not in list(OffsetUnit):
        problem = f"offset_unit must be one of {', '.join(OffsetUnit)}"
    else:
        return None
    return RecordError(ErrorCode.INVALID_OPTIONS, problem)
