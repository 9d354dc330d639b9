"""The stage that finds a record's headings: the listed phrases that are set off as one."""

import re

from mner.clinical.characters import HAN
from mner.clinical.context import Context
from mner.clinical.vocabulary import Vocabulary
from mner.clinical.word_patterns import en, zh
from mner.doc import HEADINGS, Doc
from mner.patterns import lazy_pattern
from mner.spans import Span

# The sections that say something of every mention in them, and so must end early if in doubt.
HISTORIES = ("chief_complaint", "past_history", "family_history", "allergies", "medications")

_COLON_OR_BRACKET = lazy_pattern(
    rf"(?: {en('heading_prepositions')} [a-z]{{3,12}})?[ *_]{{0,3}}(?:\([^()\n]{{1,24}}\) ?)?[:︰∶]"
    r"|[】〗〕》\]]|>(?![ =\d])"
)
_ENDS_LINE = lazy_pattern(r"[ #*=_>).-]{0,12}(?:\n|$)| ?-+ |;")

# These match what stands just before a heading.
_LOOK_BACK = 12
_LINE_START = lazy_pattern(
    rf"(?:^|\n)[ #*=_<(■◆●-]*(?:(?:\d{{1,2}}|{zh('item_numbers')}|[ivx]+)[.、)] ?)?[*_]*\Z"
)
_SENTENCE_START = lazy_pattern(r"(?:^|[\n。]|\. ) ?\Z")
_ITEM_START = lazy_pattern(r"(?:\d[.)]|[#*-]) ?\Z")
_SHORTHAND = lazy_pattern(en("shorthand_headings"))
_LATIN_WORD = lazy_pattern(r"[a-z] \Z")
_CHINESE_CLAUSE = lazy_pattern(rf"{HAN}{{5}}\Z")


def find_headings(doc: Doc, vocabulary: Vocabulary) -> None:
    """Adds the layer of headings. Each is labelled with its topic, or with "" if it has none."""
    context = Context(doc.text, doc.mentions)
    headings: list[Span] = []
    for phrase in vocabulary.headings.find(doc.text):
        candidate = Span(phrase.start, phrase.end, vocabulary.topics[phrase.label])
        if _COLON_OR_BRACKET.match(doc.text, candidate.end):
            is_heading = _stands_apart(doc, context, candidate)
        else:
            is_heading = _is_set_off(
                doc, context, candidate, headings[-1].label if headings else ""
            )
        if is_heading:
            headings.append(candidate)
    doc.layers[HEADINGS] = headings


def _stands_apart(doc: Doc, context: Context, candidate: Span) -> bool:
    """Whether a phrase before a colon is a heading, and not a clause's last word or a problem."""
    text, start, end = doc.text, candidate.start, candidate.end
    if not text[start].isascii():
        is_also_verb = candidate.label in ("diagnosis", "plan", "results", "course")
        return not (end - start == 2 and is_also_verb and _follows(_CHINESE_CLAUSE, text, start))
    if _follows(_ITEM_START, text, start):
        return not context.is_finding_at(start)  # as is PE in a list of problems
    if " " in text[start:end] or not _follows(_LATIN_WORD, text, start):
        return True
    source_start, _ = doc.offsets.to_source(start, end)
    return context.is_end_of_mention(start - 1) or doc.source[source_start].isupper()


def _is_set_off(doc: Doc, context: Context, candidate: Span, current_topic: str) -> bool:
    """Whether a phrase with no colon is a heading, by its line, its capitals or its spaces."""
    text, start, end, topic = doc.text, candidate.start, candidate.end, candidate.label
    opens_line = _follows(_LINE_START, text, start)
    if opens_line and _ENDS_LINE.match(text, end):
        return not _is_listed_finding(context, candidate)
    opens_sentence = opens_line or _follows(_SENTENCE_START, text, start)
    if opens_sentence and current_topic in HISTORIES and topic in ("examination", "results"):
        return not context.is_finding_at(start)  # 查体见 and "On exam there is", but not PE
    if opens_line and _SHORTHAND.fullmatch(text, start, end) and text[end : end + 1] == " ":
        return not context.kind_at(start)
    if not text[start].isascii():
        is_spaced = text[start - 1 : start] == " " and end - start > 2 and topic != current_topic
        return text[end : end + 1] == " " and (opens_sentence or is_spaced)
    if not opens_sentence or text[end : end + 1] not in (" ", ".") or context.is_finding_at(start):
        return False
    first, last = doc.offsets.to_source(start, end)
    return doc.source[first:last].isupper() and not doc.source[last : last + 12].isupper()


def _is_listed_finding(context: Context, candidate: Span) -> bool:
    """Whether a phrase on its own line is an item in a list of findings, as PE may be."""
    if not context.is_finding_at(candidate.start):
        return False
    is_last = not context.text[candidate.end : candidate.end + 2].strip()
    continues_list = is_last or context.is_finding_at(candidate.end + 1)
    is_between = continues_list and context.is_end_of_mention(candidate.start - 1)
    return is_between or _follows(_ITEM_START, context.text, candidate.start)


def _follows(pattern: re.Pattern[str], text: str, offset: int) -> bool:
    return pattern.search(text, max(offset - _LOOK_BACK, 0), offset) is not None
