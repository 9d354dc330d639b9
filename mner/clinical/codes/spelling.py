"""Removes the differences of spelling that never change what a name means."""

import functools
import unicodedata

from mner.patterns import lazy_pattern
from mner.text.folding import fold

HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Signs that carry meaning stay, as in HER2+, Rh(-) and <5%.
_WORD = lazy_pattern(
    rf"[{HAN}]+|\d+(?:\.\d+)?|[^\W\d_{HAN}]+|[+<>≤≥%±↑↓?]|-(?=\s*(?:\)|$))|(?<=\d)/(?=\d)"
)
_POSSESSIVE = lazy_pattern(r"'s\b")
_BETWEEN_HAN = lazy_pattern(rf"(?<=[{HAN}]) (?=[{HAN}])")

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_NUMERALS = {roman: str(number) for number, roman in enumerate(_ROMAN, start=1)} | {
    roman + letter: f"{number} {letter}"
    for number, roman in enumerate(_ROMAN[:4], start=1)
    for letter in "abc"
}
_BRITISH = lazy_pattern(r"(?<=[a-z])ae(?=[a-z])|oe(?=[a-z]{2})")
_PLURAL = lazy_pattern(r"(?<=[a-z]{3}[^isu\W])s$|(?<=^leg|^arm|^eye|^ear|^rib|^hip|^toe)s$")
# Neurological is neurologic, and a thrombocytopenic patient has thrombocytopenia.
_LONG_ADJECTIVE = lazy_pattern(r"(?<=ogic)al$")
_ADJECTIVE = lazy_pattern(r"(?:(?<=[a-z]{5}em)|(?<=pen)|(?<=pleg)|(?<=tax))ic$")
_PLURAL_OF_Y = lazy_pattern(r"(?<=[a-z]{4})ies$")


class _Folds(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        parts = unicodedata.normalize("NFD", fold(chr(code_point)))
        plain = "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))
        return self.setdefault(code_point, plain)


_FOLDS = _Folds()


def fold_text(text: str) -> str:
    """Returns the text without case, width, accents or traditional forms."""
    return text.lower() if text.isascii() else text.translate(_FOLDS)


def split_words(folded: str) -> list[str]:
    """Returns the runs of Chinese, the other words and the numbers, without punctuation."""
    return _WORD.findall(_POSSESSIVE.sub("", folded) if "'" in folded else folded)


def spelling(text: str) -> str:
    """Returns what two texts share if they match exactly."""
    words = split_words(fold_text(text))
    return words[0] if len(words) == 1 else _BETWEEN_HAN.sub("", " ".join(words))


@functools.lru_cache(1 << 16)
def stem(word: str) -> str:
    """Returns an English word as an American singular, and a Roman numeral in digits."""
    singular = _PLURAL.sub("", _PLURAL_OF_Y.sub("y", _BRITISH.sub("e", word)))
    return _NUMERALS.get(word) or _ADJECTIVE.sub("ia", _LONG_ADJECTIVE.sub("", singular))
