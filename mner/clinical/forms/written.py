"""Reads an answer that is written after a name, as in 胸闷：无 and "Falls? No."."""

from collections.abc import Iterator

from mner.clinical.context import Context
from mner.clinical.forms.signs import ANSWER, CERTAINTIES
from mner.clinical.rules import TESTS
from mner.doc import Doc, FormAnswer, Mention
from mner.patterns import lazy_pattern
from mner.records import Certainty
from mner.spans import Span

_OPENING = r" ?[:=] ?| - |\? (?:[-—] )?| (?=\w+(?: \(|\n|\Z))"
# In "yes (no)" the brackets are a ring around the other answer.
_CLOSING = rf" ?(?:[\n。.,;|]|\((?!{ANSWER})|\Z)"
_NEXT_LABEL = r" (?P<next_label>[^\s:,]{1,24}:)"
_WRITTEN_ANSWER = lazy_pattern(rf"(?:{_OPENING})(?P<word>{ANSWER})(?={_CLOSING}|{_NEXT_LABEL})")


def read_written_answers(doc: Doc, context: Context) -> Iterator[tuple[Mention, FormAnswer]]:
    """Yields each mention whose field or row ends in a yes or a no. A test's is its value."""
    for found in _WRITTEN_ANSWER.finditer(doc.text):
        certainty = CERTAINTIES[found["word"]]
        if certainty is Certainty.POSSIBLE or not context.is_end_of_mention(found.start()):
            continue
        if found["next_label"] and found["word"].isascii() and not _is_wide_gap(doc, found.end()):
            continue  # as in "Hypertension: no change: continue"
        mention = context.mentions[context.first_from(found.start()) - 1]
        if mention.kind not in TESTS:
            yield mention, FormAnswer(certainty, Span(*found.span()))


def _is_wide_gap(doc: Doc, offset: int) -> bool:
    """Whether the space at an offset was a tab or several spaces."""
    start, end = doc.offsets.to_source(offset, offset + 2)
    return end - start > 2 or doc.source[start] == "\t"
