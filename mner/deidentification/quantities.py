"""Tells the numbers that are doses, results and grades, which must stay."""

import string

from mner.clinical.characters import HAN
from mner.deidentification.passage import Passage
from mner.deidentification.words import either, en, zh
from mner.patterns import lazy_pattern

# After a space, a Chinese unit must stand alone: 克 also begins 克拉霉素.
UNIT = lazy_pattern(
    rf" ?{en('units')}(?!:)|(?!{zh('not_units')}){zh('units')}| {zh('units')}(?!{HAN})"
)
_DECIMAL_POINT = lazy_pattern(r"(?<=\d)\.\d")
_BEFORE_SCORE = lazy_pattern(rf"(?:{either('before_scores')}[^,.;。\n]{{0,12}}|[<>↑↓±≤≥] ?)\Z")
# In a table of results, a value and its unit come before the reference range.
_BEFORE_RANGE = lazy_pattern(r"(?:\d\.\d+ ?(?:[a-zμ%/]+ ?)?|[↑↓%]|/[md]?l)(?:[ (]|[ (][\d.]+--?)\Z")


def is_quantity(passage: Passage, start: int, end: int) -> bool:
    """Whether the range is part of a decimal number, or has a unit."""
    text = passage.text
    if _DECIMAL_POINT.match(text, end) or (start and _DECIMAL_POINT.match(text, start - 1)):
        return True
    unit = UNIT.match(text, start + len(text[start:end].rstrip(f"{string.ascii_lowercase}/")))
    return unit is not None and (unit.end() >= end or text[unit.end()] == "/")


def is_score(passage: Passage, start: int) -> bool:
    """Whether a number is a grade or a result by what comes before, as in "strength 5/5"."""
    return passage.follows(_BEFORE_SCORE, start) or passage.follows(_BEFORE_RANGE, start)
