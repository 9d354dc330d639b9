"""The ways in which two wordings may differ and still name one thing. The lists are data."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from importlib import resources

from mner.records import Kind
from mner.text.folding import fold

_LISTS = tomllib.loads(resources.files(__package__).joinpath("wording.toml").read_text("utf-8"))
_MOST_DROPPED = 3

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Signs that carry meaning stay, as in HER2+, Rh(-) and <5%.
_WORD = re.compile(
    rf"[{_HAN}]+|\d+(?:\.\d+)?|[^\W\d_{_HAN}]+|[+<>≤≥%±↑↓?]|-(?=\s*(?:\)|$))|(?<=\d)/(?=\d)"
)
_POSSESSIVE = re.compile(r"'s\b")
_BETWEEN_HAN = re.compile(rf"(?<=[{_HAN}]) (?=[{_HAN}])")


class _Folds(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        parts = unicodedata.normalize("NFD", fold(chr(code_point)))
        plain = "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))
        return self.setdefault(code_point, plain)


_FOLDS = _Folds()


def spelling(text: str) -> str:
    """Returns the words, without case, width, accents, traditional forms or punctuation."""
    words = _WORD.findall(_POSSESSIVE.sub("", text.translate(_FOLDS)))
    return _BETWEEN_HAN.sub("", " ".join(words))


def _any_of(phrases: list[str]) -> str:
    return "|".join(sorted(phrases, key=len, reverse=True))


_FULL_NAMES = [(re.compile(short), full) for short, full in _LISTS["in_full"].items()]
_SHORT_NAME = re.compile("|".join(_LISTS["in_full"]))
_USUAL = {other: usual for usual, others in _LISTS["same"].items() for other in others}
_UNUSUAL = re.compile(
    rf"\b(?:{_any_of([phrase for phrase in _USUAL if phrase.isascii()])})\b"
    rf"|{_any_of([phrase for phrase in _USUAL if not phrase.isascii()])}"
)
_FILLER = re.compile("|".join(_LISTS["filler"]))
_CHINESE_NUMBERS = dict(zip("一二三四五六七八九", "123456789", strict=True))
_CHINESE_NUMBER = re.compile("[一二三四五六七八九](?=[型期级度])")
_TRAILING_KIND = re.compile(r"^(.+?) ?((?:\d+ |[a-z] |[甲乙丙丁戊])[型期级度]|[急慢]性)$")
_BRITISH = re.compile(r"(?<=[a-z])ae(?=[a-z])|oe(?=[a-z]{2})")
_PLURAL = re.compile(r"(?<=[a-z]{3}[^isu\W])s\b")
_PLURAL_OF_Y = re.compile(r"(?<=[a-z]{4})ies\b")
# With one of these, order matters: a left to right shunt is not a right to left shunt.
_RELATIONS = frozenset(_LISTS["relations"])


def meaning(spelling: str) -> str:
    """Returns a key that the wordings of one thing share."""
    text = spelling
    if _SHORT_NAME.search(text):
        for short, full in _FULL_NAMES:
            text = short.sub(full, text)
    text = _PLURAL.sub("", _PLURAL_OF_Y.sub("y", _BRITISH.sub("e", text)))
    text = _UNUSUAL.sub(lambda match: _USUAL[match[0]], text)
    if not text.isascii():
        text = _CHINESE_NUMBER.sub(lambda match: f" {_CHINESE_NUMBERS[match[0]]} ", text)
        text = _TRAILING_KIND.sub(r"\2\1", text)
    words = _FILLER.sub("", text).split()
    marks = sum(len(word) == 1 or word[0].isdigit() for word in words)
    if text.isascii() and marks < 2 and _RELATIONS.isdisjoint(words):
        words.sort()
    return _BETWEEN_HAN.sub("", " ".join(words))


_BRACKETS = re.compile(r"[\[【](.*?)[\]】]")
_DISTINCTION = re.compile("|".join(_LISTS["distinctions"]))
_ABBREVIATED = re.compile(r"(.+?)[(（]([A-Z]{3,})[)）]")


def aliases(name: str) -> list[str]:
    """Returns the name without an aside, as in 烟酸缺乏[糙皮病] or acute kidney injury (AKI)."""
    if match := _ABBREVIATED.fullmatch(name):
        initials = "".join(word[0] for word in spelling(match[1]).split())
        return list(match.groups()) if initials == match[2].lower() else []
    asides = _BRACKETS.findall(name)
    if not asides or any(_DISTINCTION.search(spelling(aside)) for aside in asides):
        return []
    return [_BRACKETS.sub("", name)]


_ACUITY = re.compile(r"[急慢]性|\b(?:acute|chronic)\b")
_UNSPECIFIED = re.compile(r"未特指|\b(?:unspecified|nos)\b", re.IGNORECASE)


def excludes(name: str, mention: str) -> bool:
    """Whether an unspecified name rules out a mention: 未特指的肾衰竭 rules out 慢性肾衰竭."""
    return bool(
        _UNSPECIFIED.search(name) and _ACUITY.search(mention) and not _ACUITY.search(name.lower())
    )


_DETAILS = [re.compile(pattern) for pattern in _LISTS["details"]]


def broadenings(spelling: str) -> Iterator[tuple[int, str]]:
    """Yields the spelling, then what remains as details are dropped, each with how many were."""
    level = [spelling]
    for dropped in range(_MOST_DROPPED + 1):
        yield from ((dropped, text) for text in level)
        shorter = (detail.sub("", text, 1).strip() for text in level for detail in _DETAILS)
        level = [text for text in dict.fromkeys(shorter) if text[1:] and text not in level]


_WITH_SUFFIX = re.compile(rf"(.*[{_HAN}]{{3}})(?<!疾)[病症]")


def forms(spelling: str, kind: Kind) -> list[str]:
    """Returns a disease's name with and without its suffix, such as 高血压 and 高血压病.

    糖尿 is not 糖尿病, and the organ 甲状腺 is not 甲状腺病.
    """
    if kind != Kind.DISEASE or spelling.isascii() or len(spelling) < 3:
        return [spelling]
    if match := _WITH_SUFFIX.fullmatch(spelling):
        return [spelling, match[1]]
    return [spelling, f"{spelling}病", f"{spelling}症"]
