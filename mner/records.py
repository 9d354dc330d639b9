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
    """Whether a mention holds. `HYPOTHETICAL` is a condition, a risk or a plan."""

    PRESENT = "present"
    ABSENT = "absent"
    POSSIBLE = "possible"
    HYPOTHETICAL = "hypothetical"


class Experiencer(enum.StrEnum):
    """Whom a mention is about."""

    PATIENT = "patient"
    OTHER = "other"


class Temporality(enum.StrEnum):
    """When a mention holds. `PAST` means that it is told as history, not that it has ended."""

    CURRENT = "current"
    PAST = "past"


@dataclass(frozen=True, slots=True)
class Cue:
    """The place of words that decided an assertion, such as 否认 or "history of"."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Assertion:
    """What the text says of a mention.

    Attributes:
        cues: The words behind each value other than the default.
    """

    certainty: Certainty = Certainty.PRESENT
    experiencer: Experiencer = Experiencer.PATIENT
    temporality: Temporality = Temporality.CURRENT
    cues: tuple[Cue, ...] = ()


@dataclass(frozen=True, slots=True)
class Attribute:
    """A detail of an entity, such as a drug's dose, with its own place in the text.

    A quantity has `value` and perhaps a `comparator`, or else `low` and `high`. What is not one
    number or range, such as a route, has only its text.

    Attributes:
        kind: Such as `dose`, `value` or `time`. Later releases may add kinds.
        comparator: `<`, `<=`, `>` or `>=`.
        unit: In UCUM. Units are never converted.
        date: Of a `time`, as `2024`, `2024-03` or `2024-03-05`, if the record settles it.
    """

    kind: str
    start: int
    end: int
    text: str
    value: float | None = None
    comparator: str | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None
    date: str | None = None


@dataclass(frozen=True, slots=True)
class Code:
    """A row of the term table that an entity was linked to.

    Attributes:
        display: The code's own name in the table.
        score: 1 for an exact match, and less for each way in which the mention differs.
    """

    system: str
    code: str
    display: str
    score: float


@dataclass(frozen=True, slots=True)
class Entity:
    """A mention in a record, with its facts. The field of a stage that did not run is `None`.

    Attributes:
        start: With the default offset unit, `text == record.text[start:end]`.
        label: As the model or the caller names it.
        score: The chance that the span and the label are right.
        section: Such as `past_history`, or `""` under no known heading.
        attributes: In the order of the text.
        codes: Those that mner is sure of, the best first.
        kind: The label's kind. It takes no part in comparisons, and is ignored in a caller's spans.
        heading: The heading above it, as written, or `None` under none. It takes no part in
            comparisons.
        candidates: The best codes, sure or not, if `Options.candidates` asks for them.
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
    heading: str | None = field(default=None, compare=False)
    candidates: tuple[Code, ...] | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One text to read.

    Attributes:
        id: Returned with the result. It need not be unique.
        text: At most 1,000,000 characters.
        entities: The caller's own spans. If given, even empty, they go through the stages and no
            model runs.
        date: When the record was written, in ISO 8601. Any other is left out, with a warning.
        metadata: Strings that are passed through to the result.
    """

    id: str
    text: str
    patient_id: str = ""
    entities: Sequence[Entity] | None = None
    date: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)


class OffsetUnit(enum.StrEnum):
    """What offsets count. Python uses code points, Java and JavaScript UTF-16, and Go UTF-8."""

    CODE_POINT = "code_point"
    UTF16 = "utf16"
    UTF8 = "utf8"


class DeidentifyMode(enum.StrEnum):
    """What takes an identifier's place: its label, asterisks, or an invented value."""

    PLACEHOLDER = "placeholder"
    MASK = "mask"
    SURROGATE = "surrogate"


