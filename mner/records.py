"""What goes into mner and what comes out. Needs neither torch nor gRPC."""

import enum
from dataclasses import dataclass

from mner.errors import AnnotationError


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    text: str
    patient_id: str = ""


class OffsetUnit(enum.StrEnum):
    CODE_POINT = "code_point"
    UTF16 = "utf16"
    UTF8 = "utf8"


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    model: str = ""
    offset_unit: OffsetUnit = OffsetUnit.CODE_POINT
    min_score: float = 0.0


@dataclass(frozen=True, slots=True)
class Entity:
    """With the default offset unit, `text == record.text[start:end]`."""

    start: int
    end: int
    text: str
    label: str
    score: float


class ErrorCode(enum.StrEnum):
    INVALID_RECORD = "INVALID_RECORD"
    RECORD_TOO_LARGE = "RECORD_TOO_LARGE"
    INVALID_OPTIONS = "INVALID_OPTIONS"
    UNKNOWN_MODEL = "UNKNOWN_MODEL"
    RESULT_TOO_LARGE = "RESULT_TOO_LARGE"
    INTERNAL = "INTERNAL"


@dataclass(frozen=True, slots=True)
class RecordError:
    code: ErrorCode
    message: str


@dataclass(frozen=True, slots=True)
class Result:
    """Holds a record's entities or, if `error` is set, why it has none."""

    id: str
    model: str = ""
    entities: tuple[Entity, ...] = ()
    error: RecordError | None = None

    def raise_for_error(self) -> None:
        if self.error:
            raise AnnotationError(self.error.code, self.error.message)


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    labels: tuple[str, ...]
    version: str
