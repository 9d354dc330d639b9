"""Finds English addresses and organizations by their endings and by the words before them."""

import re
from collections.abc import Iterator

from mner.clinical.word_patterns import any_of
from mner.deidentification.en.runs import (
    CITIES,
    FUNCTION_WORDS,
    GIVEN_NAMES,
    RUN,
    SERVICES,
    STOP_WORDS,
    Run,
    is_eponym,
    is_ordinary,
    is_unnamed,
)
from mner.deidentification.passage import Passage
from mner.deidentification.words import en, listed
from mner.patterns import lazy_pattern
from mner.spans import Span

_ORGANIZATION_ENDINGS = listed("en", "organization_endings")
_PLACE_ENDINGS = listed("en", "place_endings")
_TOWN_BEGINNINGS = listed("en", "town_beginnings")
_SAINTS = listed("en", "saints")
_PROPER = CITIES | GIVEN_NAMES

_PUBLIC_BODY = lazy_pattern(en("public_bodies"))
_CERTAIN_ENDING = lazy_pattern(rf" {en('certain_endings')}")
_TAIL = lazy_pattern(rf"(?: {en('lower_case_endings')}){{1,2}}")
_ORGANIZATION_CUE = lazy_pattern(rf"{en('before_organizations')} (?:the |our )?\Z")
_ADDRESS_CUE = lazy_pattern(rf"{en('before_addresses')} (?:the |our |downtown |rural )?\Z")
_SENTENCE_START = lazy_pattern(r"(?:\A|[.:?!\n]\W{0,2})\Z")

_STREET = lazy_pattern(
    r"\d(?<![\w./:-]\d)\d{0,4}[a-z]?,? "
    r"(?P<name>(?:(?:\d+(?:st|nd|rd|th)|[a-z]{1,2}\.|[a-z'-]+) ){1,3}?)"
    rf"(?P<ending>{en('streets')})(?: [ns][ew]\b)?"
    rf"(?:\.?,? (?:{en('house_units')}\.? ?#?|#) ?\d{{0,4}}[a-z]?\b)?"
)
_NUMBERED = lazy_pattern(
    r"(?:P\.?O\.? (?:Box|BOX)|Route|Highway|Hwy|Interstate) \d+(?!\.?\d| ?m[gl])"
)
_BEFORE = lazy_pattern(
    rf"(?:{en('house_units')}\.? ?#?\d{{1,4}}(?:[a-z]|/\d)?,? )?"
    rf"(?:(?<![\w./:-])(?!19\d\d|20\d\d)\d{{1,5}} )?(?:{en('town_beginnings')} )?\Z"
)
# The rest of a name such as "Keystone Limb and Brace".
_PARTNERS = lazy_pattern(
    r"(?:(?:, [A-Z][a-z]+)? (?:and|&|(?:for|of) the))?"
    r" (?P<next>[A-Z][a-z]+)(?: [A-Z][a-z]+){0,2}\b(?!:)"
)
_TOWN_ENDING = lazy_pattern(rf"[a-z]{{3}}{any_of(listed('en', 'town_endings'))}\Z")
_PREPOSITION = lazy_pattern(r"\b(?:for|with|of|from|to|by|at) (?:the )?\Z")
_CARED_AT = lazy_pattern(rf"{en('care_verbs')} at (?P<word>[a-z]{{4,}})\b(?! ?\d)")
_COMMA = lazy_pattern(r"\.?, ")
_STATE = lazy_pattern(
    rf",? (?P<state>{en('regions', 'state_codes')})(?P<zip>,? \d{{5}}(?:-\d{{4}})?(?!\d))?"
)
_POSTCODE = lazy_pattern(
    r"\b(?:[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d"
    r"|(?P<zip>(?!ID)[A-Z]{2} \d{5}(?:-\d{4})?))\b"
)
_LINE_WORD = r"[A-Z][A-Za-z'-]+\.?"
_STREET_LINES = lazy_pattern(rf"\b\d{{1,5}},? (?:(?:{_LINE_WORD}|\d{{1,5}}),? ){{1,8}}\Z")
_TOWN_LINES = lazy_pattern(rf"\b(?:{_LINE_WORD},? ){{1,3}}\Z")
_FIELD = lazy_pattern(
    rf"(?:(?P<address>{en('address_headings')})|{en('organization_headings')}) ?: ?"
    r"(?P<value>(?:(?! \w+ ?:|(?<=\w{4})\. )[^\n;|:]){3,80})"
)


