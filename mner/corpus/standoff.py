"""Builds a document from annotations that point into its text, checking each against that text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mner.corpus.documents import Document
from mner.corpus.units import UNIT_FLAG, Unit, count_units, to_code_points
from mner.errors import MnerError
from mner.spans import Span

_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


@dataclass(frozen=True, slots=True)
class Annotation:
    """An entity as a file states it. `quote` is its text, if the file repeats that."""

    ranges: Sequence[tuple[int, int]]
    label: str
    quote: str | None
    origin: str

    def matches(self, text: str) -> bool:
        """Whether `text` holds the quote. Tools change its case and white space."""
        found = "".join(text[start:end] for start, end in self.ranges)
        return all(end <= len(text) for _, end in self.ranges) and (
            self.quote in (None, found) or _bare(self.quote) == _bare(found)
        )

    def fragments(self, text: str) -> tuple[Span, ...]:
        """Returns its ranges in order, joined where only a line break separates them."""
        if not (label := self.label.strip()) or not label.isprintable():
            raise MnerError(f"{self.origin}: an entity has an empty or unprintable label")
        spans: list[Span] = []
        for start, end in sorted(self.ranges):
            if start >= end:
                raise MnerError(
                    f"{self.origin}: [{start}, {end}) is no span; "
                    "an end is the offset after the last character"
                )
            if spans and (gap := text[spans[-1].end : start]).isspace() and _LINE_BREAK.search(gap):
                start = spans.pop().start
            spans.append(Span(start, end, label))
        return tuple(spans)


class AnnotatedText(NamedTuple):
    """A text with its annotations, whose offsets still count the file's own unit."""

    text: str
    annotations: Sequence[Annotation]
    origin: str


def _bare(text: str | None) -> str:
    return "".join((text or "").lower().split())


def recount(text: str, annotations: Sequence[Annotation], unit: Unit) -> list[Annotation | None]:
    """Converts annotations from `unit` to code points. None stands for one that cannot be."""
    if not annotations:
        return []
    edges = {edge for each in annotations for pair in each.ranges for edge in pair}
    points = to_code_points(text, edges, unit)
    return [
        replace(each, ranges=[(points[start], points[end]) for start, end in each.ranges])
        if all(start in points and end in points for start, end in each.ranges)
        else None
        for each in annotations
    ]


def _place(text: str, annotations: Sequence[Annotation], units: Sequence[Unit]) -> list[Annotation]:
    """Converts annotations from the first of `units`, or from another that a quote proves."""
    readings = {units[0]: recount(text, annotations, units[0])}

    def place(index: int, stated: Annotation) -> Annotation:
        first = readings[units[0]][index]
        if stated.quote is None:
            if first is None:
                raise MnerError(_explain_impossible(text, stated, annotations, units[0]))
            return first
        for unit in (*units, Unit.CODE_POINT):
            if unit not in readings:
                readings[unit] = recount(text, annotations, unit)
            if (reading := readings[unit][index]) and reading.matches(text):
                return reading
        return first or stated  # with a quote to say what was meant, it is merely misplaced

    return [place(index, stated) for index, stated in enumerate(annotations)]


def _explain_impossible(
    text: str, stated: Annotation, annotations: Sequence[Annotation], unit: Unit
) -> str:
    start, end, length = stated.ranges[0][0], stated.ranges[-1][1], count_units(text, unit)
    problem = "splits a character among" if end <= length else "is no span of"
    message = f"{stated.origin}: [{start}, {end}) {problem} {length} {unit.plural}"
    if others := [other for other in Unit if all(recount(text, annotations, other))]:
        advice = ", or ".join(f"{UNIT_FLAG} {other} for {other.plural}" for other in others)
        return f"{message}; if the offsets count something else, give {advice}"
    return message


def choose_text(readings: Sequence[str], annotations: Sequence[Annotation], unit: Unit) -> str:
    """Returns the text that was annotated: the first of `readings` that holds the most quotes."""

    def count_matches(text: str) -> int:
        return sum(each.matches(text) for each in recount(text, annotations, unit) if each)

    distinct = list(dict.fromkeys(readings))
    return max(distinct, key=count_matches) if len(distinct) > 1 else distinct[0]


def build_document(annotated: AnnotatedText, units: Sequence[Unit]) -> Document:
    """Returns the document, and notes which annotations quote other text than they point at.

    `units` are those that the offsets may count, with the likeliest first.
    """
    text, annotations, origin = annotated
    entities = [(each, each.fragments(text)) for each in _place(text, annotations, units)]
    return Document(
        text,
        spans=tuple(parts[0] for _, parts in entities if len(parts) == 1),
        discontinuous=tuple(parts for _, parts in entities if len(parts) > 1),
        misplaced=frozenset(parts[0] for each, parts in entities if not each.matches(text)),
        origin=origin,
        origins={parts[0]: each.origin for each, parts in entities if each.origin != origin},
        quotes={parts[0]: each.quote for each, parts in entities if each.quote is not None},
    )
