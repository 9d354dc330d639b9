"""Finds the pronouns that stand for a relative: "her own", 自己, or the next sentence's "she"."""

import re
from collections.abc import Iterator

from mner.clinical.context import Context
from mner.clinical.rules import FINDINGS
from mner.clinical.word_patterns import any_of, either, en, words_of, zh
from mner.patterns import lazy_pattern
from mner.spans import Span

REFLEXIVES = frozenset(words_of("reflexives"))
# The cues that such a pronoun is read as.
_ENGLISH_CUE, _CHINESE_CUE = "relative", "亲属"
# In characters, how far before a pronoun its relative may stand.
_REACH = 120

_ANY = any_of(words_of("relatives", "she_relatives", "he_relatives"))
# A relative who is the subject, with no word after it that could be the patient.
_SUBJECT = lazy_pattern(
    rf"(?<![a-z])(?<![由与和随被向])(?<!with h(?:is|er) ){_ANY}(?![a-z])"
    rf"(?:(?!\b{en('patients')}\b|{zh('patients')})[^.。;\n])*\Z"
)
_SAYS = lazy_pattern(rf"{either('saying_verbs')}(?: that|[他她])? ?\Z")
_OWNS = lazy_pattern(r"[也亦还]|患|有|的|是|曾|最近|近来")

_PRONOUN = lazy_pattern(rf"(?P<pronoun>s?he)(?: also)? (?P<verb>{en('health_verbs')})\b")
_CHINESE_PRONOUN = lazy_pattern(r"[。;](生前|[他她](?=[也还曾]?[患有]|生前))")
_GENDERED = lazy_pattern(
    rf"\b(?:(?P<owner>his|her) (?:[a-z-]+ )?)?"
    rf"(?:(?P<she>{en('she_relatives')})|(?P<he>{en('he_relatives')}))\b(?!'s| of)"
)
_OWNERS = {"his": "he", "her": "she"}
_DEATH = lazy_pattern(rf"\b{en('deaths')}\b")
_AFTERMATH = lazy_pattern(rf"[^.;\n]*?\b{en('aftermaths')}\b")
_HERSELF = lazy_pattern(
    r"[^.;,\n]{1,50} (?:(?:him|her)self(?=[.,;\n]| and |$)|for (?P<own>(?:his|her) own))"
)
_SEXES = {
    "he": lazy_pattern(rf"\b(?:{en('he_words')}|\d\d ?(?:yo ?)?m)\b"),
    "she": lazy_pattern(rf"\b(?:{en('she_words')}|\d\d ?(?:yo ?)?f)\b"),
}
_SENTENCE_START = lazy_pattern(r"(?:\A|[.\n:])[ *•-]*(?:the |pt's |patient's )?\Z")
_CONCERN = lazy_pattern(rf"\b{en('concerns')}\b")
_OF_PATIENT = lazy_pattern(rf"\b(?:{en('patients')}|{en('saying_verbs')})\b")
_CONTACT = lazy_pattern(rf"\b{en('contacts')}\b.*(?:[;,(]| -| but) ?\Z")
_ABSENCE = lazy_pattern(rf"[^.\n]{{0,120}}?\b{en('absences')}\b")
# "Her 3 yo has", where the age stands for a child.
_CHILD = lazy_pattern(
    r"(?:his|her|their) (?:\d\d?|[a-z]{3,8})[ -]?"
    r"(?:y/?o|y\.o\.|m/o|(?:year|yr|month|mo|week)s?[ -]old)(?: (?:boy|girl|child))?"
    rf"(?=(?: also| recently| just)? (?:{en('health_verbs')}|with)\b)"
)


def reread_reflexive(context: Context, cue: Span) -> Span:
    """Makes "her own" a relative's, unless it contrasts with a finding of that relative."""
    text = context.text
    if not (subject := _SUBJECT.search(text, max(cue.start - _REACH, 0), cue.start)):
        return cue
    between = context.kinds[context.first_from(subject.start()) : context.first_from(cue.start)]
    is_theirs = _SAYS.search(text, subject.start(), cue.start) or FINDINGS.isdisjoint(between)
    if not is_theirs:
        return cue
    if cue.label.isascii():
        return Span(cue.start, cue.end, _ENGLISH_CUE)
    # In 父母体健，本人有X and 家属诉自己服药, it is the patient.
    is_owner = text[cue.start - 1] != "," and _OWNS.match(text, cue.end)
    return Span(cue.start, cue.end, _CHINESE_CUE) if is_owner else cue


def find_pronouns(text: str) -> Iterator[Span]:
    """Yields, as a cue, each subject that stands for a relative: "she", or "her 3 yo"."""
    if "he " in text:
        for found in _PRONOUN.finditer(text):
            start, end = found.span("pronoun")
            if not text[start - 1 : start].isalpha() and _is_relative(text, found):
                yield Span(start, end, _ENGLISH_CUE)
                if (reflexive := _HERSELF.match(text, found.end())) and reflexive["own"]:
                    yield Span(*reflexive.span("own"), _ENGLISH_CUE)
    if any(mark in text for mark in ("yo ", "old ", "/o ", "y.o")):
        for found in _CHILD.finditer(text):
            if not text[found.start() - 1 : found.start()].isalpha():
                yield Span(*found.span(), _ENGLISH_CUE)
    if not text.isascii():
        for found in _CHINESE_PRONOUN.finditer(text):
            if _SUBJECT.search(text, max(found.start() - _REACH, 0), found.start()):
                yield Span(*found.span(1), _CHINESE_CUE)


def _is_relative(text: str, pronoun: re.Match[str]) -> bool:
    """Whether "she" is the last relative named: the patient is a man, or the words show it."""
    start = pronoun.start()
    floor = max(start - _REACH, 0)
    floor = max(floor, text.rfind("\n", floor, start))
    relatives = [*_GENDERED.finditer(text, floor, start)]
    if not relatives or not (relative := relatives[-1])[pronoun["pronoun"]]:
        return False
    if relative["owner"] and _OWNERS[relative["owner"]] != pronoun["pronoun"]:
        return True
    if _SAYS.search(text, relative.end(), start) and _HERSELF.match(text, pronoun.end()):
        return True
    if _goes_on_about(text, relative, pronoun):
        return True
    if relative[0] in ("husband", "wife") and text.endswith((". ", "; "), 0, start):
        # Unless the patient has been called the same, it is the spouse.
        return not _SEXES[pronoun["pronoun"]].search(text, max(start - 8 * _REACH, 0), start)
    is_dead = _DEATH.search(text, relative.end(), start) is not None
    is_dead = is_dead and text.endswith((". ", "; "), 0, start)
    is_past = not pronoun["verb"].endswith("s") or pronoun["verb"] == "was"
    return is_dead and is_past and not _AFTERMATH.match(text, pronoun.end())


def _goes_on_about(text: str, relative: re.Match[str], pronoun: re.Match[str]) -> bool:
    """Whether "he" is the relative who opens its sentence: "Son updated; he has a cold"."""
    start, between = relative.start(), text[relative.end() : pronoun.start()]
    if not _SENTENCE_START.search(text, max(start - 16, 0), start):
        return False
    if "." in between or _CONCERN.search(between):
        return False
    if _ABSENCE.match(text, relative.end()):
        return True
    if _OF_PATIENT.search(between):
        return False
    floor = max(start - 16 * _REACH, 0)
    sexes = {sex for sex, words in _SEXES.items() if words.search(text, floor, start)}
    return pronoun["pronoun"] not in sexes and bool(sexes or _CONTACT.search(between))
