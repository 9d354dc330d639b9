"""De-identifies a batch of records: runs the models, finds the identifiers and replaces them."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mner.clinical.characters import HAN
from mner.deidentification.fields import list_known
from mner.deidentification.finding import find_identifiers
from mner.deidentification.key import Key
from mner.deidentification.new_record import Heads, NewRecord
from mner.deidentification.passage import Passage
from mner.deidentification.replacing import replace_identifiers
from mner.patterns import lazy_pattern
from mner.records import DeidentifyOptions, Record
from mner.spans import Span
from mner.tagger import Tagger
from mner.text.language import Language, detect_language

# What a record in each language may hold of the other: English prose, or any Chinese word.
_FOREIGN: dict[Language, tuple[Language, re.Pattern[str]]] = {
    "zh": ("en", lazy_pattern(r"[A-Za-z](?<![A-Za-z].)(?:[A-Za-z]?[a-z]+[,.:]? ){5}[ -~]*")),
    "en": ("zh", lazy_pattern(rf"{HAN}{{2}}(?:[^\nA-Za-z]*{HAN})?")),
}


class _Reading(NamedTuple):
    """A record or a part of one, for the model of one language to read."""

    record: int
    start: int
    text: str
    language: Language


def deidentify_records(
    jobs: Sequence[tuple[Record, DeidentifyOptions]],
    tagger_for: Callable[[Language], Tagger],
    key: Key | None,
) -> list[NewRecord]:
    """Returns the new record for each. `tagger_for` gives a model that finds identifiers."""
    wholes = [
        _Reading(record=index, start=0, text=record.text, language=detect_language(record.text))
        for index, (record, _) in enumerate(jobs)
    ]
    parts = [part for whole in wholes for part in _list_foreign_parts(whole)]
    own_heads = _tag(wholes, tagger_for)
    all_heads = [{head: list(spans) for head, spans in heads.items()} for heads in own_heads]
    for part, heads in zip(parts, _tag(parts, tagger_for), strict=True):
        for head, spans in heads.items():
            all_heads[part.record][head] += (_move(span, part.start) for span in spans)
    new_records = []
    for index, (record, options) in enumerate(jobs):
        language = wholes[index].language
        passage = Passage(record.text, language, all_heads[index])
        spans = find_identifiers(passage, list_known(record, options.identifying_metadata))
        new, identifiers = replace_identifiers(record, spans, language, options, key)
        new_records.append(
            NewRecord(
                record=new, identifiers=identifiers, language=language, heads=own_heads[index]
            )
        )
    return new_records


def _list_foreign_parts(whole: _Reading) -> Iterator[_Reading]:
    other, pattern = _FOREIGN[whole.language]
    for part in pattern.finditer(whole.text):
        yield _Reading(record=whole.record, start=part.start(), text=part[0], language=other)


def _tag(readings: Sequence[_Reading], tagger_for: Callable[[Language], Tagger]) -> list[Heads]:
    """Returns each reading's spans by their head."""
    tagged = {
        language: iter(
            tagger_for(language).tag([r.text for r in readings if r.language == language])
        )
        for language in {reading.language for reading in readings}
    }
    return [next(tagged[reading.language]) for reading in readings]


def _move(span: Span, by: int) -> Span:
    return Span(span.start + by, span.end + by, span.label, span.score)
