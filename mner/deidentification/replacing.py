"""Makes the new record: its text without the identifiers, and its other fields to match."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from mner.deidentification.fields import fold_key
from mner.deidentification.key import Key
from mner.deidentification.shifting import DateShifter, shift_iso_date
from mner.deidentification.surrogates import Surrogates
from mner.records import DeidentifyMode, DeidentifyOptions, Identifier, Record
from mner.spans import Span
from mner.text.language import Language

_NOT_A_LINE_BREAK = re.compile(r"[^\r\n]")


@dataclass(frozen=True, slots=True)
class NewRecord:
    """A de-identified record. The offsets of its `identifiers` count code points."""

    record: Record
    identifiers: tuple[Identifier, ...]
    language: Language

    def move(self, span: Span) -> Span:
        """Returns a span of the original as one of the new text. It takes replacements whole."""
        start, end = span.start, span.end
        if index := bisect_right(self.identifiers, start, key=attrgetter("start")):
            before = self.identifiers[index - 1]
            start = before.new_start if start < before.end else start - before.end + before.new_end
        if index := bisect_left(self.identifiers, end, key=attrgetter("start")):
            before = self.identifiers[index - 1]
            end = max(end - before.end, 0) + before.new_end
        return Span(start, end, span.label, span.score)

    def is_replacement(self, start: int, end: int) -> bool:
        """Whether a range of the new text lies within one replacement."""
        index = bisect_right(self.identifiers, start, key=attrgetter("new_start"))
        return index > 0 and end <= self.identifiers[index - 1].new_end


def replace_identifiers(
    record: Record,
    spans: Sequence[Span],
    *,
    language: Language,
    options: DeidentifyOptions,
    key: Key | None,
) -> NewRecord:
    """Replaces the spans, which are in order. Options that need a key must be given one."""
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
    return NewRecord(record=new, identifiers=identifiers, language=language)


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
