"""What goes into mner and what comes out. Needs neither torch nor gRPC."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mner.errors import AnnotationError


class Kind(enum.StrEnum):
    """What sort of thing a label names. Later releases may add kinds."""

    DISEASE = "disease"
    SYMPTOM = "symptom"
    DRUG = "drug"
    PROCEDURE = "procedure"
    TEST = "test"
    IMAGING = "imaging"
    ANATOMY = "anatomy"
    ALLERGEN = "allergen"
    HABIT = "habit"
    ORGANISM = "organism"
    UNKNOWN = "unknown"


class Certainty(enum.StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    POSSIBLE = "possible"
    HYPOTHETICAL = "hypothetical"


class Experiencer(enum.StrEnum):
    PATIENT = "patient"
    OTHER = "other"


class Temporality(enum.StrEnum):
    CURRENT = "current"
    PAST = "past"


@dataclass(frozen=True, slots=True)
class Cue:
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Assertion:
    """What the text says of a mention, and the words that say so."""

    certainty: Certainty = Certainty.PRESENT
    experiencer: Experiencer = Experiencer.PATIENT
    temporality: Temporality = Temporality.CURRENT
    cues: tuple[Cue, ...] = ()


@dataclass(frozen=True, slots=True)
class Attribute:
    """A quantity has `value` and perhaps a `comparator`, or `low` and `high`. Units are UCUM."""

    kind: str
    start: int
    end: int
    text: str
    value: float | None = None
    comparator: str | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Code:
    system: str
    code: str
    display: str
    score: float


@dataclass(frozen=True, slots=True)
class Entity:
    """With the default offset unit, `text == record.text[start:end]`.

    The field of a stage that did not run is `None`. Text under no known heading has section `""`.
    """

    start: int
    end: int
    text: str
    label: str
    score: float = 1.0
    section: str | None = None
    assertion: Assertion | None = None
    attributes: tuple[Attribute, ...] | None = None
    codes: tuple[Code, ...] | None = None
    kind: Kind = field(default=Kind.UNKNOWN, compare=False)


@dataclass(frozen=True, slots=True)
class Record:
    """If `entities` is given, even empty, those go through the stages and no model runs."""

    id: str
    text: str
    patient_id: str = ""
    entities: Sequence[Entity] | None = None
    date: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)


class OffsetUnit(enum.StrEnum):
    CODE_POINT = "code_point"
    UTF16 = "utf16"
    UTF8 = "utf8"


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    model: str = ""
    offset_unit: OffsetUnit = OffsetUnit.CODE_POINT
    min_score: float = 0.0
    skip_sections: bool = False
    skip_assertion: bool = False
    skip_attributes: bool = False
    skip_codes: bool = False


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
    model_version: str = ""
    patient_id: str = field(default="", compare=False)
    date: str = field(default="", compare=False)
    metadata: Mapping[str, str] = field(default_factory=dict, compare=False)

    def raise_for_error(self) -> None:
        if self.error:
            raise AnnotationError(self.error.code, self.error.message)


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    labels: tuple[str, ...]
    version: str
