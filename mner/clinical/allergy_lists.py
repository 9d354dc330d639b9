"""Finds the words that open a list of allergens, whatever label or sentence they stand in."""

from collections.abc import Iterator

from mner.clinical.characters import HAN
from mner.clinical.word_patterns import either, en, zh
from mner.patterns import lazy_pattern
from mner.spans import Span

# In characters, how far before a word for allergy its denial may stand.
_REACH = 32

_WORD = lazy_pattern(rf"{either('allergy_words')}(?![a-z])")
_NOT_AFTER = lazy_pattern(rf"[^.。,;:\n]{{0,1}}{either('not_after_allergy')}")
_NOT_BEFORE = lazy_pattern(
    rf"(?:\b{en('not_before_allergy')} (?:[a-z]+ ){{0,2}}|{zh('not_before_allergy')}{HAN}{{0,5}}"
    r"|[a-z])\Z"
)
# The rest of a label, a line over bullets, the words up to a list, or a sentence's first word.
_OPENING = lazy_pattern(
    r"[^.。,;:\n]{0,32}:|[^.。,;:\n]{0,16}(?: - |(?=\n[-*•·]))"
    rf"|(?: (?!prior|due)[a-z]+){{0,3}} {en('allergy_openers')}(?= )"
    rf"|{HAN}{{0,4}}{zh('allergy_openers')}"
    r"|(?<=^allergies)|(?<=\nallergies)|(?<=\. allergies)"
)
# Chinese also puts the list first: 对X、Y及多种花粉过敏.
_LIST_FIRST = lazy_pattern(
    rf"对(?![症于比因])(?:(?!{zh('taking_verbs')}|{zh('sensitivities')})[^。;对\n]){{1,80}}?"
    r"(?<![抗无不防,])(?P<word>过敏(?!性)|有不良反应)"
)


def find_openings(text: str) -> Iterator[Span]:
    """Yields the words from "allergy" to its list: "allergy band on:", "intolerance to"."""
    for word in _WORD.finditer(text):
        start, end = word.span()
        if _NOT_AFTER.match(text, end) or _NOT_BEFORE.search(text, max(start - _REACH, 0), start):
            continue
        if opening := _OPENING.match(text, end):
            yield Span(start, opening.end())


def find_closed_lists(text: str) -> Iterator[tuple[int, Span]]:
    """Yields the start of each list that a word for allergy closes, and that word."""
    for found in _LIST_FIRST.finditer(text):
        yield found.start(), Span(*found.span("word"))
