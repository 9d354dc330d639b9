"""Patterns for numbers in digits, English words and Chinese numerals, and their values."""

import re
import unicodedata

from mner.clinical.word_patterns import any_of, en, meanings, zh
from mner.patterns import lazy_pattern

_WORDS = {word: float(value) for word, value in meanings("numbers").items()}
# Words that stand for a number only in some phrases, such as "twice daily" or "every other day".
_IMPLIED = {"a": 1.0, "an": 1.0, "once": 1.0, "twice": 2.0, "thrice": 3.0, "other": 2.0}
COMPARATORS = meanings("comparators")

_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,3}(?!\d)"
# A space may also separate two numbers, but not before a zero or in a count: 95 000, 12 500/uL.
_SPACED = r"[1-9]\d{0,2}(?: \d{3})? (?:0\d\d|\d{3}(?= ?(?:/ ?[a-zμ]|cells|copies|iu\b|units\b)))"
# And a comma may separate two items, so only a unit shows that it is a decimal comma.
_DECIMAL_COMMA = (
    r"(?:0,\d{1,4}|\d{1,3},\d\d?)(?= ?(?:[kmuμnp]?(?:g|mol|l|eq|i?u)\b|mcg|[cm]m|[%°℃]|[x×] ?10))"
)
DIGITS = (
    rf"(?:(?=\d{{1,3}}[, ]\d)(?:{_GROUPED}(?:\.\d{{1,6}})?|{_SPACED}|{_DECIMAL_COMMA})(?!\d)"
    r"|\d{1,9}(?:\.\d{1,6})?(?!\d)|(?<![^ -~])\.\d{1,6})"
)
HAN_NUMBER = "(?:[一二两三四五六七八九十][零一二两三四五六七八九十百千万]{0,8})"
_HAN_DECIMAL = "[零一二两三四五六七八九十]{1,3}点[零一二三四五六七八九]{1,2}"
_WORD = rf"{any_of(_WORDS)}(?:(?<![a-z])|\b)"
_UNITS = any_of(word for word, value in _WORDS.items() if 1 <= value <= 9)
_HUNDREDS = rf" (?:thousand(?: {_UNITS} hundred)?|hundred)(?: and)?"
_SPELLED = rf"{_WORD}(?:{_HUNDREDS})?(?:(?<=ty|ed|nd)[ -]{_WORD}){{0,2}}"
FRACTION = (
    r"(?:(?:\d(?: (?:and )?|又))?(?:1/[2-48]|2/3|3/4)(?![\d./])"
    r"|(?:\d ?)?[½¼¾⅓]|[二三四]分之[一二三])"
)
NUMBER = rf"(?:{DIGITS}|{_HAN_DECIMAL}|{HAN_NUMBER}|{_SPELLED}(?: and a half)?)"
TO = r" ?(?:--?|[~〜–—]|至|到|to|or) ?"
# A number or a range.
COUNT = rf"{NUMBER}(?:{TO}{NUMBER})?"
# The same for a count of times or days. Its pattern is much shorter, and so faster to compile.
_SMALL = (
    rf"(?:\d{{1,3}}(?:\.\d\d?)?(?!\d)|{HAN_NUMBER}|{_WORD}(?:(?<=ty)[ -]{_UNITS})?(?: and a half)?)"
)
SMALL_COUNT = rf"{_SMALL}(?:{TO}{_SMALL})?"
NUMBER_WORDS = tuple(_WORDS)
COMPARATOR = any_of(COMPARATORS)
BOUND = rf"(?:{COMPARATOR} ?)?"
ABOUT = rf"(?:(?:{zh('approximations')}|{en('approximations')} )?)"
# Where a number may start: not in the tail of a word, a date or a number with a decimal comma.
START = r"(?<![a-z\d.])(?<!\d[,/-])"

_RANGE = lazy_pattern(
    r"(.+?)%? ?(?:(?<!ty)(?<!one)--?|[~〜–—至到]|(?<![a-z])(?:to|or)(?![a-z])) ?(.+)"
)
_FRACTION = lazy_pattern(r"(?:(\d) ?(?:and |又)?)??(?:(\d)/(\d)|([½¼¾⅓]))|(.)分之(.)")
_THOUSANDS = lazy_pattern(r" |(?<!^0),(?=\d{3})")
_NEIGHBOURS = lazy_pattern("(十?)([一二两三四五六七八])([二两三四五六七八九])([十百]?)")


def parse_number(text: str) -> float:
    """Returns the value of a match of `NUMBER` or `FRACTION`, or of a word that implies one.

    Raises:
        ValueError: If Chinese numerals make no number.
    """
    if (value := _WORDS.get(text, _IMPLIED.get(text))) is not None:
        return value
    if fraction := _FRACTION.fullmatch(text):
        whole, above, below, sign, han_below, han_above = fraction.groups()
        if sign:
            return int(whole or 0) + unicodedata.numeric(sign)
        return int(whole or 0) + parse_number(above or han_above) / parse_number(below or han_below)
    if text[-1].isdigit():
        return float(_THOUSANDS.sub("", text).replace(",", "."))
    return _parse_words(text) if text.isascii() else _parse_numerals(text)


def parse_count(text: str) -> list[float]:
    """Returns the one or two values of a match of `COUNT`. 两三 and 十七八 are ranges too."""
    if neighbours := _NEIGHBOURS.fullmatch(text):
        tens, low, high, power = neighbours.groups()
        return [parse_number(tens + digit + power) for digit in (low, high)]
    ends = _RANGE.fullmatch(text)
    return [parse_number(each) for each in (ends.groups() if ends else [text])]


def _parse_words(text: str) -> float:
    thousands = rest = 0.0
    for word in re.split("[ -]", text):
        if word == "thousand":
            thousands, rest = rest, 0
        else:
            rest = rest * 100 if word == "hundred" else rest + _WORDS.get(word, 0)
    return 1000 * thousands + rest


def _parse_numerals(text: str) -> float:
    if len(text) == 1:
        return unicodedata.numeric(text.replace("两", "二"))
    import cn2an  # it takes a seventh of a second, and most notes never need it

    return float(cn2an.cn2an(text.replace("〇", "零"), "normal"))
