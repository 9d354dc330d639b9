"""A de-identified record, and the way from the spans of its original to its own."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from mner.records import Identifier, Record
from mner.spans import Span
from mner.text.language import Language

# A model's spans by the name of their head.
Heads = Mapping[str, Sequence[Span]]
# The labels of the attributes that say when something happened.
TIME_LABELS = ("time", "date")


@dataclass(frozen=True, slots=True, kw_only=True)
class NewRecord:
    """A record without its identifiers, whose offsets count code points.

    Attributes:
        heads: What the bundled model of `language` found in the original.
    """

    record: Record
    identifiers: tuple[Identifier, ...]
    language: Language
    heads: Heads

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

    def move_all(self, spans: Sequence[Span]) -> list[Span]:
        """Moves a model's spans. One that holds an identifier is dropped, unless it is a time."""
        moved: list[Span] = []
        for span in spans:
            index = bisect_right(self.identifiers, span.start, key=attrgetter("end"))
            touched = self.identifiers[index : index + 1]
            if touched and touched[0].start < span.end and span.label not in TIME_LABELS:
                continue
            new = self.move(span)
            if not moved or moved[-1].end <= new.start:
                moved.append(new)
        return moved
