"""Builds a document from annotations that point into its text, checking each against that text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mner.corpus.documents import Document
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
            # With a quote to say what was meant, a range past the end is merely misplaced.
            if not 0 <= start < end or (self.quote is None and end > len(text)):
                raise MnerError(
                    f"{self.origin}: [{start}, {end}) is no span of {len(text)} characters"
                )
            if spans and (gap := text[spans[-1].end : start]).isspace() and _LINE_BREAK.search(gap):
                start = spans.pop().start
            spans.append(Span(start, end, label))
        return tuple(spans)


def _bare(text: str | None) -> str:
    return "".join((text or "").lower().split())


def choose_text(readings: Sequence[str], annotations: Sequence[Annotation]) -> str:
    """Returns the text that was annotated: the first of `readings` that holds the most quotes."""
    distinct = dict.fromkeys(readings)
    return max(
        distinct, key=lambda text: sum(annotation.matches(text) for annotation in annotations)
    )


def build_document(text: str, annotations: Iterable[Annotation], origin: str) -> Document:
    """Returns the document, and notes which annotations quote other text than they point at."""
    entities = [(annotation, annotation.fragments(text)) for annotation in annotations]
    return Document(
        text,
        spans=tuple(parts[0] for _, parts in entities if len(parts) == 1),
        discontinuous=tuple(parts for _, parts in entities if len(parts) > 1),
        misplaced=frozenset(
            parts[0] for annotation, parts in entities if not annotation.matches(text)
        ),
        origin=origin,
        origins={parts[0]: each.origin for each, parts in entities if each.origin != origin},
    )
