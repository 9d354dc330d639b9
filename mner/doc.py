"""A record's working state, which the stages of the pipeline read and add to."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple

from mner.records import Assertion, Attribute, Certainty, Code, Entity, Kind, Options
from mner.spans import Span

# The layers that the built-in stages add, beside the tagger's heads.
HEADINGS = "headings"
SECTIONS = "sections"
LIST_MARKS = "list_marks"
ANSWERS = "answers"
CUES = "cues"
SENTENCES = "sentences"
CLAUSES = "clauses"

# More of a model's score would only show float32 rounding, which varies with the CPU and the batch.
_SCORE_STEPS = 10_000
_START = attrgetter("start")


@dataclass(slots=True)
class OffsetMap:
    """Maps offsets between a source text and its normalised text, which is never longer.

    The two run level from each of `text_starts` and the matching one of `source_starts`.
    """

    text_starts: list[int] = field(default_factory=lambda: [0])
    source_starts: list[int] = field(default_factory=lambda: [0])

    def to_source(self, start: int, end: int) -> tuple[int, int]:
        """Returns where a range of the normalised text came from."""
        if len(self.text_starts) == 1:
            return start, end
        first = bisect_right(self.text_starts, start) - 1
        last = bisect_left(self.text_starts, end, lo=1) - 1
        return (
            start - self.text_starts[first] + self.source_starts[first],
            end - self.text_starts[last] + self.source_starts[last],
        )

    def to_text(self, offset: int) -> int:
        """Returns where an offset of the source went. One in removed space moves past it."""
        following = bisect_right(self.source_starts, offset)
        moved = offset - self.source_starts[following - 1] + self.text_starts[following - 1]
        if following == len(self.text_starts):
            return moved
        return min(moved, self.text_starts[following])


class Link(NamedTuple):
    """Where an attribute stands in the normalised text, and its kind."""

    start: int
    end: int
    kind: str


class FormAnswer(NamedTuple):
    """What a form says of a mention, and the box or the word that says it."""

    certainty: Certainty
    words: Span


@dataclass(slots=True, eq=False)
class Facts:
    """What is reported of a mention. A field is `None` until its stage has run."""

    # Its place in the source. A mention with none is not reported.
    source_span: Span | None
    section: str | None = None
    heading: str | None = None
    assertion: Assertion | None = None
    attributes: tuple[Attribute, ...] | None = None
    codes: tuple[Code, ...] | None = None
    candidates: tuple[Code, ...] | None = None
    # For later stages: its attributes' places, the words which show that a drug is not given, and
    # what a form says of it.
    links: Sequence[Link] = ()
    ruled_out_by: Span | None = None
    answer: FormAnswer | None = None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Mention(Span):
    """A span that names something clinical, with the facts found for it so far."""

    kind: Kind
    facts: Facts
    # The mentions that are parts of this name. They are not context for any other.
    nested: list["Mention"] = field(default_factory=list)


@dataclass(slots=True, eq=False, kw_only=True)
class Doc:
    """One record on its way through the pipeline.

    All spans count the characters of `text`, which is `source` normalised. Each layer is in the
    order of the text, and its spans do not overlap.
    """

    source: str
    text: str
    offsets: OffsetMap
    options: Options
    # When the record was written, in ISO 8601, or empty.
    date: str = ""
    # The model that finds the mentions, or empty if the caller gave them.
    model: str = ""
    mentions: list[Mention] = field(default_factory=list)
    # The kind of each label that a mention may have.
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    layers: dict[str, list[Span]] = field(default_factory=dict)
    # The same text with other mentions, which must not be context for this doc's own.
    side_docs: list["Doc"] = field(default_factory=list)
    # Every mention that was set, wherever the stages have moved it since.
    _original_mentions: list[Mention] = field(default_factory=list)

    def from_source(self, spans: Sequence[Span]) -> list[Span]:
        """Returns spans of the source as spans of the text."""
        # Most records keep their length, and so their offsets.
        if len(self.text) == len(self.source):
            return list(spans)
        to_text = self.offsets.to_text
        return [
            Span(to_text(each.start), to_text(each.end), each.label, each.score) for each in spans
        ]

    def set_mentions(self, spans: Sequence[Span], kinds: Mapping[str, Kind]) -> None:
        """Makes a mention of each span of the source. `kinds` has the kind of each label."""
        self.kinds = kinds
        self.mentions = [
            Mention(
                start=moved.start,
                end=moved.end,
                label=span.label,
                score=span.score,
                kind=kinds[span.label],
                facts=Facts(span),
            )
            for span, moved in zip(spans, self.from_source(spans), strict=True)
        ]
        self._original_mentions = list(self.mentions)

    def all_mentions(self) -> Iterator[Mention]:
        """Yields each mention, and after it those nested in it."""
        for mention in self.mentions:
            yield mention
            yield from mention.nested

    def set_aside(self, mentions: Sequence[Mention], context: Sequence[Mention] = ()) -> None:
        """Starts a side doc for `mentions`. What the stages find there for `context` is ignored."""
        copies = [replace(each, facts=Facts(source_span=None), nested=[]) for each in context]
        together = sorted([*mentions, *copies], key=_START)
        self.side_docs.append(
            replace(self, mentions=together, layers=dict(self.layers), side_docs=[])
        )

    def with_side_docs(self) -> list["Doc"]:
        """Returns this doc and its side docs, at any depth."""
        return [self, *(doc for side in self.side_docs for doc in side.with_side_docs())]

    def span_at(self, layer: str, offset: int) -> Span | None:
        """Returns the span of a layer that holds `offset` or ends there."""
        span = self.last_before(layer, offset)
        return span if span and offset <= span.end else None

    def last_before(self, layer: str, offset: int) -> Span | None:
        """Returns the last span of a layer that starts at `offset` or before it."""
        spans = self.layers[layer]
        index = bisect_right(spans, offset, key=_START)
        return spans[index - 1] if index else None

    def entities(self) -> list[Entity]:
        """Returns the mentions that reach the minimum score, at their offsets in the source."""
        least = self.options.min_score
        return [
            Entity(
                start=span.start,
                end=span.end,
                text=self.source[span.start : span.end],
                label=span.label,
                score=score,
                section=mention.facts.section,
                assertion=mention.facts.assertion,
                attributes=mention.facts.attributes,
                codes=mention.facts.codes,
                kind=self.kinds[span.label],
                heading=mention.facts.heading,
                candidates=mention.facts.candidates,
            )
            for mention in self._original_mentions
            if (span := mention.facts.source_span)
            and (score := _round_score(span.score) if self.model else span.score) >= least
        ]


def _round_score(score: float) -> float:
    """Rounds to four decimals, several times faster than `round(score, 4)` does."""
    return round(score * _SCORE_STEPS) / _SCORE_STEPS
