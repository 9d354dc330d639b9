"""Corrects typing mistakes in long Latin words."""

import re
import string
from collections.abc import Iterator, Set

_SHORTEST_WORD = 7
_LONGEST_WORD = 30
# Beginnings tell micro from macro and perineal from peroneal.
_FIXED_LETTERS = 4
# Endings tell nitrate from nitrite and gastrotomy from gastrostomy.
_ENDING = re.compile(r"(?:s?tom(?:y|ies)|e?[aio][dnst]es?|.)$")
_VOWELS = "aeiouy"


def correct_spelling(spelling: str, vocabulary: Set[str]) -> str:
    """Replaces each unknown word that is one edit away from exactly one known word."""
    return " ".join(_correct_word(word, vocabulary) for word in spelling.split())


def _correct_word(word: str, vocabulary: Set[str]) -> str:
    is_eligible = _SHORTEST_WORD <= len(word) <= _LONGEST_WORD and word.isascii() and word.isalpha()
    if not is_eligible or word in vocabulary:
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
