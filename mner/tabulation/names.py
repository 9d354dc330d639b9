"""Compares the names and codes in a file of variables with those in the results."""

import fnmatch
import re
from collections.abc import Iterable

from mner.text.folding import fold

_WORD_BREAK = re.compile(r"(?<=[a-z])[\s-]+(?=[a-z])")
_OTHER_SPACE = re.compile(r"(?<![a-z]) | (?![a-z])")
_PREFIX = re.compile(r"[^*%,;、]+")
_CODE_RANGE = re.compile(r"([A-Z]\d+)[-~]([A-Z]\d+)")


def fold_name(name: str) -> str:
    """Returns one spelling, whatever the letter case, width, script and spacing."""
    return _OTHER_SPACE.sub("", _WORD_BREAK.sub(" ", " ".join(fold(name).split())))


def fold_code(code: str) -> str:
    """Returns a code in capitals, without dots or spaces: `E119` for `e11.9`."""
    return "".join(fold(code).upper().replace(".", "").split())


class Names:
    """Whole names, in which `*` stands for any text. Their methods take a folded name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = [fold_name(name) for name in names]
        # Only the star is special: names hold brackets and question marks.
        patterns = (re.sub(r"[\[?]", r"[\g<0>]", name) for name in self._names)
        self._whole = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")
        plain = (_as_words(name) for name in self._names if "*" not in name)
        self._within = re.compile("|".join(plain) or "(?!)")

    def __bool__(self) -> bool:
        return bool(self._names)

    def include(self, name: str) -> bool:
        """Whether the name is one of these."""
        return self._whole.match(name) is not None

    def occur_in(self, name: str) -> bool:
        """Whether one of these is a part of the name, as 糖尿病 is of 2型糖尿病."""
        return self._within.search(name) is not None


def _as_words(name: str) -> str:
    """Returns a pattern that does not find a Latin name inside another word."""
    before = "(?<![a-z])" if name[:1].isascii() else ""
    after = "(?![a-z])" if name[-1:].isascii() else ""
    return before + re.escape(name) + after


class Codes:
    """Prefixes of codes, such as `E11`, and ranges of prefixes, such as `I20-I25`."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._ranges: list[tuple[str, str]] = []
        for prefix in map(fold_code, prefixes):
            ends = _CODE_RANGE.fullmatch(prefix)
            self._ranges.append((ends[1], ends[2]) if ends else (prefix, prefix))

    def __bool__(self) -> bool:
        return bool(self._ranges)

    def are_well_formed(self) -> bool:
        """Whether each is one prefix, without a star, or a range that rises."""
        return all(
            _PREFIX.fullmatch(low) and low[: len(high)] <= high for low, high in self._ranges
        )

    def include(self, code: str) -> bool:
        """Whether a folded code starts with one of these prefixes."""
        return any(low <= code and code[: len(high)] <= high for low, high in self._ranges)
