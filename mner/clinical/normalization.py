"""Normalises a record's text for the stages, and rejoins its hard-wrapped lines."""

import re

from mner.clinical.characters import HAN, normalize_characters
from mner.clinical.word_patterns import en, zh
from mner.doc import OffsetMap
from mner.patterns import lazy_pattern

# Any white space but a single space.
_SPACING = lazy_pattern(r"[ \r\n](?:[ \r\n]+|(?<! ))")
# The dots or the line that lead from a name to its value, at the end of a row.
_DOTS = r"(?<![.…·_])(?:[.·]{4,}+|…{2,}+|_{3,}+)"
_VALUE = r"(?:[\d<>+□☑■]|yes\b|no\b)[^\n。,]{0,32}(?<!\.)|[a-z]{1,12}|[有无是否]|[阴阳]性"
_LEADER = lazy_pattern(rf"{_DOTS}(?= ?(?:{_VALUE})\r?$)|(?<= )\.{{7,}}(?= )", re.MULTILINE)
_NEW_ITEM = lazy_pattern(rf"[-*•·#①-⑳]|\(?\d{{1,2}}[.)、](?!\d)|{zh('item_numbers')}、")
_UNFINISHED = lazy_pattern(rf"(?:[,、(]|{zh('never_end_line')}|\b{en('never_end_line')})$")
_CONTINUATION = lazy_pattern(
    rf"[,、。:)]|{zh('never_start_line')}|{en('never_start_line')}\b"
    rf"|(?!{zh('short_answers')}){HAN}[,、。]"
)
_LABELLED = lazy_pattern(rf"[a-z][a-z\d_ /&]{{0,29}}:(?!\d\d)|{HAN}\w{{1,11}}:|【")
_SHORT_LINE = lazy_pattern(r"[\w ]{1,26}[\r\n]")
_FULL_STOP = lazy_pattern(r"。|\.(?:\s|$)")
# A longer line is a whole paragraph.
_WIDEST_PAGE = 140
_LATIN_WORD = lazy_pattern(r"[!-~]{1,20}")


def normalize(source: str) -> tuple[str, OffsetMap]:
    """Returns the normalised text, and the map between its offsets and the source's.

    The text has one spelling for each character, single spaces, and a line break only where the
    writer meant one.
    """
    text = _LEADER.sub(lambda leader: " " * len(leader[0]), normalize_characters(source))
    lines = _Lines(source, text) if "\n" in text or "\r" in text else None
    offsets = OffsetMap()
    pieces: list[str] = []
    position = length = line_start = 0
    for run in _SPACING.finditer(text):
        start, end = run.span()
        spacing = " "
        if lines and (breaks := run[0].count("\n") or run[0].count("\r")):
            if breaks > 1 or not lines.is_wrap(line_start, start, end):
                spacing = "\n" * min(breaks, 2)
            elif not (text[start - 1] + text[end]).isascii():
                spacing = ""
            line_start = end
        pieces += text[position:start], spacing
        length += start - position + len(spacing)
        position = end
        if len(spacing) < end - start:
            offsets.text_starts.append(length)
            offsets.source_starts.append(end)
    return "".join(pieces) + text[position:], offsets


class _Lines:
    """The layout of a text's lines. `text` is `source` with its characters normalised."""

    def __init__(self, source: str, text: str) -> None:
        self._source, self._text = source, text
        lengths = [len(line) for line in text.splitlines()]
        self._width = max(lengths)
        full_lines = sum(length >= 0.88 * self._width for length in lengths)
        self._has_margin = self._width >= 8 and full_lines >= 3
        # One long line proves little in a note that has an item on each line and no full stops.
        is_prose = self._width >= 16 and _FULL_STOP.search(text) is not None
        self._may_wrap = self._has_margin or is_prose

    def is_wrap(self, line_start: int, start: int, end: int) -> bool:
        """Whether the break from `start` to `end` is only where a line ran out of room."""
        text = self._text
        if not start or end == len(text) or text[start - 1] in "。.;!?":
            return False
        if _NEW_ITEM.match(text, end) or self._is_table_row(line_start, start):
            return False
        if _UNFINISHED.search(text, max(start - 8, 0), start) or _CONTINUATION.match(text, end):
            return (
                text[start - 1] not in ",、" or self._has_margin or not _LABELLED.match(text, end)
            )
        if not self._may_wrap or start - line_start > _WIDEST_PAGE or self._starts_afresh(end):
            return False
        if word := _LATIN_WORD.match(text, end):
            may_be_heading = self._width > 40 and _SHORT_LINE.match(text, end)
            is_full = start - line_start + len(word[0]) >= 0.9 * min(self._width, 70)
            return is_full and not may_be_heading
        return start - line_start >= 0.75 * self._width

    def _is_table_row(self, start: int, end: int) -> bool:
        line = self._source[start:end]
        return self._text[end - 1] == "|" or line.count("|") > 1 or line.count("\t") > 1

    def _starts_afresh(self, start: int) -> bool:
        """Whether a line begins with a capitalised word, or with a label and its colon."""
        if self._source[start].isupper() and self._source[start + 1 : start + 2].islower():
            return True
        # Chinese wraps anywhere, so at a margin 检查: may be the end of 体格检查.
        may_be_cut = self._has_margin and not self._text[start].isascii()
        return not may_be_cut and _LABELLED.match(self._text, start) is not None
