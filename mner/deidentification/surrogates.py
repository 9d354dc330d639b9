"""Invents values of the same form as identifiers, the same in all of a patient's records."""

import re
import string
from collections.abc import Callable, Sequence

from mner.clinical.characters import HAN, normalize_characters
from mner.clinical.word_patterns import any_of
from mner.deidentification.key import Draws, Key
from mner.deidentification.words import en, listed, read_lists, zh
from mner.deidentification.zh.names import SURNAMES, split_name
from mner.patterns import lazy_pattern

# At least a month, so that a month alone changes, and so far short of a year that 3月5日 does.
_DAYS_BACK = range(31, 335)


def _read_parts(language: str) -> dict[str, list[str]]:
    return {name: entries.split() for name, entries in read_lists(language, "surrogates").items()}


_ZH, _EN = _read_parts("zh"), _read_parts("en")
_EN["surnames"] = [
    first + last for first in _EN["surname_beginnings"] for last in _EN["surname_endings"]
]
_GIVEN_NAMES = listed("en", "given_names")
_HAS_HAN = lazy_pattern(HAN)
# A word goes with its particles, as in "van der Meulen" and "O'Brien", and 王 with its xx.
_NAME_PART = lazy_pattern(
    rf"(?P<chinese>{HAN}(?:\s*{HAN})*)(?:[xX]{{1,2}}(?![A-Za-z]))?"
    rf"|(?:{en('particles')} ){{0,2}}(?:[ODod]['’])?(?P<latin>[^\W\d_]+)"
)
_POSTCODE = lazy_pattern(r"[a-z]{0,2}\d[a-z\d]{0,7}(?:[ -]\d[a-z\d]{0,3})?")
_NETWORK_ADDRESS = lazy_pattern(r"[\d.]+|[0-9a-f:]+")
_PHONE_PREFIX = lazy_pattern(r"\(?(?:\+(?:[17]|\d\d)[- )]*)?[01]?")
_ZH_PLACE_ENDING = lazy_pattern(rf"{zh('divisions', 'streets', 'estates')}\Z")
_ZH_ENDING = lazy_pattern(rf"{any_of(_ZH['organization_kinds'])}\Z")
_EN_ENDING = lazy_pattern(rf"(?: {any_of(_EN['organization_kinds'])}){{1,2}}\.?\Z")
_AGE_UNIT = lazy_pattern("[周虚]?[岁歲]|高龄")
_ALPHABETS = (
    string.digits,
    string.ascii_uppercase,
    string.ascii_lowercase,
    *(
        "".join(map(chr, range(first, first + size)))
        for first, size in ((0xFF10, 10), (0xFF21, 26), (0xFF41, 26))
    ),
)
_PARTS_OF_NUMBERS = frozenset("床号转")
_ALPHABET_OF = {character: alphabet for alphabet in _ALPHABETS for character in alphabet}


