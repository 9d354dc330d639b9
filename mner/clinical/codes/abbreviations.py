"""Spells out a record's abbreviations, by its own definitions or else by its other words."""

import functools
import re
from collections import defaultdict

from mner.clinical.codes.lexicon import read_words
from mner.clinical.codes.spelling import HAN, fold_text
from mner.patterns import lazy_pattern

_SHORT = r"[A-Za-z][A-Za-z\d-]{1,9}"
_BRACKETED = lazy_pattern(rf"[(（]\s*(?:[^()（）,，;]{{1,80}}[,，]\s*)?({_SHORT})\s*(?:[)）]|[;,])")
_SPELT_AFTER = lazy_pattern(rf"\b({_SHORT}) ?[(（]([^()（）]{{2,80}})[)）]")
_FOLLOWING = lazy_pattern(r" ?[(（]([A-Z][A-Z\d/-]{0,9})\b")
_WORD = lazy_pattern(r"[A-Za-z\d]+")
_TOKEN = lazy_pattern(r"[A-Za-z\d]+(?:-[A-Za-z\d]+)*")
_CLAUSE_END = lazy_pattern(r".*(?:[;:()\n]|[.,] )", re.DOTALL)
_CHINESE = lazy_pattern(f"[{HAN}]")
_LONGEST_DEFINITION = 120


class Abbreviations:
    """The abbreviations of one record. Nothing is searched until one is asked for."""

    def __init__(self, source: str, mentions: dict[int, str]) -> None:
        """`mentions` has the text of the longest mention that ends at each offset."""
        self._source, self._mentions = source, mentions
        self._senses: dict[str, str | None] = {}

    def spell_out(self, text: str) -> str:
        """Replaces each abbreviation that the record defines, unless the text is the definition."""
        if text.lower() == text:
            return text

        def replace(token: re.Match[str]) -> str:
            long = self._definitions.get(token[0]) or self._definitions.get(
                token[0].removesuffix("s")
            )
            if long is None:
                # As in HHT-related.
                return _WORD.sub(replace, token[0]) if "-" in token[0] else token[0]
            return "" if long.lower() in text.lower() else long

        return _TOKEN.sub(replace, text) if self._definitions else text

    def guess_other_name(self, text: str) -> str | None:
        """Returns what may be the same thing: a long form's abbreviation, or the reverse.

        An abbreviation that is never defined may follow a mention in brackets, or be its initials.
        """
        if text.lower() in self._short_forms:
            return self._short_forms[text.lower()]
        return self._undefined.get(text)

    def choose_sense(self, text: str) -> str | None:
        """Returns the sense that the record points to, or `None` if it leaves a doubt."""
        key = fold_text(text).strip()
        if key not in self._senses:
            counts = {
                sense: 3 * (sense in self._folded) + len(set(cues.findall(self._folded)))
                for sense, cues in _read_senses()[key].items()
            }
            first, second, *_ = sorted(counts, key=lambda sense: -counts[sense])
            self._senses[key] = first if counts[first] > counts[second] else None
        return self._senses[key]

    @functools.cached_property
    def _folded(self) -> str:
        return fold_text(self._source)

    @functools.cached_property
    def _short_forms(self) -> dict[str, str]:
        return {long.lower(): short for short, long in self._definitions.items()}

    @functools.cached_property
    def _undefined(self) -> dict[str, str]:
        """The mention that each abbreviation may stand for, where only one may."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for end, mention in self._mentions.items():
            if mention.isascii() and len(words := _WORD.findall(mention)) > 1:
                found["".join(word[0] for word in words).upper()].add(mention.lower())
            if following := _FOLLOWING.match(self._source, end):
                found[following[1]].add(mention.lower())
        return {short: longs.pop() for short, longs in found.items() if len(longs) == 1}

    @functools.cached_property
    def _definitions(self) -> dict[str, str]:
        """The first definition of each abbreviation: "long form (LF)" or "LF (long form)"."""
        definitions: dict[str, str] = {}
        for found in _BRACKETED.finditer(self._source):
            before = self._source[max(0, found.start() - _LONGEST_DEFINITION) : found.start()]
            mention = self._mentions.get(found.start() - len(before) + len(before.rstrip()), "")
            short = found[1].removesuffix("s")
            if _is_abbreviation(short) and (long := _find_long_form(short, before, mention)):
                definitions.setdefault(short, long)
        for found in _SPELT_AFTER.finditer(self._source):
            short, long = found[1], found[2].strip()
            if _is_abbreviation(short) and _match_letters(short, long) == long:
                definitions.setdefault(short, long)
        return definitions


def list_senses(text: str) -> list[str]:
    """Returns the senses of an abbreviation that has several. Any other text has none."""
    return list(_read_senses().get(fold_text(text).strip(), ())) if len(text) < 5 else []


@functools.cache
def _read_senses() -> dict[str, dict[str, re.Pattern[str]]]:
    """Returns the pattern of each sense's cues. A Latin cue matches the start of a word."""
    return {
        short: {
            sense: re.compile(
                "|".join(
                    f"(?<![a-z]){cue}" if cue.isascii() else cue for cue in cues.split()
                ).replace("_", " ")
            )
            for sense, cues in senses.items()
        }
        for short, senses in read_words("abbreviations.toml").items()
    }


def _is_abbreviation(word: str) -> bool:
    """Whether a word has two capitals, and is no numeral such as the II of 高血压(II)."""
    return sum(map(str.isupper, word)) >= 2 and re.fullmatch("[IVX]+[ABCabc]?", word) is None


def _find_long_form(short: str, before: str, mention: str) -> str:
    """Returns what the abbreviation stands for: the words with its letters, or else the mention."""
    clause = _CLAUSE_END.sub("", before).strip()
    if _CHINESE.search(mention):
        return mention
    long = _match_letters(short, " ".join(clause.split()[-2 * len(short) - 1 :]))
    # The letters of "myotonic dystrophy (DM)" are in another order.
    initials = {word[0] for word in re.findall(r"\w+", mention.lower())}
    if not long and len(initials & set(short.lower())) >= 2:
        return mention
    return mention if long and mention.endswith(long) and len(long.split()) < len(short) else long


def _match_letters(short: str, words: str) -> str:
    """Returns the shortest ending of the words that has the abbreviation's letters in order.

    This is the method of Schwartz and Hearst (2003). The first letter must begin a word.
    """
    letters, lowered = [letter for letter in short.lower() if letter.isalnum()], words.lower()
    last_words = list(re.finditer(r"[^\W_]+", words))[-len(letters) :]
    if [word[0][0].lower() for word in last_words] == letters:
        return words[last_words[0].start() :]
    place = len(words) if len(lowered) == len(words) else 0
    for letter in reversed(letters[1:]):
        place = max(lowered.rfind(letter, 0, place), 0)
    starts = [word.start() for word in re.finditer(rf"\b{letters[0]}", lowered[:place])]
    long = words[starts[-1] :] if starts else ""
    return long if len(long) > len(short) + 2 and short not in long else ""
