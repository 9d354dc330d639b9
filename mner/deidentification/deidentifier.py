"""De-identifies a batch of records: runs the models, finds the identifiers and replaces them."""

import re
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from mner.clinical.characters import HAN
from mner.deidentification.fields import list_known
from mner.deidentification.finding import find_identifiers
from mner.deidentification.key import Key
from mner.deidentification.passage import Passage
from mner.deidentification.replacing import NewRecord, replace_identifiers
from mner.records import DeidentifyOptions, Record
from mner.spans import Span
from mner.tagger import Tagger
from mner.text.language import Language, detect_language

# What a record in each language may hold of the other: English prose, or any Chinese word.
_FOREIGN: dict[Language, tuple[Language, re.Pattern[str]]] = {
    "zh": ("en", re.compile(r"[A-Za-z](?<![A-Za-z].)(?:[A-Za-z]?[a-z]+[,.:]? ){5}[ -~]*")),
    "en": ("zh", re.compile(rf"{HAN}{{2}}(?:[^\nA-Za-z]*{HAN})?")),
}


class _Reading(NamedTuple):
    """A part of a record, for the model of one language to read."""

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
    languages = [detect_language(record.text) for record, _ in jobs]
    readings = [
        reading
        for index, (record, _) in enumerate(jobs)
        for reading in _list_readings(index, record.text, languages[index])
    ]
    all_heads = _tag(readings, len(jobs), tagger_for)
    new_records = []
    for (record, options), language, heads in zip(jobs, languages, all_heads, strict=True):
        known = list_known(record, options.identifying_metadata)
        spans = find_identifiers(Passage(record.text, language, heads), known)
        new = replace_identifiers(record, spans, language=language, options=options, key=key)
        new_records.append(new)
    return new_records


def _list_readings(index: int, text: str, language: Language) -> Iterator[_Reading]:
    yield _Reading(record=index, start=0, text=text, language=language)
    other, pattern = _FOREIGN[language]
    for part in pattern.finditer(text):
        yield _Reading(record=index, start=part.start(), text=part[0], language=other)


def _tag(
    readings: Sequence[_Reading], records: int, tagger_for: Callable[[Language], Tagger]
) -> list[dict[str, list[Span]]]:
    """Returns each record's spans by their head, in the order of their ends."""
    found: list[dict[str, list[Span]]] = [{} for _ in range(records)]
    for language in sorted({reading.language for reading in readings}):
        batch = [reading for reading in readings if reading.language == language]
        tagged = tagger_for(language).tag([reading.text for reading in batch])
        for reading, heads in zip(batch, tagged, strict=True):
            for head, spans in heads.items():
                found[reading.record].setdefault(head, []).extend(_move(spans, reading.start))
    for heads in found:
        for spans in heads.values():
            spans.sort(key=attrgetter("end"))
    return found


def _move(spans: list[Span], by: int) -> list[Span]:
    if not by:
        return spans
    return [Span(span.start + by, span.end + by, span.label, span.score) for span in spans]
