"""Finds dates. Each form names its year, month and day, so that `shifting.py` can move them."""

import re
from collections.abc import Iterator

from mner.deidentification.passage import Passage
from mner.deidentification.quantities import UNIT, is_score
from mner.deidentification.words import either, en, listed, zh
from mner.spans import Span

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
# How many years each word counts from the record's date, and from the date before it.
YEARS_FROM_TODAY = {"前年": -2, "去年": -1, "今年": 0, "明年": 1}
YEARS_FROM_PREVIOUS = {"同年": 0, "当年": 0, "次年": 1, "翌年": 1}

_MONTH_WORDS = "|".join([*MONTH_NAMES, "sept", *(name[:3] for name in MONTH_NAMES)])
_ALSO_WORDS = listed("en", "months_that_are_words")
_RELATIVE_WORDS = "|".join(YEARS_FROM_TODAY | YEARS_FROM_PREVIOUS)
_NUMERAL = "[〇零○o一二三四五六七八九十]"

_1_TO_12 = "(?:1[0-2]|0?[1-9])"
_1_TO_31 = r"(?:3[01]|[12]\d|0?[1-9])"
_FULL_YEAR = r"(?:19|20)\d\d"
_YEAR = f"(?P<year>{_FULL_YEAR})"
_MONTH = f"(?P<month>{_1_TO_12})"
_DAY = f"(?P<day>{_1_TO_31})"
# A day and a month, in an order that the record must settle.
_PAIR = rf"(?P<first>{_1_TO_31})(?P<mark>[-/.])(?P<second>{_1_TO_31})"
_NAME = rf"(?P<name>{_MONTH_WORDS})(?![a-z])"
_NTH = rf"{_DAY}(?P<ordinal>st|nd|rd|th)?"
_AND_YEAR = rf"\.?,?\s?(?:of )?'?(?P<year>{_FULL_YEAR}|(?<=')\d\d)(?!\d)"
_ZH_YEAR = rf"(?P<year>{_FULL_YEAR}|\d\d|[一二][〇零○o九]{_NUMERAL}{{2}}) ?年 ?"
_ZH_MONTH = rf"(?P<month>{_1_TO_12}|十[一二]?|[一二三四五六七八九正元腊]) ?月"
_ZH_DAY = (
    rf"(?P<day>{_1_TO_31}|三十一?|(?:二?十|廿)[一二三四五六七八九]?|初?[一二三四五六七八九十])"
)
_ZH_DAY_END = rf"(?: ?[日号]|(?![\d.-]|{zh('units')}|余))"
_NO_DURATION = rf"(?!{zh('after_durations')})"
_CLOCK = r"(?:[01]?\d|2[0-4]) ?[:时点]"

# Forms that are dates wherever they stand. The first that matches is taken.
_CERTAIN = (
    rf"{_YEAR} ?[-/.年_] ?{_MONTH} ?[-/.月_] ?{_DAY}(?:(?!\d)|(?={_CLOCK}\d\d))(?: ?[日号])?",
    rf"{_YEAR}(?P<gap> ?)(?P<month>0[1-9]|1[0-2])(?P=gap)(?P<day>[0-2]\d|3[01])(?!-?\d)",
    rf"(?:{_ZH_YEAR})?{_ZH_MONTH} ?{_ZH_DAY} ?[日号]",
    rf"(?!\d\d ?年){_ZH_YEAR}{_ZH_MONTH}(?:份| ?{_ZH_DAY}{_ZH_DAY_END})?",
    rf"(?P<relative>{_RELATIVE_WORDS}) ?{_ZH_MONTH}(?:份| ?{_ZH_DAY}{_ZH_DAY_END})?",
    rf"{_PAIR}(?P=mark){_YEAR}(?!\d)",
    rf"{_NTH}[-/ ]?{_NAME}[-/]?(?P<year>{_FULL_YEAR}|\d\d)(?![\d:])",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}(?!\d)",
    rf"{_NTH}\s?(?:(?:day )?of )?{_NAME}{_AND_YEAR}",
    rf"{_NAME}[-./]?\s?(?:the )?{_NTH}(?!\d)[-/]?{_AND_YEAR}",
    rf"{_NAME}[-/]?{_AND_YEAR}",
    rf"{_ZH_MONTH}(?:(?=初){_ZH_DAY}|份|(?=初|底|末|[上中下]旬))",
)
# Forms that are dates unless they are a measure.
_LIKELY = (
    rf"{_PAIR}(?P=mark)(?P<year>\d\d)(?![-/.]?\d)",
    rf"(?P<year>\d\d)(?P<mark>[-/.])(?=\d\d){_MONTH}(?P=mark){_DAY}(?![-/.]?\d)",
    rf"{_YEAR} ?[-/.] ?{_MONTH}(?![\d/])月?",
    rf"{_MONTH}[-/]{_YEAR}(?!\d)",
    rf"{_NAME}\.?[-\s](?:the )?{_NTH}(?![a-z]|[.:/]?\d)",
    rf"{_NTH}[-\s]?(?:of )?{_NAME}",
    rf"(?:{_ZH_YEAR})?{_ZH_MONTH} ?(?=[\d十廿二三]){_ZH_DAY}{_ZH_DAY_END}",
)
# Forms that are dates only beside a cue or another date, or if the model says so.
_POSSIBLE = (
    rf"(?P<year>\d\d)(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}(?![-/.]?\d)",
    rf"{_PAIR}(?!\d|(?P=mark)\d|[./]\d)[日号]?",
    rf"(?:{_ZH_YEAR})?{_ZH_MONTH}{_NO_DURATION}",
    rf"{_ZH_DAY} ?[日号]{_NO_DURATION}",
    rf"{_DAY}(?P<ordinal>st|nd|rd|th)(?![a-z]| (?!{en('function_words')})[a-z])",
    rf"{_NAME}(?!\d)",
)
_CERTAIN_FORMS, _LIKELY_FORMS, _POSSIBLE_FORMS = (
    tuple(map(re.compile, forms)) for forms in (_CERTAIN, _LIKELY, _POSSIBLE)
)
FORMS = (*_CERTAIN_FORMS, *_LIKELY_FORMS, *_POSSIBLE_FORMS, re.compile(_DAY))

