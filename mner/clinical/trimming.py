"""The stage that cuts each mention back to its name, without the cues and headings in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Container
from dataclasses import replace

from mner.clinical.vocabulary import Vocabulary
from mner.clinical.word_patterns import words_of
from mner.doc import HEADINGS, Doc, Mention
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

_PUNCTUATION = lazy_pattern(r"[ \n:,;.、。-]*")
# A spreadsheet's answer, which a model may take for a name.
_FLAG = lazy_pattern(r"(?:true|false|[yn])(?:\n|\Z|(?=[。;])| (?=[^\W\d]{2,24}:))")
# No cue reaches further than this past a mention that it begins with.
_LONGEST_CUE = 48
# What de-identifying leaves in a text.
_PLACEHOLDER = lazy_pattern(r"\[(?:name|id|phone|email|url|address|organization|date|age)\]")
_POINTS = lazy_pattern(r" [\d.]+分\Z")
# A result's flag for high or low, the label of a field in an order, and a blank to fill in.
_FLAG_OR_LABEL = lazy_pattern(r"(?<=\d )[hl](?= [<>\d])|(?:\w+ )?(?:freq|route|dose|sig)(?=:)|_+")
_NEVER_LAST = tuple(words_of("never_end_name"))
# In 见无强化低密度灶, the lesion is there, and 无 is a part of its name.
_LACKING_SIGNAL = lazy_pattern(r"(?<=[见呈示个枚发]无)(?:强化|回声|信号).{0,6}[灶影区]")
_DENIABLE = (Kind.DISEASE, Kind.SYMPTOM, Kind.ALLERGEN)


def trim_mentions(doc: Doc, vocabulary: Vocabulary, listed: Container[str]) -> None:
    """Drops the mentions that are only a cue or a heading, and trims those that hold one.

    A cue inside a mention is hidden, so "denies" tagged as a symptom would make what follows
    present. A caller's own spans are reported as given, but hide no such cue either. A name
    in `listed`, the hospital's word list, holds no cue.
    """
    names: list[Mention] = []
    nameless: list[Mention] = []
    heading_ends = [heading.end for heading in doc.layers[HEADINGS]]
    in_headings = {at for each in doc.layers[HEADINGS] for at in range(each.start, each.end)}
    for mention in doc.mentions:
        start, end = mention.start, mention.end
        if doc.text.endswith((":", ": "), 0, start) and (flag := _FLAG.match(doc.text, start)):
            start = min(flag.end(), end)
        if doc.model and start < end and doc.text[start:end] not in listed:
            start, end = _mend_edges(doc.text, start, end)
        name = doc.text[start:end]
        is_plain = start not in in_headings and not vocabulary.may_hold_cue(name)
        if name and not is_plain and name not in vocabulary.names:
            start, end = _cut_headings(doc, heading_ends, start, end)
            if doc.text[start:end] not in listed:
                start, end = _cut_cues(doc.text, start, end, mention.kind, vocabulary)
        if start == mention.start and end == mention.end:
            names.append(mention)
        elif start < end:
            names.append(replace(mention, start=start, end=end))
            if doc.model:
                source = doc.offsets.to_source(start, end)
                mention.facts.source_span = Span(*source, mention.label, mention.score)
        else:
            nameless.append(mention)
    doc.mentions = names
    if doc.model:
        for mention in nameless:
            mention.facts.source_span = None
    elif nameless:
        doc.set_aside(nameless)


def _mend_edges(text: str, start: int, end: int) -> tuple[int, int]:
    """Mends the edges that a model often gets wrong. What is no name at all becomes empty."""
    if _is_furniture(text, start, end):
        return start, start
    if text.endswith(_NEVER_LAST, start + 1, end):
        endings = [word for word in _NEVER_LAST if text.endswith(word, start + 1, end)]
        return start, end - max(map(len, endings))
    if text[end - 1] == "分" and (points := _POINTS.search(text, start + 1, end)):
        return start, points.start()
    if text[start - 1 : start] == "无" and _LACKING_SIGNAL.fullmatch(text, start, end):
        return start - 1, end
    return start, end


def _is_furniture(text: str, start: int, end: int) -> bool:
    """Whether a range is only a result's flag, a field's label or a placeholder."""
    if found := _FLAG_OR_LABEL.match(text, start):
        return found.end() == end
    opening = start if text[start] == "[" else max(start - 1, 0)
    placeholder = _PLACEHOLDER.match(text, opening)
    return placeholder is not None and end <= placeholder.end()


def _cut_headings(doc: Doc, heading_ends: list[int], start: int, end: int) -> tuple[int, int]:
    """Cuts off the headings that a mention begins in, and one that opens a later line of it."""
    first, last = bisect_right(heading_ends, start), bisect_left(heading_ends, end)
    for heading in doc.layers[HEADINGS][first : last + 1]:
        if heading.start <= start:
            start = _skip_punctuation(doc.text, heading.end)
        elif heading.start < end and doc.text[heading.start - 1] == "\n":
            return start, start + len(doc.text[start : heading.start].rstrip())
    return start, end


def _cut_cues(
    text: str, start: int, end: int, kind: Kind, vocabulary: Vocabulary
) -> tuple[int, int]:
    """Cuts a mention at each cue that is no part of any name. What is only a cue becomes empty."""
    name_start, name = start, text[start:end]
    for cue in vocabulary.cutting_cues.find(name):
        if vocabulary.cuts[cue.label] != "never_hold":
            if vocabulary.cuts[cue.label] == "may_start" or not _opens_name(name, kind, cue):
                continue
        elif cue.start and cue.end == len(name) and _looks_behind(text, start, end, vocabulary):
            return name_start, start + len(name[: cue.start].rstrip(" :-("))  # "fever: denied"
        name_start = _skip_punctuation(text, start + cue.end)
    return (end if _is_cue(text, name_start, end, vocabulary) else name_start), end


def _opens_name(name: str, kind: Kind, cue: Span) -> bool:
    """Whether a cue is a word of its own before a name, as in 无发热 but not in 无力."""
    if cue.start or cue.label.isascii():
        return not cue.start and name[cue.end : cue.end + 1] == " "
    if kind is Kind.HABIT:  # 烟 and 酒 are whole names
        return cue.end < len(name)
    return kind in _DENIABLE and len(name) - cue.end > 1 and cue.label != "戒"


def _is_cue(text: str, start: int, end: int, vocabulary: Vocabulary) -> bool:
    """Whether a range is a cue, or the beginning of one, as is "screening" in "screening for"."""
    if not vocabulary.cues.has_beginning(text[start:end]):
        return False
    cue = next(iter(vocabulary.cues.find(text[start : end + _LONGEST_CUE])), None)
    if not cue or cue.start or start + cue.end < end:
        return False
    return vocabulary.meanings[cue.label].is_cue


def _looks_behind(text: str, start: int, end: int, vocabulary: Vocabulary) -> bool:
    """Whether the cue that ends a range speaks of what stands before it."""
    cues = vocabulary.cues.find(text[start : end + _LONGEST_CUE])
    return any(
        start + cue.end == end and vocabulary.meanings[cue.label].looks_behind for cue in cues
    )


def _skip_punctuation(text: str, offset: int) -> int:
    punctuation = _PUNCTUATION.match(text, offset)
    return punctuation.end() if punctuation else offset
