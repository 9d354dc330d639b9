"""Makes the new record: its text without the identifiers, and its other fields to match."""

from collections.abc import Callable, Sequence

from mner.deidentification.fields import fold_key
from mner.deidentification.key import Key
from mner.deidentification.shifting import DateShifter, shift_iso_date
from mner.deidentification.surrogates import Surrogates
from mner.patterns import lazy_pattern
from mner.records import DeidentifyMode, DeidentifyOptions, Identifier, Record
from mner.spans import Span
from mner.text.language import Language

_NOT_A_LINE_BREAK = lazy_pattern(r"[^\r\n]")


def replace_identifiers(
    record: Record,
    spans: Sequence[Span],
    language: Language,
    options: DeidentifyOptions,
    key: Key | None,
) -> tuple[Record, tuple[Identifier, ...]]:
    """Returns the new record, and where each span went. Options that need a key must have one."""
    date = record.date[:4]
    if options.mode == DeidentifyMode.SURROGATE:
        assert key
        surrogates = Surrogates(key, patient_id=record.patient_id, record_id=record.id)
        date = shift_iso_date(record.date, surrogates.days)
        replace = _make_inventor(record, spans, surrogates, language)
    else:
        replace = _mask if options.mode == DeidentifyMode.MASK else _write_label
    text, identifiers = _rewrite(record.text, spans, replace)
    record_id, patient_id = record.id, record.patient_id
    if options.replace_ids:
        assert key
        record_id = key.make_pseudonym("record id", record_id)
        patient_id = key.make_pseudonym("patient id", patient_id)
    kept = set(map(fold_key, options.kept_metadata))
    metadata = {name: each for name, each in record.metadata.items() if fold_key(name) in kept}
    new = Record(id=record_id, text=text, patient_id=patient_id, date=date, metadata=metadata)
    return new, identifiers


def _write_label(span: Span, written: str) -> str:
    return f"[{span.label}]"


def _mask(span: Span, written: str) -> str:
    return _NOT_A_LINE_BREAK.sub("*", written)


def _make_inventor(
    record: Record, spans: Sequence[Span], surrogates: Surrogates, language: Language
) -> Callable[[Span, str], str]:
    """Returns a function that gives a span's surrogate, or its label if it can have none."""
    shifter = DateShifter(
        record.text,
        [span for span in spans if span.label == "date"],
        days=surrogates.days,
        written_on=record.date,
        is_chinese=language == "zh",
    )

    def invent(span: Span, written: str) -> str:
        is_date = span.label == "date"
        invented = shifter.shift(span) if is_date else surrogates.invent(span.label, written)
        return invented if invented and invented != written else _write_label(span, written)

    return invent


def _rewrite(
    text: str, spans: Sequence[Span], replace: Callable[[Span, str], str]
) -> tuple[str, tuple[Identifier, ...]]:
    pieces: list[str] = []
    identifiers = []
    position = length = 0
    for span in spans:
        replacement = replace(span, text[span.start : span.end])
        pieces += text[position : span.start], replacement
        new_start = length + span.start - position
        position, length = span.end, new_start + len(replacement)
        identifiers.append(
            Identifier(
                start=span.start,
                end=span.end,
                label=span.label,
                new_start=new_start,
                new_end=length,
            )
        )
    return "".join(pieces) + text[position:], tuple(identifiers)
