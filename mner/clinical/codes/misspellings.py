"""Corrects typing mistakes in long Latin words."""

import string
from collections.abc import Iterator, Set

from mner.patterns import lazy_pattern

_LONG_WORD = lazy_pattern(r"(?<![a-z])[a-z]{7,30}(?![a-z])")
# Beginnings tell micro from macro and perineal from peroneal.
_FIXED_LETTERS = 4
# Endings tell nitrate from nitrite and gastrotomy from gastrostomy.
_ENDING = lazy_pattern(r"(?:s?tom(?:y|ies)|e?[aio][dnst]es?|.)$")
_VOWELS = "aeiouy"


def correct_spelling(folded: str, vocabulary: Set[str]) -> str:
    """Replaces each unknown word that is one edit away from exactly one known word."""
    return _LONG_WORD.sub(lambda word: _correct_word(word[0], vocabulary), folded)


def _correct_word(word: str, vocabulary: Set[str]) -> str:
    if word in vocabulary:
        return word
    known = {edit for edit in _edits(word) if edit in vocabulary}
    return known.pop() if len(known) == 1 else word


def _edits(word: str) -> Iterator[str]:
    """Yields the likely typing mistakes. None replaces a consonant: dysphagia is not dysphasia."""
    for index in range(1, len(_ENDING.sub("", word))):
        head, letter, tail = word[:index], word[index], word[index + 1 :]
        yield head + letter + letter + tail
        yield head + tail[0] + letter + tail[1:]
        if letter == head[-1] or index >= _FIXED_LETTERS:
            yield head + tail
        if index >= _FIXED_LETTERS:
            yield from (head + missed + letter + tail for missed in string.ascii_lowercase)
            if letter in _VOWELS:
                yield from (head + vowel + tail for vowel in _VOWELS)