class Surrogates:
    """The invented values for one patient, or for one record if it names no patient."""

    def __init__(self, key: Key, *, patient_id: str, record_id: str) -> None:
        self._key = key
        self._owner = ("patient", patient_id) if patient_id else ("record", record_id)
        self.days = -self._draws("days").choose(_DAYS_BACK)

    def invent(self, label: str, written: str) -> str | None:
        """Returns what stands for an identifier other than a date, or `None` if nothing can."""
        if label == "name":
            invented = _NAME_PART.sub(self._invent_name, written)
            return None if any(map(str.isdecimal, invented)) else invented
        if label == "age":
            unit = _AGE_UNIT.search(written)
            return f"90+{unit[0] if unit else ''}"
        folded = " ".join(normalize_characters(written).split())
        draws = self._draws(label, "".join(filter(str.isalnum, folded)))
        if label in ("id", "phone") or (label == "address" and _POSTCODE.fullmatch(folded)):
            prefix = _PHONE_PREFIX.match(folded) if label == "phone" else None
            return _scramble(written, draws, kept=prefix.end() if prefix else 0)
        invented = _INVENTORS[label](folded, draws)
        return invented.upper() if written.isupper() and written.isascii() else invented

    def _draws(self, *subject: str) -> Draws:
        return Draws(self._key, *self._owner, *subject)

    def _invent_name(self, part: re.Match[str]) -> str:
        """Invents each part by itself, so that 王先生 still matches 王小明, and Jane "Jane Doe"."""
        if part["chinese"]:
            name = "".join(normalize_characters(part["chinese"]).split())
            return self._invent_chinese_name(name) + part.string[part.end("chinese") : part.end()]
        written = part["latin"]
        name = normalize_characters(written)
        names = _EN["given_names" if name in _GIVEN_NAMES else "surnames"]
        invented = self._other_than(name, string.ascii_lowercase if len(name) == 1 else names)
        if written.isupper():
            return invented.upper()
        return invented if written.islower() else invented.title()

    def _invent_chinese_name(self, name: str) -> str:
        if name[0] in "老小" and name[1:] in SURNAMES:
            return name[0] + self._invent_chinese_name(name[1:])
        surname, given = split_name(name)
        if len(name) == 2 and surname not in SURNAMES and len(surname) == 1:
            surname, given = "", name
        invented = self._other_than(surname, _ZH["surnames"]) if surname else ""
        draws = self._draws("given name", given)
        unused = [each for each in _ZH["given_name_characters"] if each not in given]
        return invented + "".join(draws.choose(unused) for _ in given[:2])

    def _other_than(self, original: str, choices: Sequence[str]) -> str:
        draws = self._draws("name", original)
        while (invented := draws.choose(choices)) == original:
            pass
        return invented


def _scramble(written: str, draws: Draws, kept: int) -> str | None:
    """Replaces the digits and Latin letters after the first `kept` characters with others.

    Returns `None` if there are none, or if other letters would be left.
    """
    rest = written[kept:]
    letters = set(filter(str.isalnum, rest)) - _PARTS_OF_NUMBERS
    if not letters or not letters <= _ALPHABET_OF.keys():
        return None
    invented = rest
    while invented == rest:
        invented = "".join(
            draws.choose(_ALPHABET_OF[each]) if each in _ALPHABET_OF else each for each in rest
        )
    return written[:kept] + invented


def _invent_email(original: str, draws: Draws) -> str:
    return f"{draws.choose(_EN['given_names'])}.{draws.choose(_EN['surnames'])}@example.org"


def _invent_url(original: str, draws: Draws) -> str:
    if _NETWORK_ADDRESS.fullmatch(original):
        return f"192.0.2.{draws.choose(range(1, 255))}"
    return f"https://example.org/{draws.choose(range(10**5, 10**6))}"


def _invent_address(original: str, draws: Draws) -> str:
    number = draws.choose(range(1, 300)) if any(map(str.isdecimal, original)) else None
    if _HAS_HAN.search(original):
        town, street = _invent_chinese_place(draws), _invent_chinese_place(draws)
        ending = _ZH_PLACE_ENDING.search(original)
        return f"{town}市{street}路{number}号" if number else town + (ending[0] if ending else "市")
    town, street = _invent_english_place(draws), _invent_english_place(draws)
    return f"{number} {street} Road, {town}" if number else town


def _invent_organization(original: str, draws: Draws) -> str:
    if _HAS_HAN.search(original):
        ending = _ZH_ENDING.search(original)
        return _invent_chinese_place(draws) + (ending[0] if ending else "")
    ending = _EN_ENDING.search(original)
    return _invent_english_place(draws) + (ending[0].title() if ending else "")


def _invent_chinese_place(draws: Draws) -> str:
    return draws.choose(_ZH["place_beginnings"]) + draws.choose(_ZH["place_endings"])


def _invent_english_place(draws: Draws) -> str:
    return (draws.choose(_EN["place_beginnings"]) + draws.choose(_EN["place_endings"])).title()


_INVENTORS: dict[str, Callable[[str, Draws], str]] = {
    "email": _invent_email,
    "url": _invent_url,
    "address": _invent_address,
    "organization": _invent_organization,
}
