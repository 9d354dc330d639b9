"""Finds the runs of capitalised words in a text, and tells ordinary words from proper names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mner.deidentification.passage import CAPITALS, Passage
from mner.deidentification.words import en, listed, ordinary_words, zh
from mner.patterns import lazy_pattern

GIVEN_NAMES = listed("en", "given_names")
CITIES = listed("en", "cities")
FUNCTION_WORDS = listed("en", "function_words")
SERVICES = listed("en", "services")
# These end a name or an address.
STOP_WORDS = listed(
    "en", "titles", "credentials", "id_headings", "phone_headings", "postcode_headings", "fields"
)
_PUBLIC = listed("en", "public_names", "regions")
_ORDINARY = ordinary_words("en") | _PUBLIC | SERVICES
_NEVER_ALONE = _ORDINARY - GIVEN_NAMES - CITIES

# Any letter but Roman numerals and Chinese characters.
LETTER = r"[^\W\d_\u2160-\u217f\u2e80-\U0003ffff]"
WORD = lazy_pattern(rf"{LETTER}+(?:['-]{LETTER}+)*")
_SHORTENED = rf"(?:St|Mt|Ft|Med|Gen|Univ|Hosp|[{CAPITALS}])\."
_WHOLE = rf"(?:[dl]'|[ae]l-)?[{CAPITALS}]{LETTER}*(?:['-]{LETTER}+)*(?:(?<=s)')?"
_CAPITALISED = rf"(?:{_SHORTENED}|{_WHOLE})"
_JOINER = rf"(?: (?:(?:of(?: the)?|&|upon|{en('particles')}) ){{0,2}}|(?<=\.)| and (?=\w+'s))"
RUN = lazy_pattern(
    rf"(?<![A-Za-z\d])(?<!\w-){_CAPITALISED}(?:{_JOINER}{_CAPITALISED}){{0,9}}(?![A-Za-z\d])"
)
_EPONYM_ENDING = lazy_pattern(
    rf"(?:'s?)?[ -]{en('after_eponyms')}| ?[a-dⅰ-ⅹ\d]{{0,3}} ?{zh('after_eponyms')}"
)
_CLINICAL_ENDING = lazy_pattern(rf"{en('clinical_endings').removeprefix('(?<![a-z])')}")


@dataclass(frozen=True, slots=True)
class Run:
    """Capitalised words that stand together. `forms` has them in lower case."""

    start: int
    end: int
    words: list[re.Match[str]]
    forms: list[str]


def find_runs(passage: Passage) -> Iterator[Run]:
    """Yields each run, without the ordinary words that have a capital to begin a sentence."""
    for run in RUN.finditer(passage.cased):
        if run[0].lower() in _NEVER_ALONE:
            continue
        words = list(WORD.finditer(passage.text, *run.span()))
        while words and words[0][0] in FUNCTION_WORDS and not is_initial(words[0]):
            del words[0]
        if words:
            yield Run(words[0].start(), run.end(), words, [word[0] for word in words])


def is_initial(word: re.Match[str]) -> bool:
    """Whether a word is one letter and a full stop."""
    return len(word[0]) == 1 and word.string.startswith(".", word.end())


def is_ordinary(word: str) -> bool:
    """Whether a word is known, as anything but the name of a person or a small place."""
    word = word.removesuffix("'s")
    if word in _ORDINARY:
        return True
    if "-" in word:
        return all(map(is_ordinary, word.split("-")))
    return word.removesuffix("s") in _ORDINARY or _CLINICAL_ENDING.search(word, 3) is not None


def is_unnamed(phrase: str) -> bool:
    """Whether a phrase is only a state, a country, a public body or the name of a service."""
    words = WORD.findall(phrase)
    return phrase in _PUBLIC or (bool(words) and all(word in SERVICES for word in words))


def is_eponym(passage: Passage, end: int) -> bool:
    """Whether a word such as "disease" or 综合征 follows the name that ends at `end`."""
    return _EPONYM_ENDING.match(passage.text, end) is not None
