"""The stage that gives each mention its section, which runs from one heading to the next."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from mner.clinical.context import Context
from mner.clinical.headings import HISTORIES
from mner.clinical.vocabulary import DIFFERENTIAL, Vocabulary
from mner.clinical.word_patterns import either
from mner.doc import HEADINGS, Doc, Mention
from mner.spans import Span

_SOAP = re.compile(r"^[soap](?=:)", re.MULTILINE)
_SOAP_SECTIONS = {"s": "present_illness", "o": "examination", "a": "diagnosis", "p": "plan"}

# A history also ends at the vital signs, and at a heading that we do not know. Other sections do
# not, because they have subheadings such as "Lungs:".
_SENTENCE_END = r"(?:[\n。]|\. ) ?"
_LABEL = r"(?P<label>[^\W\d][\w /]{1,30}):"
_VITALS = rf"{_SENTENCE_END}(?P<vitals>{either('first_vital_signs')})[ :]{{0,2}}\d"
_HISTORY_END = re.compile(rf"{_VITALS}|\n\n{_LABEL}")
_FAMILY_HISTORY_END = re.compile(rf"{_VITALS}|{_SENTENCE_END}{_LABEL}")


def assign_sections(doc: Doc, vocabulary: Vocabulary) -> None:
    """Adds the headings that no list holds, and gives each mention the section over it."""
    headings = sorted([*doc.layers[HEADINGS], *_find_soap_letters(doc.text)])
    headings = sorted([*headings, *_find_ends_of_histories(doc, headings, vocabulary)])
    doc.layers[HEADINGS] = headings
    if not doc.options.skip_sections:
        for mention, heading in pair_with_headings(doc):
            topic = heading.label if heading else ""
            mention.facts.section = "diagnosis" if topic == DIFFERENTIAL else topic


def pair_with_headings(doc: Doc) -> Iterator[tuple[Mention, Span | None]]:
    """Yields each mention, nested ones too, with the heading that it stands under."""
    headings = [None, *doc.layers[HEADINGS]]
    starts = [heading.start for heading in doc.layers[HEADINGS]]
    for mention in doc.all_mentions():
        yield mention, headings[bisect_right(starts, mention.start)]


def _find_soap_letters(text: str) -> Iterator[Span]:
    """Yields the letters S, O, A and P where they come in that order. P is also the pulse."""
    if "\no:" not in text:
        return
    previous = "p"
    for letter in _SOAP.finditer(text):
        if previous + letter[0] in "psoap" or letter[0] == "s":
            yield Span(*letter.span(), _SOAP_SECTIONS[letter[0]])
            previous = letter[0]


def _find_ends_of_histories(
    doc: Doc, headings: Sequence[Span], vocabulary: Vocabulary
) -> Iterator[Span]:
    """Yields a heading wherever a history ends before the next listed one."""
    context = Context(doc.text, doc.mentions)
    limits = [*(heading.start for heading in headings[1:]), len(doc.text)]
    for heading, limit in zip(headings, limits, strict=False):
        if heading.label not in HISTORIES:
            continue
        pattern = _FAMILY_HISTORY_END if heading.label == "family_history" else _HISTORY_END
        for found in pattern.finditer(doc.text, heading.end + 2, limit):
            if found["vitals"]:
                yield Span(*found.span("vitals"), "examination")
                break
            # "Mother:" and "Diabetes:" are entries of the family history.
            is_cue = vocabulary.cues.find(found["label"] + ":")
            if not is_cue and not context.is_finding_at(found.start("label")):
                yield Span(*found.span("label"), "")
                break
