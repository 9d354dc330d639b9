"""Finds the identifiers that are already known, from the record's fields or from its own text."""

import itertools
from bisect import bisect_right
from collections.abc import Iterator, Mapping

from ahocorasick_rs import AhoCorasick

from mner.deidentification.en.runs import WORD, is_eponym, is_ordinary
from mner.deidentification.passage import HAS_HAN, Passage
from mner.deidentification.quantities import is_quantity
from mner.deidentification.words import listed, ordinary_words
from mner.deidentification.zh.names import find_titled_surnames, split_name
from mner.patterns import lazy_pattern
from mner.spans import Span

_LONGEST = 200
_SHORTEST_WORD, _SHORTEST_NUMBER = 2, 4
# A shorter number may well recur as a result.
_UNMISTAKABLE_NUMBER = 6
# Gwendolyn may be called Gwen.
_NICKNAME_LENGTHS = (4, 5)
_IGNORED = lazy_pattern(r"[\s-]")
_NAME_DOT = lazy_pattern("[·•・]")
_NAME_FILLERS = listed("en", "titles", "short_titles", "credentials", "particles", "function_words")


def find_recurrences(passage: Passage, known: Mapping[str, str]) -> Iterator[Span]:
    """Yields each place where a known identifier, or a part of a known name, stands in the text.

    Spaces, line breaks and hyphens within it do not matter.
    """
    labels = {
        _IGNORED.sub("", form): label
        for value, label in known.items()
        for form in (_list_name_forms(value) if label == "name" else [value])
    }
    if passage.is_chinese:
        names = (value for value, label in known.items() if label == "name")
        yield from find_titled_surnames(passage, {split_name(name)[0] for name in names})
    forms = [form for form, label in labels.items() if _shortest(label) <= len(form) <= _LONGEST]
    if not forms:
        return
    pieces = _IGNORED.split(passage.text)
    # An offset into the joined pieces is short by one for each piece that ends at or before it.
    ends = list(itertools.accumulate(map(len, pieces)))
    matches = AhoCorasick(forms).find_matches_as_indexes("".join(pieces), overlapping=True)
    for index, first, last in matches:
        start, end = first + bisect_right(ends, first), last + bisect_right(ends, last - 1)
        span = Span(start, end, labels[forms[index]])
        is_whole = _is_edge(passage.text, start) and _is_edge(passage.text, end)
        if is_whole and not _is_clinical(passage, span):
            yield span


def _shortest(label: str) -> int:
    return _SHORTEST_NUMBER if label in ("id", "phone", "date") else _SHORTEST_WORD


def _list_name_forms(name: str) -> list[str]:
    """Returns a name, and the parts by which the person may also be called."""
    if not HAS_HAN.search(name):
        words = WORD.findall(name)
        parts = [*words, *(part for word in words for part in word.split("-"))]
        beginnings = (word[:length] for word in words for length in _NICKNAME_LENGTHS)
        nicknames = (each for each in beginnings if not is_ordinary(each))
        return [name, *(part for part in (*parts, *nicknames) if part not in _NAME_FILLERS)]
    if len(parts := _NAME_DOT.split(name)) > 1:
        return [name, *parts]
    _, given = split_name(_IGNORED.sub("", name))
    return [name] if given in ordinary_words("zh") else [name, given]


def _is_edge(text: str, offset: int) -> bool:
    """Whether the offset is not inside a Latin word or a number."""
    pair = text[offset - 1 : offset + 1] if 0 < offset < len(text) else " "
    return not pair.isdecimal() and not (pair.isalpha() and not HAS_HAN.search(pair))


def _is_clinical(passage: Passage, span: Span) -> bool:
    """Whether a known identifier is here something else, as in "Parkinson's disease" or 黄连素."""
    start, end = span.start, span.end
    found = passage.text[start:end]
    if found.isdecimal():
        is_short = len(found) < _UNMISTAKABLE_NUMBER
        return is_short and (is_quantity(passage, start, end) or passage.is_measure(start, end))
    mention = passage.mention_at(start, end)
    if HAS_HAN.search(found):
        if not mention or len(found) > _SHORTEST_WORD:
            return False
        is_longer = mention.end - mention.start > len(found)
        return is_longer and mention.start <= start and end <= mention.end
    words = WORD.findall(found)
    if span.label in ("id", "phone") or len(words) != 1:
        return False
    if is_eponym(passage, end):
        return True
    # "Brown" is a name, and the first word of "brown sputum" is none.
    is_common = all(len(word) <= _SHORTEST_WORD or is_ordinary(word) for word in words)
    is_lower_case = passage.cased[start].islower() and passage.has_capitals
    is_in_term = mention is not None and (
        mention.end - mention.start > len(found) or not passage.cased[start:end].istitle()
    )
    return is_common and (is_in_term or is_lower_case)
