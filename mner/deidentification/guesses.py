"""Checks the model's identifiers, which include some years, provinces, eponyms and results."""

import re
from collections.abc import Iterator

from mner.clinical.characters import HAN
from mner.deidentification.dates import may_be_date
from mner.deidentification.en import runs
from mner.deidentification.numbers import may_identify
from mner.deidentification.passage import HAS_HAN, Passage
from mner.deidentification.quantities import is_score
from mner.deidentification.zh import names, places
from mner.spans import Span

WORD_LABELS = ("name", "address", "organization")
# Below this score, a guess gives way to a surer clinical mention in the same place.
_SURE = 0.8
_SHORTEST_SURE_NUMBER = 6

# The model often takes a whole list for one identifier.
_ITEM = re.compile(r"[^\W_](?:[^、;。\n]*[^\W_])?\)?")
_PART_OF_TIME = re.compile(r"(?<=\d:)\d|\d\d?:\d|\d\d?[时点]")
# The part of a bed's name before its number, as in 胸外12床.
_WARD = re.compile(rf"{HAN}+\d\Z")
_YEAR = re.compile(r"(?:19|20)\d\d年?")


def find_guessed_words(passage: Passage) -> Iterator[Span]:
    """Yields the names, addresses and organizations that the model found, if they can be such."""
    for guess in passage.guesses:
        if guess.label not in WORD_LABELS:
            continue
        for item in _ITEM.finditer(passage.text, guess.start, guess.end):
            span = Span(*item.span(), guess.label, guess.score)
            if _names_something(passage, span) and not _is_mention(passage, span):
                yield span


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
        return guess
    if len(found) < _SHORTEST_SURE_NUMBER and is_score(passage, start):
        return None
    if _YEAR.fullmatch(found) or not may_identify(passage, start, end):
        return None
    # The model calls many bare numbers phones, but a phone has a form or a cue.
    return Span(start, end, "id", guess.score) if found.isdecimal() else guess


def _names_something(passage: Passage, guess: Span) -> bool:
    found = passage.text[guess.start : guess.end]
    if not HAS_HAN.search(found):
        return not runs.is_unnamed(found) and not runs.is_eponym(passage, guess.end)
    if guess.label == "name":
        return (guess.score >= _SURE and len(found) > 1) or names.may_be_name(found)
    return not all(map(places.is_unnamed, re.split("[,及和或]", found)))


def _is_mention(passage: Passage, guess: Span) -> bool:
    mention = passage.mention_at(guess.start, guess.end)
    return mention is not None and guess.score < min(_SURE, mention.score)
