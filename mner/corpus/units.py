"""The units that annotation tools count offsets in, and their conversion to code points."""

import bisect
import enum
import itertools
import re
from collections.abc import Iterable

UNIT_FLAG = "--offset-unit"


class Unit(enum.StrEnum):
    CODE_POINT = "code_point"
    UTF16 = "utf16"
    # What a reader sees as one character: also CRLF, a letter with its accents, or a joined emoji.
    GRAPHEME = "grapheme"
    UTF8 = "utf8"
    GB18030 = "gb18030"

    @property
    def plural(self) -> str:
        return _PLURALS[self]


_PLURALS = {
    Unit.CODE_POINT: "code points",
    Unit.UTF16: "UTF-16 units",
    Unit.GRAPHEME: "graphemes (CRLF is one)",
    Unit.UTF8: "UTF-8 bytes",
    Unit.GB18030: "GBK bytes",
}
# The codec, and its bytes to a unit.
_CODECS = {Unit.UTF16: ("utf-16-le", 2), Unit.UTF8: ("utf-8", 1), Unit.GB18030: ("gb18030", 1)}
# Latin without the carriage return, common symbols, Han and full-width forms.
_NEVER_JOINED = re.compile(
    r"[\0-\f\x0e-\u02ff\u2010-\u20cf\u2100-\u2bff\u3000-\u3029\u4e00-\u9fff\uff01-\uff9d]*"
)


def count_units(text: str, unit: Unit) -> int:
    """Returns the length of a text in `unit`."""
    if unit is Unit.CODE_POINT:
        return len(text)
    if unit is Unit.GRAPHEME:
        return len(_find_grapheme_starts(text))
    codec, size = _CODECS[unit]
    return len(text.encode(codec, "replace")) // size  # a lone surrogate counts as one


def to_code_points(text: str, offsets: Iterable[int], unit: Unit) -> dict[int, int]:
    """Maps offsets in `unit` to code points. Those past the end or in a character are left out."""
    if unit is Unit.GRAPHEME:
        edges = [*_find_grapheme_starts(text), len(text)]
        return {offset: edges[offset] for offset in offsets if 0 <= offset < len(edges)}
    if count_units(text, unit) == len(text):
        return {offset: offset for offset in offsets if 0 <= offset <= len(text)}
    sizes = {character: count_units(character, unit) for character in set(text)}
    edges = list(itertools.accumulate(map(sizes.__getitem__, text), initial=0))
    nearest = {offset: bisect.bisect_left(edges, offset, hi=len(text)) for offset in offsets}
    return {offset: index for offset, index in nearest.items() if edges[index] == offset}


def _find_grapheme_starts(text: str) -> list[int]:
    if _NEVER_JOINED.fullmatch(text):
        return list(range(len(text)))
    from tokenizers import Regex, pre_tokenizers

    # Python's `re` knows no graphemes. In Oniguruma, `\Y` matches inside one.
    splitter = pre_tokenizers.Split(Regex(r"\Y[\s\S]"), "removed")
    stretches = splitter.pre_tokenize_str(text.encode(errors="replace").decode())
    return [start for _, stretch in stretches for start in range(*stretch)]
