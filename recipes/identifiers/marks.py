"""Reads texts whose identifiers are marked as `{text|label}`, and judges what was removed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mner.records import Identifier
from mner.spans import Span

# The label of text that must stay.
KEEP = "keep"

_MARK = re.compile(r"\{([^{}|]+)\|([a-z]+)\}")
_SEPARATOR = re.compile(r"^====.*\n", re.MULTILINE)


@dataclass(frozen=True)
class MarkedText:
    """A text without its marks, and the spans that they marked."""

    text: str
    spans: tuple[Span, ...]


def parse(marked: str) -> MarkedText:
    """Splits a marked text into its plain text and its spans."""
    spans, removed = [], 0
    for mark in _MARK.finditer(marked):
        start = mark.start() - removed
        spans.append(Span(start, start + len(mark[1]), mark[2]))
        removed += len(mark[0]) - len(mark[1])
    return MarkedText(_MARK.sub(r"\1", marked), tuple(spans))


def read_marked_notes(path: Path) -> list[MarkedText]:
    """Reads a file in which each note follows a line that begins with `====`."""
    return [parse(note.rstrip("\n")) for note in _SEPARATOR.split(path.read_text("utf-8"))[1:]]


def list_covered(identifiers: Iterable[Identifier]) -> set[int]:
    """Returns the offset of each character that was removed."""
    return {offset for each in identifiers for offset in range(each.start, each.end)}


def is_removed(text: str, span: Span, covered: set[int]) -> bool:
    """Whether every letter and digit of the span was removed, under whatever label."""
    return all(
        offset in covered or not text[offset].isalnum() for offset in range(span.start, span.end)
    )


def is_untouched(span: Span, covered: set[int]) -> bool:
    """Whether no character of the span was removed."""
    return covered.isdisjoint(range(span.start, span.end))