# Where a date may begin. It spares trying each form on most numbers.
_START = re.compile(
    r"\d(?<!\d\d)(?<!\d[.:]\d)(?=\d{7}|\d{0,3} ?"
    rf"(?:[-/._] ?\d|[年月日号]|st|nd|rd|th|\d\d \d|[-/]?(?:(?:day )?of )?(?:{_MONTH_WORDS})))"
    rf"|(?=[adfjmnos])(?<![a-z])(?:{_MONTH_WORDS})(?![a-z])|{_RELATIVE_WORDS}"
    rf"|[一二三四五六七八九十正元腊廿](?<!{_NUMERAL}.)(?={_NUMERAL}{{0,3}}[年月日号])"
)
_CUE = re.compile(rf"{either('before_dates')}[:\]】 ]{{0,2}}\Z")
_MONTH_CUE = re.compile(rf"{either('before_months')}[ -]?\Z")
_DAY_CUE = re.compile(rf"{either('before_days')} ?\Z")
_AFTER = re.compile(zh("after_dates"))
_AFTER_MONTH = re.compile(r"\d[日号][^\n]*[,。;]\Z")
_CLOCK_AFTER = re.compile(rf" {_CLOCK}\d")
_LIST_GAP = re.compile(r" ?(?:[-~至到、,及和&]|--|to|and) ?")
_RANGE_END = re.compile(rf" ?(?:[-~至到]|to|and) ?({_1_TO_31})(?![\d:时点/a-z-]|\.\d)(?: ?[日号])?")
_LATIN = re.compile("[a-z]")
_ON = re.compile(r"\bon \Z")
_WEEKDAY = re.compile(rf"{en('weekdays')}[.,]? \Z")
_ROMAN = re.compile(r"[./-](?<=\d.)(?:i{1,3}|iv|vi{0,3}|ix|xi{0,2})[./-](?:19|20)?\d\d(?!\d)")
_HOLIDAY = re.compile(en("holidays"))
_SMALL_NUMBERS = re.compile(r"\W*\d{1,2}(?:[-/.]\d{1,3}){0,3}")
_DATE_LIKE = re.compile(rf"[-\d/.,、 ]*(?:[年月日号]|{_NUMERAL}|{_MONTH_WORDS}|[-\d/.,、 ])*")
_IN_WORDS = re.compile(rf"(?:.* )?{en('number_words_in_dates')}")
_YEAR_ALONE = re.compile(r"\d{4}(?: ?[-~/、] ?\d{4})? ?年?|\d\d ?年")
_DURATION = re.compile(zh("after_durations"))
_COMPARISON = re.compile(rf"{zh('comparisons')}\Z")
_FRACTIONS = ("1/2", "1/3", "2/3", "1/4", "3/4")


def find_dates(passage: Passage) -> Iterator[Span]:
    """Yields the dates that have a month or a day. A year alone is none."""
    text = passage.text
    reached = 0  # the end of the last date
    for start in (found.start() for found in _START.finditer(text)):
        if start < reached:
            continue
        is_listed = reached > 0 and _LIST_GAP.fullmatch(text, reached, start) is not None
        if not (date := _match_date(passage, start, is_listed=is_listed)):
            continue
        yield Span(start, reached := date.end(), "date")
        day = _RANGE_END.match(text, reached) if date.groupdict().get("day") else None
        if day and not UNIT.match(text, day.end()):
            later = _match_date(passage, day.start(1), is_listed=True)
            yield Span(day.start(1), reached := (later or day).end(), "date")
    for roman in _ROMAN.finditer(text):
        has_tens = text[roman.start() - 2 : roman.start()].isdecimal()
        yield Span(roman.start() - 1 - has_tens, roman.end(), "date")
    for holiday in _HOLIDAY.finditer(text) if not passage.is_chinese else ():
        if passage.follows(_CUE, holiday.start()):
            yield Span(*holiday.span(), "date")


