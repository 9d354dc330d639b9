"""Decides what separates the synonyms in a table's cells."""

import re
from collections.abc import Collection

_CLEAR_MARKS = r"[|｜;；\r\n]"
# These also occur inside names, as in "diabetes, type 2" and 肿胀、肿物和肿块.
_UNCLEAR_MARKS = ("[,，]", "、")
# What follows such a mark inside a name.
_QUALIFIER = (
    r"\s*(?:\d(?!型.)|[不未伴用]|由于|其他|部位|病原体|[^,，、]*(?:所致|和)"
    r"|(?:[急慢]性|[轻中重][度型症]|[左右双]侧)$"
    r"|(?i:type|stage|grade|with|without|unspecified|nos|not|due|site|other|in|initial)\b"
    r"(?! \S+ \S)"
    r"|(?i:unspecified|not|with|without|due)\b"
    r"|(?i:acute|chronic|left|right|bilateral|benign|malignant|mild|moderate|severe)\s*(?:,|$))"
)
# A mark belongs to the names if it does in this share of the cells that have it.
_INSIDE_NAMES = 0.3


def choose_separator(cells: Collection[str], names: Collection[str]) -> re.Pattern[str]:
    """Returns the pattern that separates the synonyms in all of one table's cells.

    A comma separates only if the table has no clearer mark, and its commas look like no name's.
    """
    if any(map(re.compile(_CLEAR_MARKS).search, cells)):
        return re.compile(_CLEAR_MARKS)
    marks = [mark for mark in _UNCLEAR_MARKS if _separates(mark, cells, names)]
    return re.compile("|".join([_CLEAR_MARKS, *(f"{mark}(?!{_QUALIFIER})" for mark in marks)]))


def _separates(mark: str, cells: Collection[str], names: Collection[str]) -> bool:
    has_mark, has_qualifier = re.compile(mark).search, re.compile(mark + _QUALIFIER).search
    marked = list(filter(has_mark, cells))
    if not marked:
        return False
    marked_names = set(filter(has_mark, names))
    inside = sum(cell in marked_names or has_qualifier(cell) is not None for cell in marked)
    # A column of lists has far more marks than a column of names.
    is_like_names = len(marked) / len(cells) <= 2 * len(marked_names) / len(names) < 1
    return inside < _INSIDE_NAMES * len(marked) and not is_like_names
