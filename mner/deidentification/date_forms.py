"""The ways in which dates are written. Each names its year, month and day, for moving it."""

import re

from mner.deidentification.words import en, zh
from mner.patterns import lazy_pattern

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
# How many years each word counts from the record's date, and from the date before it.
YEARS_FROM_TODAY = {"前年": -2, "去年": -1, "今年": 0, "明年": 1}
YEARS_FROM_PREVIOUS = {"同年": 0, "当年": 0, "次年": 1, "翌年": 1}

MONTH_WORDS = "|".join([*MONTH_NAMES, "sept", *(name[:3] for name in MONTH_NAMES)])
_RELATIVE_WORDS = "|".join(YEARS_FROM_TODAY | YEARS_FROM_PREVIOUS)
NUMERAL = "[〇零○o一二三四五六七八九十]"

_ANY_MONTH = "(?:1[0-2]|0?[1-9])"
ANY_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_FULL_YEAR = r"(?:19|20)\d\d"
_YEAR = f"(?P<year>{_FULL_YEAR})"
_MONTH = f"(?P<month>{_ANY_MONTH})"
_DAY = f"(?P<day>{ANY_DAY})"
# A day and a month, in an order that the record must settle.
_PAIR = rf"(?P<first>{ANY_DAY})(?P<mark>[-/.])(?P<second>{ANY_DAY})"
_NAME = rf"(?P<name>{MONTH_WORDS})(?![a-z])"
_NTH = rf"{_DAY}(?P<ordinal>st|nd|rd|th)?"
_AND_YEAR = rf"\.?,?\s?(?:of )?'?(?P<year>{_FULL_YEAR}|(?<=')\d\d)(?!\d)"
_ZH_YEAR = rf"(?P<year>{_FULL_YEAR}|\d\d|[一二][〇零○o九]{NUMERAL}{{2}}) ?年 ?"
_ZH_MONTH = rf"(?P<month>{_ANY_MONTH}|十[一二]?|[一二三四五六七八九正元腊]) ?月"
_ZH_DAY = rf"(?P<day>{ANY_DAY}|三十一?|(?:二?十|廿)[一二三四五六七八九]?|初?[一二三四五六七八九十])"
_ZH_DAY_END = rf"(?: ?[日号]|(?![\d.-]|{zh('units')}|余))"
_NO_DURATION = rf"(?!{zh('after_durations')})"
_UP_TO = " ?(?:[-–~至到、&]|to|and) ?"
# After a short year, only a hyphen that is not the date's own mark may join more digits.
_SHORT_DATE_END = r"(?!\d|(?P=mark)\d|[./]\d)"
CLOCK = r"(?:[01]?\d|2[0-4]) ?[:时点]"

_ZH_MONTHS = rf"{_MONTH}{_UP_TO}(?P<last_month>{_ANY_MONTH}) ?月"
_PACKED = rf"{_FULL_YEAR}[01]\d[0-3]\d(?!\d)"