def find_addresses(passage: Passage) -> Iterator[Span]:
    """Yields street addresses, postcodes, and the values of headings such as "Employer:"."""
    text, cased = passage.text, passage.cased
    for street in _STREET.finditer(text):
        if _is_street(passage, street):
            yield widen_place(passage, Span(*street.span(), "address"))
    for numbered in _NUMBERED.finditer(cased):
        yield widen_place(passage, Span(*numbered.span(), "address"))
    for cared in _CARED_AT.finditer(text):
        word = cased[slice(*cared.span("word"))]
        is_other = is_unnamed(cared["word"]) or passage.mention_at(*cared.span("word"))
        if word.istitle() and not is_other and not is_eponym(passage, cared.end()):
            yield widen_place(passage, Span(*cared.span("word"), "organization"))
    for postcode in _POSTCODE.finditer(cased):
        start, end = postcode.span()
        reach = max(start - 70, 0), start
        lines = _STREET_LINES.search(cased, *reach) or _TOWN_LINES.search(cased, *reach)
        has_town = lines is not None and "," in lines[0]
        is_clinical = passage.mention_at(start, end) or passage.is_measure(start, end)
        if has_town or not (postcode["zip"] or is_clinical):
            yield widen_place(passage, Span(lines.start() if lines else start, end, "address"))
    for field in _FIELD.finditer(text):
        start = field.start("value")
        written = cased[start : field.end()].partition("\t")[0].rstrip(". ")
        value = text[start : start + len(written)]
        is_proper = not written.islower() and not all(map(is_ordinary, value.split()[:4]))
        is_numbered = field["address"] and value[:1].isdecimal()
        if (is_proper or is_numbered) and not is_unnamed(value):
            yield Span(start, start + len(value), "address" if field["address"] else "organization")


def find_places_in(passage: Passage, run: Run) -> Iterator[Span]:
    """Yields the place or the organization that a run of capitalised words names."""
    if len(run.words) > 1 and passage.cased[run.start : run.end].isupper():
        yield from _find_in_capitals(passage, run)
    elif label := _label_run(passage, run):
        label = "organization" if _TAIL.match(passage.text, run.end) else label
        yield widen_place(passage, Span(run.start, run.end, label))


def is_public_body(phrase: str) -> bool:
    """Whether a phrase names a body such as the World Health Organization."""
    return _PUBLIC_BODY.match(phrase) is not None


def widen_place(passage: Passage, place: Span) -> Span:
    """Extends a place over its house number or flat, and over its town, state and ZIP code."""
    text, cased = passage.text, passage.cased
    start, end = place.start, place.end
    if place.label == "organization" and (tail := _TAIL.match(text, end)):
        end = tail.end()
    if place.label == "organization" and (partners := _PARTNERS.match(cased, end)):
        end = end if partners["next"].lower() in STOP_WORDS | FUNCTION_WORDS else partners.end()
    if place.label == "address" and (before := _BEFORE.search(text, max(start - 30, 0), start)):
        start = before.start()
    for _ in range(3):
        if state := _match_state(passage, end):
            end = state.end()
            break
        comma = _COMMA.match(text, end)
        town = RUN.match(cased, comma.end()) if comma else None
        if not town or text.startswith(":", town.end()):
            break
        name = text[slice(*town.span())]
        words = name.split()
        is_town = name in CITIES or not all(map(is_ordinary, words))
        if words[0].rstrip(".") in STOP_WORDS or not (is_town or _match_state(passage, town.end())):
            break
        end = town.end()
    return Span(start, end, place.label, place.score)


def _match_state(passage: Passage, start: int) -> re.Match[str] | None:
    """Matches a state after a comma or before a ZIP code. Its code must be in capitals."""
    state = _STATE.match(passage.text, start)
    if not state or not (state["zip"] or state[0].startswith(",")):
        return None
    written = passage.cased[slice(*state.span("state"))]
    return state if state["zip"] or written[: 2 if len(written) == 2 else 1].isupper() else None