def match_certain_date(text: str, start: int) -> re.Match[str] | None:
    """Matches a date that needs no context."""
    return next(filter(None, (form.match(text, start) for form in _CERTAIN_FORMS)), None)


def may_be_date(passage: Passage, start: int, end: int) -> bool:
    """Whether a guess of the model, which no form matches, could be a date written some other way.

    Small numbers are left to the forms, which know a date from a result.
    """
    text = passage.text
    if _SMALL_NUMBERS.fullmatch(text, start, end) or _YEAR_ALONE.fullmatch(text, start, end):
        return False
    if _IN_WORDS.match(text, start, end):
        return True
    if passage.is_measure(start, end):
        return False
    is_numeric = any(map(str.isdecimal, text[start:end])) or "月" in text[start:end]
    if not is_numeric or not _DATE_LIKE.fullmatch(text, start, end):
        return False
    return not (UNIT.match(text, end) or is_score(passage, start) or _DURATION.match(text, end))


def _match_date(passage: Passage, start: int, *, is_listed: bool) -> re.Match[str] | None:
    text = passage.text
    if date := match_certain_date(text, start):
        return date
    for form in (*_LIKELY_FORMS, *_POSSIBLE_FORMS):
        if not (date := form.match(text, start)):
            continue
        if date[0][-1].isdecimal() and UNIT.match(text, date.end()):
            return None
        if "first" in form.groupindex and min(int(date["first"]), int(date["second"])) > 12:
            continue
        if (
            _is_likely(passage, date)
            if form in _LIKELY_FORMS
            else _is_cued(passage, date, is_listed)
        ):
            return date
    return None


def _is_likely(passage: Passage, date: re.Match[str]) -> bool:
    start, end = date.span()
    if passage.follows(_CUE, start) or _is_guessed(passage, date):
        return True
    if name := date.groupdict().get("name"):
        is_marked = date["ordinal"] or passage.cased[date.start("name")].isupper()
        return name not in _ALSO_WORDS or bool(is_marked)
    before = passage.text[start - 1 : start]
    is_in_code = before.isascii() and before.isalpha()
    may_be_dose = "mark" not in date.re.groupindex or (date["mark"] == "-" and passage.is_chinese)
    is_measure = may_be_dose and passage.is_measure(start, end)
    return not (is_in_code or is_measure or is_score(passage, start))


def _is_cued(passage: Passage, date: re.Match[str], is_listed: bool) -> bool:
    start, end = date.span()
    fields = date.groupdict()
    if name := fields.get("name"):
        if name in MONTH_NAMES and name not in _ALSO_WORDS:
            return True
        is_marked = passage.cased[start:end].istitle() or name == "march"
        has_cue = is_listed or passage.follows(_MONTH_CUE, start)
        return _is_guessed(passage, date) or (is_marked and has_cue)
    if "mark" in fields:
        return _is_cued_number(passage, date, is_listed)
    if "month" in fields:
        has_cue = passage.follows(_MONTH_CUE, start) or passage.text.startswith("起", end)
        return has_cue or _is_guessed(passage, date)
    if _is_guessed(passage, date) or is_listed or passage.follows(_DAY_CUE, start):
        return True
    if date[0].endswith("号") and _AFTER.match(passage.text, end):
        return True
    # A day that begins a clause, soon after a month, as in 1月20日高热，24日转科.
    return (
        date[0][0].isdecimal()
        and date[0].endswith("日")
        and passage.follows(_AFTER_MONTH, start, reach=80)
    )


def _is_cued_number(passage: Passage, date: re.Match[str], is_listed: bool) -> bool:
    """Whether numbers such as 3/14 or 10.12 are a date."""
    start, end = date.span()
    has_cue = passage.follows(_CUE, start) and not passage.follows(_COMPARISON, start)
    if _LATIN.match(passage.text, max(start - 1, 0), start) and not has_cue:  # as in d1-14
        return False
    if _CLOCK_AFTER.match(passage.text, end):
        return True
    if passage.follows(_COMPARISON, start) or (
        is_score(passage, start) and not has_cue and not is_listed
    ):
        return False
    if _is_guessed(passage, date):
        return True
    if date[0] in _FRACTIONS:
        return False
    if passage.is_time(start, end) or passage.follows(_WEEKDAY, start):
        return date["mark"] != "-" or has_cue or is_listed or date[0].startswith("0")
    is_vouched = is_listed or (has_cue and passage.is_chinese)
    if not is_vouched and passage.is_measure(start, end):
        return False
    is_padded = date[0].startswith("0") and len(date[0]) >= len("01-01")
    has_cue = has_cue or _AFTER.match(passage.text, end) is not None
    is_usual = date["mark"] == "/" or passage.is_chinese or passage.follows(_ON, start)
    return not passage.mention_at(start, end) and (
        is_padded or (is_usual and (has_cue or is_listed))
    )


def _is_guessed(passage: Passage, date: re.Match[str]) -> bool:
    guess = passage.guess_at(*date.span())
    return guess is not None and guess.label == "date" and not passage.is_measure(*date.span())
