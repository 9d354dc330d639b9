"""Finds dates, and tells them from the results and doses that have the same form."""

import re
from collections.abc import Iterator

from mner.deidentification.date_forms import (
    ANY_DAY,
    CLOCK,
    LIKELY_FORMS,
    MONTH_NAMES,
    MONTH_WORDS,
    NUMERAL,
    POSSIBLE_FORMS,
    RANGE_START,
    START,
    match_certain_date,
)
from mner.deidentification.en.runs import is_eponym
from mner.deidentification.passage import Passage
from mner.deidentification.quantities import UNIT, is_score
from mner.deidentification.words import either, en, listed, zh
from mner.patterns import lazy_pattern
from mner.spans import Span

_ALSO_WORDS = listed("en", "months_that_are_words")
_CUE = lazy_pattern(rf"{either('before_dates')}[:\]】 ]{{0,2}}\Z")
_MONTH_CUE = lazy_pattern(rf"{either('before_months')}[ -]?\Z")
_DAY_CUE = lazy_pattern(rf"{either('before_days')} ?\Z")
_AFTER = lazy_pattern(zh("after_dates"))
_AFTER_MONTH = lazy_pattern(r"\d[日号][^\n]*[,。;]\Z")
_CLOCK_AFTER = lazy_pattern(rf" {CLOCK}\d")
_LIST_GAP = lazy_pattern(r" ?(?:[-–~至到、,及和&]|--|to|and) ?")
_RANGE_END = lazy_pattern(
    rf" ?(?:[-–~至到]|、(?=\d\d?[日号])|to|and) ?({ANY_DAY})(?:st|nd|rd|th)?"
    r"(?![\d:时点/a-z-]|\.\d)(?: ?[日号]|, (?:19|20)\d\d(?!\d))?"
)
_LATIN = lazy_pattern("[a-z]")
_ON = lazy_pattern(r"\bon \Z")
_WEEKDAY = lazy_pattern(rf"{en('weekdays')}[.,]? \Z")
_ROMAN = lazy_pattern(r"[./-](?<=\d.)(?:i{1,3}|iv|vi{0,3}|ix|xi{0,2})[./-](?:19|20)?\d\d(?!\d)")
_HOLIDAY = lazy_pattern(en("holidays"))
_CHINESE_HOLIDAY = lazy_pattern(zh("holidays"))
_SMALL_NUMBERS = lazy_pattern(r"\W*\d{1,2}(?:[-/.]\d{1,3}){0,3}")
_DATE_LIKE = lazy_pattern(rf"(?:[年月日号]|{NUMERAL}|{MONTH_WORDS}|[-\d/.,、 ])*")
_IN_WORDS = lazy_pattern(rf"(?:.* )?{en('number_words_in_dates')}")
_TITRE = lazy_pattern(r"1/\d{4}")
_YEAR_ALONE = lazy_pattern(r"\d{4}(?: ?[-~/、] ?\d{4})? ?年?|\d\d ?年")
_DURATION = lazy_pattern(zh("after_durations"))
_COMPARISON = lazy_pattern(rf"{zh('comparisons')}\Z")
_FRACTIONS = ("1/2", "1/3", "2/3", "1/4", "3/4")


def find_dates(passage: Passage) -> Iterator[Span]:
    """Yields the dates that have a month or a day. A year alone is none."""
    text = passage.text
    reached = 0  # the end of the last date
    for start in (found.start() for found in START.finditer(text)):
        if start < reached:
            continue
        is_listed = reached > 0 and _LIST_GAP.fullmatch(text, reached, start) is not None
        if not (date := _match_date(passage, start, is_listed=is_listed)):
            continue
        yield Span(start, reached := date.end(), "date")
        day = _RANGE_END.match(text, reached) if _may_begin_range(date) else None
        if day and not UNIT.match(text, day.end()):
            later = _match_date(passage, day.start(1), is_listed=True)
            reached = max(later.end(), day.end()) if later else day.end()
            yield Span(day.start(1), reached, "date")
    for roman in _ROMAN.finditer(text):
        has_tens = text[roman.start() - 2 : roman.start()].isdecimal()
        yield Span(roman.start() - 1 - has_tens, roman.end(), "date")
    for holiday in (_CHINESE_HOLIDAY if passage.is_chinese else _HOLIDAY).finditer(text):
        if not is_eponym(passage, holiday.end()):  # as in Christmas disease
            yield Span(*holiday.span(), "date")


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


def _may_begin_range(date: re.Match[str]) -> bool:
    """Whether a day alone may follow the date, as in 3月5日至8日 and 3/5-8."""
    fields = date.groupdict()
    return bool(fields.get("day")) or (fields.get("mark") == "/" and "year" not in fields)


def _match_date(passage: Passage, start: int, *, is_listed: bool) -> re.Match[str] | None:
    text = passage.text
    if date := match_certain_date(text, start):
        return date
    if (date := RANGE_START.match(text, start)) and _is_likely(passage, date):
        return date
    for form in (*LIKELY_FORMS, *POSSIBLE_FORMS):
        if not (date := form.match(text, start)):
            continue
        if date[0][-1].isdecimal() and UNIT.match(text, date.end()):
            return None
        if "first" in form.groupindex and min(int(date["first"]), int(date["second"])) > 12:
            continue
        if form in LIKELY_FORMS and _is_likely(passage, date):
            return date
        if form in POSSIBLE_FORMS and _is_cued(passage, date, is_listed):
            return date
    return None


def _is_likely(passage: Passage, date: re.Match[str]) -> bool:
    """Whether a likely form is a date, and not a dose, a ratio or the verb "may"."""
    start, end = date.span()
    is_titre = _TITRE.fullmatch(date[0]) and is_score(passage, start)
    if passage.follows(_CUE, start) or (_is_guessed(passage, date) and not is_titre):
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
    """Whether its context makes a date of a month, a day or two numbers."""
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
    is_day = date[0][0].isdecimal() and date[0].endswith("日")
    return is_day and passage.follows(_AFTER_MONTH, start, reach=80)


def _is_cued_number(passage: Passage, date: re.Match[str], is_listed: bool) -> bool:
    """Whether numbers such as 3/14 or 10.12 are a date."""
    start, end = date.span()
    is_compared = passage.follows(_COMPARISON, start)
    has_cue = passage.follows(_CUE, start) and not is_compared
    if _LATIN.match(passage.text, max(start - 1, 0), start) and not has_cue:  # as in d1-14
        return False
    if _CLOCK_AFTER.match(passage.text, end):
        return True
    if is_compared or (is_score(passage, start) and not has_cue and not is_listed):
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
    is_marked = is_padded or (is_usual and (has_cue or is_listed))
    return is_marked and not passage.mention_at(start, end)


def _is_guessed(passage: Passage, date: re.Match[str]) -> bool:
    guess = passage.guess_at(*date.span())
    return guess is not None and guess.label == "date" and not passage.is_measure(*date.span())
