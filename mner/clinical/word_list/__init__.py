"""The stages that apply a hospital's word list: names to add, and names never to report."""

import unicodedata
from bisect import bisect_right
from collections.abc import Mapping, Set

from mner.clinical.context import Context
from mner.clinical.phrases import PhraseMatcher
from mner.doc import Doc
from mner.records import Kind
from mner.spans import Span

# The label of a name that is never reported.
NEVER = "never"
# The layer of all the listed names in a doc.
LISTED_NAMES = "listed_names"


class WordList:
    """Names in normalised text, each with its label or `NEVER`.

    `kinds` has each label's kind. `cases` has, for the names whose letter case matters, each way in
    which they may be written.
    """

    def __init__(
        self, labels: Mapping[str, str], kinds: Mapping[str, Kind], cases: Mapping[str, Set[str]]
    ) -> None:
        self.labels, self.kinds, self._cases = labels, kinds, cases
        self._matcher = PhraseMatcher(labels)

    def find(self, doc: Doc) -> list[Span]:
        """Returns the listed names in a doc that a model reads. Of two, the longer wins."""
        if not self.labels or not doc.model:
            return []
        matches = [each for each in self._matcher.find_all(doc.text) if self._is_whole(doc, *each)]
        taken = bytearray(len(doc.text))
        names = []
        for start, end, name in sorted(matches, key=lambda match: -len(match[2])):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * len(name)
                names.append(Span(start, end, self.labels[name]))
        return sorted(names)

    def _is_whole(self, doc: Doc, start: int, end: int, name: str) -> bool:
        """Whether a match is not the tail of a number, and has a letter case that was listed."""
        if name[0].isdigit() and doc.text[start - 1 : start].isdigit():
            return False
        if name not in self._cases:
            return True
        first, last = doc.offsets.to_source(start, end)
        return unicodedata.normalize("NFKC", doc.source[first:last]) in self._cases[name]


def add_listed_names(doc: Doc, words: WordList) -> None:
    """Makes a mention of each listed name, in place of the model's unless one is longer."""
    doc.layers[LISTED_NAMES] = words.find(doc)
    names = [name for name in doc.layers[LISTED_NAMES] if name.label != NEVER]
    if not names:
        return
    context = Context(doc.text, doc.mentions)
    replaced: set[int] = set()
    spans: list[Span] = []
    for name in names:
        overlapping = range(bisect_right(context.ends, name.start), context.first_from(name.end))
        if all(_gives_way(doc.mentions[index], name) for index in overlapping):
            replaced.update(overlapping)
            spans.append(Span(*doc.offsets.to_source(name.start, name.end), name.label))
    kinds = {**words.kinds, **doc.kinds}
    for index, mention in enumerate(doc.mentions):
        if index not in replaced and mention.facts.source_span:
            spans.append(mention.facts.source_span)
    doc.set_mentions(sorted(spans), kinds)


def hide_listed_names(doc: Doc) -> None:
    """Leaves out each mention within a name never to report. It is still context for the others."""
    names = [name for name in doc.layers[LISTED_NAMES] if name.label == NEVER]
    if not names:
        return
    starts = [name.start for name in names]
    for mention in doc.mentions:
        index = bisect_right(starts, mention.start) - 1
        if index >= 0 and mention.end <= names[index].end:
            mention.facts.source_span = None


def _gives_way(mention: Span, name: Span) -> bool:
    """Whether a mention is a listed name, or shorter. 尿频 stays when 无尿 is listed."""
    is_same = (mention.start, mention.end) == (name.start, name.end)
    return is_same or mention.end - mention.start < name.end - name.start
