"""The stage that gives each mention its section and its heading.

A section runs from one heading to the next, known or not. Only a subheading, such as "Lungs:" in
an examination or "Mother:" in a family history, leaves it open.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mner.clinical.characters import HAN
from mner.clinical.context import Context
from mner.clinical.headings import HISTORIES
from mner.clinical.rules import FINDINGS, TESTS
from mner.clinical.vocabulary import DIFFERENTIAL, Vocabulary
from mner.clinical.word_patterns import either, zh
from mner.doc import HEADINGS, SECTIONS, Doc
from mner.patterns import lazy_pattern
from mner.records import Certainty, Experiencer, Kind
from mner.spans import Span

_SOAP = {"s": "present_illness", "o": "examination", "a": "diagnosis", "p": "plan"}

# Any short label before a colon is a heading at the start of a line. A history is too risky to
# leave open, so there one at the start of a sentence is a heading too, and so are the vital signs.
_WORD = r"[\w/&'()-]{1,24}"
_LABEL = rf"(?P<label>(?=[^\W\d]|\d{{1,4}} ?[^\W\d]){_WORD}(?: {_WORD}){{0,4}})"
_COLON = r"\*{0,2} ?:(?!(?<=\d:)\d)"
_LINE_LABEL = lazy_pattern(
    rf"^(?:#+ |\*\*|(?P<bracket>【))?{_LABEL}(?(bracket)】|{_COLON})", re.MULTILINE
)
_SENTENCE_LABEL = lazy_pattern(
    rf"(?:。|\. |\.(?={HAN})) ?(?P<bracket>【)?{_LABEL}(?(bracket)】|{_COLON})"
)
_VITALS = lazy_pattern(rf"(?:[\n。]|\. ) ?({either('first_vital_signs')})[ :]{{0,2}}\d")
_CLAUSE = lazy_pattern(rf"{HAN}{{17}}|.{{4}}{zh('quoting_verbs')}$")
_SUBHEADING = lazy_pattern(either("subheadings"))
_NUMBERING = lazy_pattern(r"[ _]?\(?\d[\d/-]*\)?$")
_REPORTS = ("examination", "review_of_systems", "results", "procedure")
_HISTORY_ENTRIES = FINDINGS | {Kind.DRUG, Kind.PROCEDURE, Kind.HABIT, Kind.ALLERGEN}


class _Title(NamedTuple):
    """A heading that applies from `start` on. `words` is None if the text has none."""

    start: int
    topic: str
    words: Span | None


def assign_sections(doc: Doc, vocabulary: Vocabulary) -> None:
    """Adds the layer of the headings that open sections, and gives each mention its own."""
    outline = _Outline(doc, vocabulary)
    doc.layers[SECTIONS] = outline.sections
    if doc.options.skip_sections:
        return
    titles = iter([*outline.titles, _Title(len(doc.text) + 1, "", None)])
    following, topic, heading = next(titles), "", None
    for outer in doc.mentions:
        while following.start <= outer.start:
            topic = "diagnosis" if following.topic == DIFFERENTIAL else following.topic
            words = following.words
            place = doc.offsets.to_source(words.start, words.end) if words else None
            heading = doc.source[slice(*place)] if place else None
            following = next(titles)
        for mention in (outer, *outer.nested):
            mention.facts.section, mention.facts.heading = topic, heading


class _Outline:
    """The sections of a doc, and the titles over its mentions, which include subheadings."""

    def __init__(self, doc: Doc, vocabulary: Vocabulary) -> None:
        self._text, self._vocabulary = doc.text, vocabulary
        self._context = Context(doc.text, doc.mentions)
        self.sections: list[Span] = []
        self.titles: list[_Title] = []
        labels = [Span(*each.span("label")) for each in _LINE_LABEL.finditer(doc.text)]
        known = sorted([*doc.layers[HEADINGS], *self._find_soap_letters(labels)])
        position = 0
        for heading, label in _merge(known, labels):
            self._end_history(position, (label or heading or Span(0, 0)).start)
            if heading:
                self._open(heading, words=label or heading)
            elif label and not _CLAUSE.search(doc.text[label.start : label.end]):
                self._add_label(label)
            position = (heading or label or Span(0, 0)).end
        self._end_history(position, len(doc.text))

    def _open(self, heading: Span, words: Span | None) -> None:
        self.sections.append(heading)
        self.titles.append(_Title((words or heading).start, heading.label, words))

    def _add_label(self, label: Span) -> None:
        """Adds a heading that no list holds: a numbered one, a subheading, or a new section's."""
        name = _NUMBERING.sub("", self._text[label.start : label.end]).replace("_", " ")
        if name in self._vocabulary.topics:
            self._open(Span(label.start, label.end, self._vocabulary.topics[name]), label)
        elif self.sections and self._is_subheading(label):
            # It heads only its own line, and a name in it still stands under the outer heading.
            outer, line_end = self.titles[-1], self._text.find("\n", label.end)
            self.titles.append(_Title(label.end, outer.topic, label))
            if line_end > label.end + 1:
                self.titles.append(outer._replace(start=line_end))
        else:
            self._open(label, label)

    def _is_subheading(self, label: Span) -> bool:
        section, words = self.sections[-1], self._text[label.start : label.end]
        if not section.label:
            return False
        for cue in self._vocabulary.cues.find(words + ":"):
            verdicts = [rule.verdict for rule in self._vocabulary.meanings[cue.label].rules]
            if Certainty.ABSENT in verdicts or Certainty.HYPOTHETICAL in verdicts:
                return True
            if Experiencer.OTHER in verdicts and section.label == "family_history":
                return True
        first = self._context.first_from(label.start)
        is_name = (
            self._context.starts[first : first + 1] and self._context.starts[first] < label.end
        )
        kind = self._context.kinds[first] if is_name else None
        # In a spreadsheet, the column after 家族史：无 may well be 高血压.
        is_list = self._text[section.end : section.end + 4].lstrip(" :*】")[:1] == "\n"
        if section.label not in HISTORIES:
            is_open = is_list or section.label in _REPORTS
            is_named = kind in FINDINGS or kind is Kind.DRUG or (is_open and kind is not None)
            return is_named or _SUBHEADING.fullmatch(words) is not None
        is_entry = kind in _HISTORY_ENTRIES or (kind is None and _SUBHEADING.fullmatch(words))
        is_in_line = self._text[label.start - 1] != "\n"
        return bool(is_entry) and (is_list or is_in_line) and kind not in TESTS

    def _end_history(self, start: int, limit: int) -> None:
        """Ends an open history at the vital signs or a label, if either is in a range."""
        if not self.sections or self.sections[-1].label not in HISTORIES:
            return
        if vitals := _VITALS.search(self._text, start + 2, limit + 8):
            limit = min(limit, vitals.start(1))
        for found in _SENTENCE_LABEL.finditer(self._text, start + 2, limit):
            label = Span(*found.span("label"))
            if not _CLAUSE.search(found["label"]) and not self._is_subheading(label):
                self._open(label, label)
                return
        if vitals and vitals.start(1) == limit:
            self._open(Span(*vitals.span(1), "examination"), None)

    def _find_soap_letters(self, labels: list[Span]) -> Iterator[Span]:
        """Yields the letters S, O, A and P where they come in that order. P is also the pulse."""
        if "\no:" not in self._text:
            return
        previous = "p"
        for label in labels:
            letter = self._text[label.start : label.end]
            if letter in _SOAP and (previous + letter in "psoap" or letter == "s"):
                yield Span(label.start, label.end, _SOAP[letter])
                previous = letter


def _merge(known: list[Span], labels: list[Span]) -> Iterator[tuple[Span | None, Span | None]]:
    """Yields the known headings and the labels in order, as a pair where one is in the other."""
    waiting = labels[::-1]
    for heading in known:
        while waiting and waiting[-1].end <= heading.start:
            yield None, waiting.pop()
        label = waiting.pop() if waiting and waiting[-1].start < heading.end else None
        yield heading, label if label and label.end == heading.end else None
    yield from ((None, label) for label in reversed(waiting))