def _is_street(passage: Passage, street: re.Match[str]) -> bool:
    """Tells "12 Oak Dr" from "2 weeks with Dr" and "3 mm ST"."""
    words = street["name"].split()
    if not FUNCTION_WORDS.isdisjoint(words):
        return False
    written = passage.cased[street.start("name") : street.end("ending")].split()
    if all(word.istitle() or word[0].isdecimal() for word in written):
        return True
    if street["ending"] in _PLACE_ENDINGS:
        return True
    is_clinical = passage.mention_at(*street.span()) or passage.is_measure(*street.span())
    return not is_clinical and not all(map(is_ordinary, words))


def _label_run(passage: Passage, run: Run) -> str | None:
    """Returns `organization` or `address` if the run names one."""
    start, end, forms = run.start, run.end, run.forms
    phrase = passage.text[start:end]
    is_ended = len(forms) > 1 and forms[-1] in _ORGANIZATION_ENDINGS
    if not is_ended and any(is_eponym(passage, word.end()) for word in run.words):
        return None
    if phrase in CITIES:
        is_person = phrase in GIVEN_NAMES and not passage.follows(_ADDRESS_CUE, start)
        return None if is_person or passage.mention_at(start, end) else "address"
    is_unusual = any(form in _PROPER or not is_ordinary(form) for form in forms)
    is_titled = forms[0] in STOP_WORDS and forms[0] not in _SAINTS
    if (len(forms) == 1 and not is_unusual) or is_titled or is_public_body(phrase):
        return None
    if _is_organization(passage, run, is_unusual=is_unusual):
        return "organization"
    if is_unnamed(phrase) or passage.mention_at(start, end):
        return None
    is_typical = forms[-1] in _PLACE_ENDINGS or (forms[0] in _TOWN_BEGINNINGS and is_unusual)
    if len(forms) > 1 and is_typical and forms[0] not in GIVEN_NAMES:
        return "address"
    state = _match_state(passage, end)
    if is_unusual and (_TOWN_ENDING.search(phrase) or (state and state["state"] not in STOP_WORDS)):
        return "address"
    is_person = forms[0] in GIVEN_NAMES or any(len(form) == 1 for form in forms)
    if is_person or passage.cased[start:end].isupper() or not (is_unusual or state):
        return None
    return "address" if passage.follows(_ADDRESS_CUE, start) else None


def _is_organization(passage: Passage, run: Run, *, is_unusual: bool) -> bool:
    """Whether a run names one, by its ending or the words before it."""
    start, end, forms = run.start, run.end, run.forms
    phrase = passage.text[start:end]
    is_cued = passage.follows(_ORGANIZATION_CUE, start)
    if _CERTAIN_ENDING.search(phrase) or phrase.startswith("university of"):
        return not is_unnamed(phrase) or (is_cued and forms[-1] == "hospital")
    if is_unnamed(phrase):
        return False
    if is_unusual and forms[0] not in GIVEN_NAMES and _TAIL.match(passage.text, end):
        return not passage.mention_at(start, end) or is_cued
    if not is_unusual and passage.mention_at(start, end):  # as in Lipid Clinic
        return False
    if is_cued:
        has_initial = len(forms[-1]) == 1 or len(forms[0]) == 1
        return not has_initial and (is_unusual or len(forms) > 1)
    if len(forms) > 1 and forms[-1] in _ORGANIZATION_ENDINGS:
        return is_unusual or not passage.follows(_SENTENCE_START, start, reach=3)
    if len(forms) == 1 or passage.mention_at(start, end):
        return False
    is_named_service = is_unusual and forms[-1] in SERVICES and forms[0] not in GIVEN_NAMES
    if is_named_service or forms[0] in _SAINTS:
        return True
    is_person = any(form in GIVEN_NAMES or len(form) == 1 for form in forms)
    return len(forms) > 2 and not is_person and passage.follows(_PREPOSITION, start)


def _find_in_capitals(passage: Passage, run: Run) -> Iterator[Span]:
    """Yields the organizations in a run of capitals, where only an ending shows one."""
    for index, word in enumerate(run.words[:-1]):
        if not (ending := _CERTAIN_ENDING.match(passage.text, word.end())):
            continue
        first = index + 1
        while first and index - first < 3 and run.forms[first - 1] not in FUNCTION_WORDS:
            first -= 1
        names = run.forms[first : index + 1]
        is_named = ending[0] != " college" or not all(map(is_ordinary, names))
        if names and is_named and not is_unnamed(" ".join(names)):
            yield Span(run.words[first].start(), ending.end(), "organization")
