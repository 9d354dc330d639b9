"""Patterns for numbers in digits, English words and Chinese numerals, and their values."""

import re

from mner.clinical.word_patterns import any_of, meanings

_HAN_DIGITS = dict(zip("零一二三四五六七八九两", [*range(10), 2], strict=True))
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
_WORDS = {word: float(value) for word, value in meanings("numbers").items()}
# Words that stand for a number only in some phrases, such as "twice daily" or "every other day".
_IMPLIED = {"a": 1.0, "an": 1.0, "½": 0.5, "once": 1.0, "twice": 2.0, "thrice": 3.0, "other": 2.0}
COMPARATORS = meanings("comparators")

DIGITS = r"(?:(?:[1-9]\d{0,2}(?:,\d{3}){1,3}(?!\d)|\d{1,9})(?:\.\d{1,6})?(?!\d)|\.\d{1,6})"
_HAN = "[一二两三四五六七八九十][零一二两三四五六七八九十百千]{0,5}"
NUMBER = rf"(?:{DIGITS}|{_HAN}|{any_of(_WORDS)}(?:(?<![a-z])|\b))"
TO = r" ?(?:--?|~|〜|至|到|to) ?"
# A number or a range.
COUNT = rf"{NUMBER}(?:{TO}{NUMBER})?"
COMPARATOR = any_of(COMPARATORS)
BOUND = rf"(?:{COMPARATOR} ?)?"
# Where a number may start: not in the tail of a word, a date or a number with a decimal comma.
START = r"(?<![a-z\d.])(?<!\d[,/-])"


def parse_number(text: str) -> float:
    """Returns the value of a match of `NUMBER`, of a fraction such as 1/2, or of an implied one."""
    if value := _WORDS.get(text) or _IMPLIED.get(text):
        return value
    if "/" in text:
        return int(text[0]) / int(text[2])
    if text[-1].isdigit():
        return float(text.replace(",", ""))
    total = digit = 0
    for character in text:
        if character in _HAN_POWERS:
            total, digit = total + (digit or 1) * _HAN_POWERS[character], 0
        else:
            digit = _HAN_DIGITS[character]
    return float(total + digit)


def parse_count(text: str) -> list[float]:
    """Returns the one or two values of a match of `COUNT`."""
    return [parse_number(each) for each in re.split(TO, text)]
