"""Finds the ages over 89."""

from collections.abc import Iterator

from mner.deidentification.passage import Passage
from mner.deidentification.quantities import UNIT
from mner.deidentification.words import either
from mner.patterns import lazy_pattern
from mner.spans import Span

_ONES = "one|two|three|four|five|six|seven|eight|nine"
_OVER_89 = lazy_pattern(
    r"(?:9(?<![\d.]9)\d|1(?<![\d.]1)(?:[01]\d|2[0-5]))(?!\.?\d)"
    rf"|ninet(?:ies|y(?:[- ](?:{_ONES}))?)|one hundred(?:(?: and)? (?:{_ONES}|ten))?"
    r"|九十[一二三四五六七八九]?|一百零?[一二三四五六七八九十]{0,3}|百(?=岁)"
)
_CHINESE_YEARS = lazy_pattern(r" ?[多余]?(?:[周虚]?岁|高龄)")
_ENGLISH_YEARS = lazy_pattern(
    r"[- ]?(?:years?|yrs?|y)\.?[- /]?(?:old|of age|[mf]\b|male|female|man|woman)"
    r"|[- ]?y[/.]?o[mf]?\b|(?:st|nd|rd|th) birthday| ?(?:y|yrs?|years)\)"
)
_CUE = lazy_pattern(rf"{either('before_ages')}[:\]】 ]{{0,2}}\Z")
_RELATIVE = lazy_pattern(r"(?:mother|father|parent|aunt|uncle|wife|husband|sister|brother), \Z")
_DECADE = lazy_pattern(r"\b(?:his|her|their) (?:(?:early|mid|late)[ -])?\Z")
# "94M" is a man, but 99F may be a temperature.
_SEX = lazy_pattern(r"[ /]?[mf]\b")
_TEMPERATURE = lazy_pattern(r"\b(?:t|tm|tmax|temp\w*|fevers?|febrile)\b[^.\n]*\Z")
_INTRODUCTION = lazy_pattern(r"(?:\A|[.\n] ?|\ban? |(?:pt|patient|hpi):? )\Z")


def find_ages(passage: Passage) -> Iterator[Span]:
    """Yields each age, with its 岁 but without "years"."""
    text = passage.text
    for age in _OVER_89.finditer(text):
        start, end = age.span()
        if years := _CHINESE_YEARS.match(text, end):
            yield Span(start, years.end(), "age")
        elif passage.follows(_DECADE, start) and (
            age[0] == "nineties" or text[end : end + 1] == "s"
        ):
            yield Span(start, end + (age[0] != "nineties"), "age")
        elif _ENGLISH_YEARS.match(text, end) or _is_bare_age(passage, start, end):
            yield Span(start, end, "age")


def _is_bare_age(passage: Passage, start: int, end: int) -> bool:
    guess = passage.guess_at(start, end)
    is_guessed = guess is not None and (guess.label == "age" or not passage.text[start].isdecimal())
    if _SEX.match(passage.text, end):
        is_measure = passage.is_measure(start, end) or passage.follows(_TEMPERATURE, start)
        return (
            is_guessed
            or passage.follows(_INTRODUCTION, start)
            or (passage.text[end] != " " and not is_measure)
        )
    unit = UNIT.match(passage.text, end)
    if (unit and not unit[0].strip().startswith("y")) or passage.text.startswith("/", end):
        return False
    return is_guessed or passage.follows(_CUE, start) or passage.follows(_RELATIVE, start)