# Forms that are dates wherever they stand. The first that matches is taken.
_CERTAIN = (
    rf"{_ZH_YEAR}{_ZH_MONTHS}",
    rf"{_YEAR} ?[-/.年_] ?{_MONTH} ?[-/.月_] ?{_DAY}(?:(?!\d)|(?={CLOCK}\d\d))(?: ?[日号])?",
    rf"{_YEAR}(?P<gap> ?)(?P<month>0[1-9]|1[0-2])(?P=gap)(?P<day>[0-2]\d|3[01])"
    rf"(?:(?!-?\d)|(?=-{_PACKED}))",
    rf"(?:{_ZH_YEAR})?{_ZH_MONTH} ?{_ZH_DAY}(?: ?[日号]|(?={_UP_TO}{ANY_DAY} ?[日号]))",
    rf"(?!\d\d ?年){_ZH_YEAR}{_ZH_MONTH}(?:份| ?{_ZH_DAY}{_ZH_DAY_END})?",
    rf"(?P<relative>{_RELATIVE_WORDS}) ?{_ZH_MONTH}(?:份| ?{_ZH_DAY}{_ZH_DAY_END})?",
    rf"{_PAIR}(?P=mark){_YEAR}(?!\d)",
    rf"{_NTH}[-/ ]?{_NAME}[-/]?(?P<year>{_FULL_YEAR}|\d\d)(?![\d:])",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}(?!\d)",
    rf"{_NTH}\s?(?:(?:day )?of )?{_NAME}{_AND_YEAR}",
    rf"{_NAME}[-./]?\s?(?:the )?{_NTH}(?!\d)[-/]?{_AND_YEAR}",
    rf"{_NAME}\.? {_DAY}/(?P<year>{_FULL_YEAR}|\d\d)(?![\d/])",
    rf"{_NAME}[-/]?{_AND_YEAR}",
    rf"{_ZH_MONTH}(?:(?=初){_ZH_DAY}|份|(?=初|底|末|[上中下]旬))",
)
# Forms that are dates unless they are a measure.
_LIKELY = (
    rf"{_PAIR}(?P=mark)(?P<year>\d\d){_SHORT_DATE_END}",
    rf"(?P<year>\d\d)(?P<mark>[-/.])(?=\d\d){_MONTH}(?P=mark){_DAY}{_SHORT_DATE_END}",
    rf"{_YEAR} ?[-/.] ?{_MONTH}(?![\d/])月?",
    rf"{_MONTH}[-/]{_YEAR}(?!\d)",
    rf"{_NAME}\.?[-\s](?:the )?{_NTH}(?![a-z]|[.:/]?\d)",
    rf"{_NTH}[-\s]?(?:of )?{_NAME}",
    rf"(?:{_ZH_YEAR})?{_ZH_MONTH} ?(?=[\d十廿二三]){_ZH_DAY}{_ZH_DAY_END}",
)
# Forms that are dates only beside a cue or another date, or if the model says so.
_POSSIBLE = (
    rf"{_ZH_MONTHS}{_NO_DURATION}",
    rf"(?P<year>\d\d)(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}(?![-/.]?\d)",
    rf"{_PAIR}{_SHORT_DATE_END}(?!月)[日号]?",
    rf"(?:{_ZH_YEAR})?{_ZH_MONTH}{_NO_DURATION}",
    rf"{_ZH_DAY} ?[日号]{_NO_DURATION}",
    rf"{_DAY}(?P<ordinal>st|nd|rd|th)(?![a-z]| (?!{en('function_words')})[a-z])",
    rf"{_NAME}(?!\d)",
)
CERTAIN_FORMS, LIKELY_FORMS, POSSIBLE_FORMS = (
    tuple(map(lazy_pattern, forms)) for forms in (_CERTAIN, _LIKELY, _POSSIBLE)
)
# The days in "5-8 March" and in "March 5-8, 2024" that take their month from the other end.
RANGE_START = lazy_pattern(rf"{_NTH}(?={_UP_TO}{ANY_DAY}(?:st|nd|rd|th)? (?:of )?{_NAME})")
_RANGE_END = lazy_pattern(rf"{_NTH}(?:, {_YEAR})?")
FORMS = (*CERTAIN_FORMS, *LIKELY_FORMS, *POSSIBLE_FORMS, _RANGE_END)

# Where a date may begin. It spares trying each form on most numbers.
START = lazy_pattern(
    r"\d(?<!\d\d)(?<!\d[.:]\d)(?=\d{7}|\d{0,3} ?"
    rf"(?:[-–/._&~、至] ?\d|(?:to|and) \d|[年月日号]|st|nd|rd|th|\d\d \d"
    rf"|[-/]?(?:(?:day )?of )?(?:{MONTH_WORDS})))"
    rf"|(?=[adfjmnos])(?<![a-z])(?:{MONTH_WORDS})(?![a-z])|{_RELATIVE_WORDS}"
    rf"|[一二三四五六七八九十正元腊廿](?<!{NUMERAL}.)(?={NUMERAL}{{0,3}}[年月日号])"
)


def match_certain_date(text: str, start: int) -> re.Match[str] | None:
    """Matches a date that needs no context."""
    return next(filter(None, (form.match(text, start) for form in CERTAIN_FORMS)), None)
