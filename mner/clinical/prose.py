"""A record as the stages read it: one spelling for each character, and wrapped lines rejoined."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from mner.text.folding import fold


class _Spellings(dict[int, int]):
    def __missing__(self, code_point: int) -> int:
        character = chr(code_point)
        category = unicodedata.category(character)
        if character in "\r\n":
            plain = character
        elif character.isspace() or category in ("Cc", "Cf"):
            plain = "\n" if character.splitlines() == [""] else " "
        else:  # the digits in 10⁹ and m² are not ordinary ones
            plain = character if category == "No" else fold(character)
        return self.setdefault(code_point, ord(plain) if len(plain) == 1 else code_point)


_SPELLINGS = _Spellings()
_SPACING = re.compile(r"[ \r\n](?:[ \r\n]+|(?<! ))")
_NEW_ITEM = re.compile(r"[-*•·#①-⑳]|\(?\d{1,2}[.)、](?!\d)|[一二三四五六七八九十]、")
_UNFINISHED = re.compile(
    r"(?:[,、(及或和与伴]|否认|未见|考虑|无明显"
    r"|\b(?:and|n?or|of|for|with|without|any|the|not|denie[sd]|to|was|is|be|ha[sd]))$"
)
_CONTINUATION = re.compile(
    r"[,、。:)及或和等]|(?:n?or|and|of)\b|(?![无有否是略])[\u4e00-\u9fff][,、。]"
)
_LABELLED = re.compile(r"[a-z /&]{1,30}:|[\u4e00-\u9fff]{2,6}:")
_SHORT_LINE = re.compile(r"[\w ]{1,26}[\r\n]")
_FULL_STOP = re.compile(r"。|\.(?:\s|$)")
_LATIN_WORD = re.compile(r"[!-~]{0,20}")


def plain(text: str) -> str:
    """Lower case, half width and simplified, character for character."""
    return text.translate(_SPELLINGS)


class Prose:
    """`text` is plain, with single spaces, and with a line break only where the writer meant one.

    Mention `i` is `text[starts[i]:ends[i]]`. The spans come sorted by their starts.
    """

    def __init__(self, source: str, starts: Sequence[int], ends: Sequence[int]) -> None:
        self.source = source
        # From each of `_marks` on, `text` runs level with the source from the same of `_origins`.
        self._marks, self._origins = [0], [0]
        self.text = self._respaced(plain(source), starts, ends)
        self.starts, self.ends = starts, ends
        if len(self._marks) > 1:
            self.starts, self.ends = list(map(self._place, starts)), list(map(self._place, ends))

    def source_span(self, start: int, end: int) -> tuple[int, int]:
        marks, origins = self._marks, self._origins
        if len(marks) == 1:
            return start, end
        first, last = bisect_right(marks, start) - 1, bisect_left(marks, end) - 1
        return origins[first] + start - marks[first], origins[last] + end - marks[last]

    def _place(self, offset: int) -> int:
        index = bisect_right(self._origins, offset)
        place = self._marks[index - 1] + offset - self._origins[index - 1]
        return min(place, self._marks[index]) if index < len(self._marks) else place

    def _respaced(self, text: str, starts: Sequence[int], ends: Sequence[int]) -> str:
        pieces: list[str] = []
        position = length = line_start = 0
        is_wrap = _wrap_test(self.source, text) if "\n" in text or "\r" in text else None
        for run in _SPACING.finditer(text):
            start, end = run.span()
            spacing = " "
            if is_wrap and (breaks := run[0].count("\n") or run[0].count("\r")):
                mention = bisect_left(starts, start) - 1
                parts_mention = mention >= 0 and ends[mention] > end
                if not (parts_mention or (breaks == 1 and is_wrap(line_start, start, end))):
                    spacing = "\n" * min(breaks, 2)
                elif not (text[start - 1] + text[end]).isascii():
                    spacing = ""
                line_start = end
            pieces += text[position:start], spacing
            length += start - position + len(spacing)
            position = end
            if len(spacing) < end - start:
                self._marks.append(length)
                self._origins.append(end)
        return "".join(pieces) + text[position:]


def _wrap_test(source: str, text: str) -> Callable[[int, int, int], bool]:
    """Tells whether the break at `[start, end)` is only where a line ran out of room."""
    lengths = [len(line) for line in text.splitlines()]
    width = max(lengths)
    # One long line proves little in a note that has an item to a line and no full stops.
    is_ruled = width >= 8 and sum(length >= 0.88 * width for length in lengths) >= 3
    may_wrap = is_ruled or (width >= 16 and _FULL_STOP.search(text) is not None)

    def is_wrap(line_start: int, start: int, end: int) -> bool:
        if not start or end == len(text) or text[start - 1] in "。.;!?":
            return False
        if _NEW_ITEM.match(text, end):
            return False
        if _UNFINISHED.search(text, max(start - 8, 0), start) or _CONTINUATION.match(text, end):
            return True
        # Chinese wraps anywhere, so in ruled text 检查: may be the end of 体格检查.
        if not may_wrap or (_LABELLED.match(text, end) and (text[end].isascii() or not is_ruled)):
            return False
        if source[end].isupper() and source[end + 1 : end + 2].islower():
            return False
        word = _LATIN_WORD.match(text, end)
        if word and word[0]:
            if _SHORT_LINE.match(text, end) and width > 40:
                return False  # perhaps a heading
            return start - line_start + len(word[0]) >= 0.9 * min(width, 70)
        return start - line_start >= 0.75 * width

    return is_wrap
