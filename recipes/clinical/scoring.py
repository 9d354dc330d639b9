"""Calibrates a model on the held-out specialties, and reports how it does on them."""

import re
from collections.abc import Callable, Iterator, Sequence

import opencc

from mner.corpus.documents import Document
from mner.models.calibration import Calibration
from mner.models.model import Model
from mner.spans import Span
from mner.tagger import MENTIONS
from mner.training import metrics
from recipes.clinical.corpus import HEADS, LabelledText

_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
# Where a line breaks: after 30 characters of Chinese, or at the last space in 60 of English.
_LINE = {"zh": re.compile(r".{30}(?=.)"), "en": re.compile(r"(?=.{61}).{1,60} ")}


def calibrate(model: Model, notes: Sequence[LabelledText]) -> None:
    """Fits the calibration of each head of a model that has none yet."""
    for head, answers in _answers(model, notes).items():
        found = [(span, document) for document, spans in answers for span in spans]
        are_right = [span in document.spans for span, document in found]
        model.set_calibration(head, Calibration.fit([span.score for span, _ in found], are_right))


def report(model: Model, notes: Sequence[LabelledText]) -> Iterator[str]:
    """Yields the tables of a model's card."""
    answers = _answers(model, notes)
    yield metrics.score(answers[MENTIONS]).as_markdown()
    rows = ["| Head | Strict F1 | Gold spans | Expected calibration error |", "|---|--:|--:|--:|"]
    for head in HEADS:
        score = metrics.score(answers[head]).micro
        error = metrics.reliability(answers[head]).expected_calibration_error
        rows.append(f"| {head} | {100 * score.f1:.1f} | {score.gold} | {error:.3f} |")
    yield "\n".join(rows)
    rows = ["| The same notes | Strict F1 of mentions |", "|---|--:|"]
    for name, change in changes(model.config.language).items():
        score = metrics.score(_answers(model, list(map(change, notes)))[MENTIONS]).micro
        rows.append(f"| {name} | {100 * score.f1:.1f} |")
    yield "\n".join(rows)


def changes(language: str) -> dict[str, Callable[[LabelledText], LabelledText]]:
    """Returns the ways of writing a note differently that should not change what is found."""
    found: dict[str, Callable[[LabelledText], LabelledText]] = {
        "In upper case": lambda note: _respell(note, list(map(str.upper, note.text))),
        "In lower case": lambda note: _respell(note, list(map(str.lower, note.text))),
        "In full width": lambda note: _respell(note, note.text.translate(_FULL_WIDTH)),
        "Hard-wrapped": lambda note: _wrap(note, _LINE[language]),
    }
    if language == "zh":
        traditional = opencc.OpenCC("s2t")
        found["In traditional characters"] = lambda note: _respell(
            note, traditional.convert(note.text)
        )
    return found


def _wrap(note: LabelledText, line: re.Pattern[str]) -> LabelledText:
    starts = {match.end() for match in line.finditer(note.text)}
    return _respell(note, ["\n" * (at in starts) + each for at, each in enumerate(note.text)])


def _respell(note: LabelledText, characters: Sequence[str]) -> LabelledText:
    """Replaces each character of a note, and moves its spans to match."""
    starts, ends = [], [0]
    for _, new in zip(note.text, characters, strict=True):
        starts.append(ends[-1] + len(new) - len(new.lstrip()))
        ends.append(ends[-1] + len(new))
    moved = {
        head: [Span(starts[span.start], ends[span.end], span.label) for span in spans]
        for head, spans in note.spans.items()
    }
    return LabelledText("".join(characters), moved)


def _answers(model: Model, notes: Sequence[LabelledText]) -> dict[str, list[metrics.Answer]]:
    found = list(zip(notes, model.tag([note.text for note in notes]), strict=True))
    return {
        head: [(Document(note.text, tuple(note.spans[head])), spans[head]) for note, spans in found]
        for head in HEADS
    }
