"""Checks the model's identifiers, which include some years, provinces, eponyms and results.

The model is set to guess freely, so a guess that it is not sure of must pass more checks.
"""

import re
from collections.abc import Iterator

from mner.clinical.characters import HAN
from mner.deidentification.dates import may_be_date
from mner.deidentification.en import places as english_places
from mner.deidentification.en import runs
from mner.deidentification.numbers import may_identify
from mner.deidentification.passage import HAS_HAN, Passage
from mner.deidentification.quantities import is_score
from mner.deidentification.words import listed, zh
from mner.deidentification.zh import names, places
from mner.patterns import lazy_pattern
from mner.spans import Span

WORD_LABELS = ("name", "address", "organization")
_SURE, _LIKELY = 0.8, 0.4
_HEADINGS = listed("zh", "next_headings", "address_headings", "id_headings", "phone_headings")

# The model often takes a whole list, or a clause, for one identifier.
_ITEM = lazy_pattern(r"[^\W_](?:[^、;。\n\t]*[^\W_])?\)?")
_LOWER_CASE_WORD = lazy_pattern(r"(?<= )[a-z]{2,}(?![\w'-])")
_NAME_WORDS = runs.GIVEN_NAMES | listed("en", "particles")
_CHINESE_GAP = lazy_pattern(r"[、;。,:|\t]|(?<=\w\w)\s(?=\w\w)")
_CHINESE_CLAUSE_GAP = lazy_pattern(rf"{_CHINESE_GAP.pattern}|[在由于系转回的(]")
_CORE = lazy_pattern(r"[^\W_](?:.*[^\W_])?(?:(?<=\(\w\w)\))?", re.DOTALL)
_PLACE_ENDING = lazy_pattern(
    rf"(?:{zh('organization_endings', 'divisions', 'streets', 'estates', 'house_units')}|中心)\Z"
)
_CONJUNCTION = lazy_pattern("[及和或]")
_PART_OF_TIME = lazy_pattern(r"(?<=\d:)\d|t?\d\d?:\d|\d\d?[时点]")
# The part of a bed's name before its number, as in 胸外12床.
_WARD = lazy_pattern(rf"{HAN}+\d\Z")
# A people, a ward or a heading, as 傣族, 二病区 and 医疗机构 are.
_NO_NAME = lazy_pattern(rf"(?:{HAN}|\s){{0,5}}(?:族|病区|机构)")
_FIVE_DIGITS = lazy_pattern(r"\d{5}")
_YEAR_OR_AMOUNT = lazy_pattern(r"(?:19|20)\d\d年?|.*(?:\d\.\d|\d岁|%).*")


def find_guessed_words(passage: Passage) -> Iterator[Span]:
    """Yields the names, addresses and organizations that the model found, if they can be such."""
    for guess in passage.guesses:
        if guess.label in WORD_LABELS:
            is_chinese = HAS_HAN.search(passage.text, guess.start, guess.end)
            parts = (_check_chinese if is_chinese else _check_english)(passage, guess)
            yield from (part for part in parts if not _is_mention(passage, part))


def check_guessed_number(passage: Passage, guess: Span) -> Span | None:
    """Returns what is left of the model's number, date or contact, if it can be an identifier."""
    start, end = guess.start, guess.end
    found = passage.text[start:end]
    if _PART_OF_TIME.match(passage.text, start) or _is_mention(passage, guess):
        return None
    if guess.label == "date":
        return guess if may_be_date(passage, start, end) else None
    if guess.label not in ("id", "phone"):
        return guess if "." in found or "@" in found else None
    if _WARD.match(passage.text, start, end + 1):
        return guess if guess.score >= _LIKELY else None
    if not _FIVE_DIGITS.search(found):
        is_result = is_score(passage, start) or passage.is_measure(start, end)
        if is_result or guess.score < _LIKELY or _YEAR_OR_AMOUNT.fullmatch(found):
            return None
    if not may_identify(passage, start, end):
        return None
    # The model calls many bare numbers phones, but a phone has a form or a cue.
    return Span(start, end, "id", guess.score) if found.isdecimal() else guess


def _check_english(passage: Passage, guess: Span) -> Iterator[Span]:
    for item in _list_items(passage, guess):
        found = passage.text[slice(*item.span())]
        words = runs.WORD.findall(found)
        if not words and not _FIVE_DIGITS.search(found):
            continue
        is_plain = item[0].islower() and all(map(runs.is_ordinary, words))
        if runs.is_unnamed(found) or english_places.is_public_body(found):
            continue
        if not runs.is_eponym(passage, item.end()) and (guess.score >= _LIKELY or not is_plain):
            yield Span(*item.span(), guess.label, guess.score)


def _list_items(passage: Passage, guess: Span) -> Iterator[re.Match[str]]:
    """Yields a guess's parts. Ordinary words in lower case separate names that have capitals."""
    cased, start = passage.cased, guess.start
    if guess.label == "name" and not cased[start : guess.end].islower():
        for word in _LOWER_CASE_WORD.finditer(cased, start, guess.end):
            if runs.is_ordinary(word[0]) and word[0] not in _NAME_WORDS:
                yield from _ITEM.finditer(cased, start, word.start())
                start = word.end()
    yield from _ITEM.finditer(cased, start, guess.end)


def _check_chinese(passage: Passage, guess: Span) -> Iterator[Span]:
    text, is_sure = passage.text, guess.score >= _SURE
    gap = _CHINESE_GAP if is_sure else _CHINESE_CLAUSE_GAP
    gaps = gap.finditer(text, guess.start + 1, guess.end - 1)
    edges = [guess.start, *(edge for each in gaps for edge in each.span()), guess.end]
    for part in zip(edges[::2], edges[1::2], strict=True):
        if not (core := _CORE.search(text, *part)):
            continue
        start, end = core.span()
        span = Span(start, end if is_sure else _trim(text, start, end), guess.label, guess.score)
        if guess.label == "name":
            span = names.trim_name(text, span)
        if _names_something(text[span.start : span.end], guess):
            yield span


def _trim(text: str, start: int, end: int) -> int:
    """Returns the end of a guess without the ordinary words that it ran on over."""
    while end - start > 4 and names.is_ordinary(text[end - 2 : end]):
        if _PLACE_ENDING.search(text, start, end):
            break
        end -= 2
    return end


def _names_something(found: str, guess: Span) -> bool:
    if found in _HEADINGS or _NO_NAME.fullmatch(found):
        return False
    if all(map(places.is_unnamed, _CONJUNCTION.split(found))):
        return False
    if guess.label == "name" and names.may_be_name(found):
        return True
    if len(found) == 1 or (guess.label == "name" and names.is_ordinary(found)):
        return False
    if names.is_ordinary(found):
        return guess.score >= _SURE
    return guess.label != "name" or guess.score >= _LIKELY


def _is_mention(passage: Passage, guess: Span) -> bool:
    mention = passage.mention_at(guess.start, guess.end)
    return mention is not None and guess.score < min(_SURE, mention.score)