@dataclass(frozen=True, slots=True, kw_only=True)
class DeidentifyOptions:
    """How to de-identify a record.

    Attributes:
        mode: `SURROGATE` needs the key that the extractor or the server was loaded with.
        replace_ids: Replaces the record's id and patient id with pseudonyms. It needs the key too.
        identifying_metadata: Keys of the metadata whose values are removed from the text, beside
            those with a usual name such as `name` or 电话.
        kept_metadata: Keys of the metadata that are passed on unchanged. The rest is left out.
    """

    mode: DeidentifyMode = DeidentifyMode.PLACEHOLDER
    offset_unit: OffsetUnit = OffsetUnit.CODE_POINT
    replace_ids: bool = False
    identifying_metadata: Sequence[str] = ()
    kept_metadata: Sequence[str] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """The choices that may differ from call to call.

    Attributes:
        model: The name of a loaded model. By default, the first or that of the record's language.
        min_score: Entities that score less are left out. That changes no other entity's facts.
        skip_sections: This and the following switch one stage off, and leave its field `None`.
        candidates: How many codes to offer a person for each entity. At most 100.
        as_field: Takes the whole text as a field of diagnoses or operations, as `mner code` does.
            No model runs, and each part of the field is an entity.
        field_label: The label of those entities. By default, what the term tables are for.
        deidentify: De-identifies the record first, so that quotes and offsets are those of
            `Result.text`. Its own `offset_unit` is not used.
    """

    model: str = ""
    offset_unit: OffsetUnit = OffsetUnit.CODE_POINT
    min_score: float = 0.0
    skip_sections: bool = False
    skip_assertion: bool = False
    skip_attributes: bool = False
    skip_codes: bool = False
    candidates: int = 0
    as_field: bool = False
    field_label: str = ""
    deidentify: DeidentifyOptions | None = None


class ErrorCode(enum.StrEnum):
    """Why a record has no answer."""

    INVALID_RECORD = "INVALID_RECORD"
    RECORD_TOO_LARGE = "RECORD_TOO_LARGE"
    INVALID_OPTIONS = "INVALID_OPTIONS"
    UNKNOWN_MODEL = "UNKNOWN_MODEL"
    RESULT_TOO_LARGE = "RESULT_TOO_LARGE"
    INTERNAL = "INTERNAL"


@dataclass(frozen=True, slots=True)
class RecordError:
    """The error in a record's result. The message never quotes the record."""

    code: ErrorCode
    message: str


@dataclass(frozen=True, slots=True)
class Result:
    """A record's entities or, if `error` is set, why it has none.

    Attributes:
        model: The model that answered, or `""` if the record brought its own spans.
        entities: In the order of their starts.
        model_version: Changes whenever the model's files do.
        patient_id: This, `date` and `metadata` are the record's, unless it failed. They take no
            part in comparisons.
        text: The new text, if `Options.deidentify` asked for one. The ids, the date and the
            metadata are then de-identified too.
    """

    id: str
    model: str = ""
    entities: tuple[Entity, ...] = ()
    error: RecordError | None = None
    model_version: str = ""
    patient_id: str = field(default="", compare=False)
    date: str = field(default="", compare=False)
    metadata: Mapping[str, str] = field(default_factory=dict, compare=False)
    text: str | None = None

    def raise_for_error(self) -> None:
        """Raises `AnnotationError` if the record failed."""
        if self.error:
            raise AnnotationError(self.error.code, self.error.message)


@dataclass(frozen=True, slots=True)
class Identifier:
    """The place of something that was removed. It is never quoted.

    Attributes:
        start: This and `end` are offsets into the original text.
        label: `name`, `id`, `phone`, `email`, `url`, `address`, `organization`, `date` or `age`.
        new_start: This and `new_end` are the offsets of its replacement in the new text.
    """

    start: int
    end: int
    label: str
    new_start: int
    new_end: int


@dataclass(frozen=True, slots=True)
class DeidentifyResult:
    """A record without its identifiers or, if `error` is set, why there is none.

    Attributes:
        id: The record's own, unless `replace_ids` is set and the record did not fail.
        text: The new text. It is empty if the record failed.
        identifiers: In the order of the text. They do not overlap.
        model: The bundled model of the record's language.
        date: The year of the record's date or, with surrogates, the date moved like the others.
        metadata: Only what `kept_metadata` names.
    """

    id: str
    text: str = ""
    identifiers: tuple[Identifier, ...] = ()
    error: RecordError | None = None
    model: str = ""
    model_version: str = ""
    patient_id: str = ""
    date: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)

    def raise_for_error(self) -> None:
        """Raises `AnnotationError` if the record failed."""
        if self.error:
            raise AnnotationError(self.error.code, self.error.message)


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """A loaded model. `version` is the `model_version` of its results."""

    name: str
    labels: tuple[str, ...]
    version: str
