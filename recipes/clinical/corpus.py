"""Reads our own marked notes as spans for the four heads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mner.spans import Span
from mner.tagger import ASSERTIONS, ATTRIBUTES, IDENTIFIERS, MENTIONS
from recipes.notes.marks import FACTS, Mark, Note, parse, read_notes

HEADS = (MENTIONS, ATTRIBUTES, IDENTIFIERS, ASSERTIONS)
# No model learns from these. They choose the settings, and calibrate the scores.
DEV_SPECIALTIES = ("ent", "rheumatology", "urology")

_NOTES = Path(__file__).parent.parent / "notes"

# Each head's label for a mark.
_MENTION_LABELS = {
    "all": "allergen",
    "ana": "anatomy",
    "dis": "disease",
    "drug": "drug",
    "hab": "habit",
    "img": "imaging",
    "lab": "lab_test",
    "org": "organism",
    "pro": "procedure",
    "sym": "symptom",
    "test": "test",
}
_ATTRIBUTE_LABELS = {
    **{same: same for same in ("amount", "change", "dose", "range", "route", "side", "size")},
    **{same: same for same in ("stage", "start", "stop", "strength", "time")},
    "date": "time",
    "dur": "duration",
    "freq": "frequency",
    "max": "max_dose",
    "val": "value",
}
_IDENTIFIER_LABELS = {
    **{same: same for same in ("age", "date", "email", "id", "name", "phone", "url")},
    "addr": "address",
    "inst": "organization",
}
# A mention with several of these words gets the label of the first.
_ASSERTION_LABELS = {
    "no": "absent",
    "other": "other",
    "maybe": "possible",
    "if": "hypothetical",
    "past": "past",
}
_PRESENT = "present"


@dataclass(frozen=True)
class LabelledText:
    """A text and its spans, by head. A head that is missing was not labelled."""

    text: str
    spans: Mapping[str, Sequence[Span]]


def head_labels(language: str) -> dict[str, tuple[str, ...]]:
    """Returns the labels of each head of a language's model."""
    labels = {head: {*each.values()} for head, each in _labels(language).items()}
    labels[ASSERTIONS] = {*_ASSERTION_LABELS.values(), _PRESENT}
    return {head: tuple(sorted(labels[head])) for head in HEADS}


def training_notes(language: str, pattern: str = "*.txt") -> list[LabelledText]:
    """Reads the files that match `pattern` in every specialty but the held-out ones."""
    files = sorted((_NOTES / language).glob(f"*/{pattern}"))
    return _read((file for file in files if file.parent.name not in DEV_SPECIALTIES), language)


def dev_notes(language: str) -> list[LabelledText]:
    """Reads the held-out specialties."""
    files = sorted((_NOTES / language).glob("*/*.txt"))
    return _read((file for file in files if file.parent.name in DEV_SPECIALTIES), language)


def mention_notes(language: str) -> list[LabelledText]:
    """Reads the notes in which only the mentions are marked. A line of `====` ends each."""
    files = sorted((Path(__file__).parent / language).glob("mention-notes/*.txt"))
    parsed = (
        parse(marked.strip())
        for file in files
        for marked in file.read_text("utf-8").split("\n====\n")
    )
    return [
        LabelledText(text, {MENTIONS: _spans(marks, _labels(language)[MENTIONS])})
        for text, marks in parsed
    ]


def _read(files: Iterable[Path], language: str) -> list[LabelledText]:
    return [_label_note(note, language) for file in files for note in read_notes(file)]


def _label_note(note: Note, language: str) -> LabelledText:
    spans = {head: _spans(note.marks, labels) for head, labels in _labels(language).items()}
    return LabelledText(note.text, spans | {ASSERTIONS: label_assertions(note.marks)})


def label_assertions(marks: Sequence[Mark]) -> list[Span]:
    """Labels each fact by what is asserted of it. What a note stops is past, marked so or not."""
    stopped = {owner for mark in marks if mark.label == "stop" for owner in mark.owners}
    spans = []
    for index, mark in enumerate(marks):
        if mark.label in FACTS:
            words = mark.assertion | {"past"} if index in stopped else mark.assertion
            labels = (label for word, label in _ASSERTION_LABELS.items() if word in words)
            spans.append(Span(mark.start, mark.end, next(labels, _PRESENT)))
    return spans


def _spans(marks: Iterable[Mark], labels: Mapping[str, str]) -> list[Span]:
    return [
        Span(mark.start, mark.end, labels[mark.label]) for mark in marks if mark.label in labels
    ]


def _labels(language: str) -> dict[str, dict[str, str]]:
    merged = {"lab": "test", "img": "test"} if language == "en" else {}
    return {
        MENTIONS: _MENTION_LABELS | merged,
        ATTRIBUTES: _ATTRIBUTE_LABELS,
        IDENTIFIERS: _IDENTIFIER_LABELS,
    }
