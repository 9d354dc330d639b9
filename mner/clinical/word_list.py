"""The stages that apply a hospital's word list: names to add, and names never to report."""

from bisect import bisect_right
from collections.abc import Mapping

from mner.clinical.context import Context
from mner.clinical.phrases import PhraseMatcher
from mner.doc import Doc
from mner.records import Kind
from mner.spans import Span

# The label of a name that is never reported.
NEVER = "never"


class WordList:
    """Names in normalised text, each with its label or `NEVER`. `kinds` has each label's kind."""

    def __init__(self, labels: Mapping[str, str], kinds: Mapping[str, Kind]) -> None:
        self.labels, self.kinds = labels, kinds
        self._matcher = PhraseMatcher(labels)

    def find(self, text: str) -> list[Span]:
        """Returns the listed names in a text, with their labels. None overlaps another."""
        if not self.labels:
            return []
        return [
            Span(hit.start, hit.end, self.labels[hit.label]) for hit in self._matcher.find(text)
        ]


def add_listed_names(doc: Doc, words: WordList) -> None:
    """Makes a mention of each listed name, in place of the model's unless one is longer."""
    names = [name for name in words.find(doc.text) if name.label != NEVER] if doc.model else []
    if not names:
        return
    context = Context(doc.text, doc.mentions)
    replaced: set[int] = set()
    spans: list[Span] = []
    for name in names:
        overlapping = range(bisect_right(context.ends, name.start), context.first_from(name.end))
        if all(_length(doc.mentions[index]) <= _length(name) for index in overlapping):
            replaced.update(overlapping)
            spans.append(Span(*doc.offsets.to_source(name.start, name.end), name.label))
    kinds = {**words.kinds, **{mention.label: mention.kind for mention in doc.mentions}}
    for index, mention in enumerate(doc.mentions):
        if index not in replaced and mention.facts.source_span:
            spans.append(mention.facts.source_span)
    doc.set_mentions(sorted(spans), kinds)


def hide_listed_names(doc: Doc, words: WordList) -> None:
    """Leaves out each mention within a name never to report. It is still context for the others."""
    names = [name for name in words.find(doc.text) if name.label == NEVER] if doc.model else []
    if not names:
        return
    starts = [name.start for name in names]
    for mention in doc.mentions:
        index = bisect_right(starts, mention.start) - 1
        if index >= 0 and mention.end <= names[index].end:
            mention.facts.source_span = None


def _length(span: Span) -> int:
    return span.end - span.start
