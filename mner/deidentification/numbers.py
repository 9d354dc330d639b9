"""Finds the identifiers that have a fixed form or a heading: numbers, codes and contacts."""

import re
from collections.abc import Iterator

from ahocorasick_rs import AhoCorasick

from mner.clinical.characters import HAN
from mner.deidentification.passage import Passage
from mner.deidentification.quantities import UNIT, is_quantity
from mner.deidentification.words import either, en, listed, zh
from mner.patterns import lazy_pattern
from mner.spans import Span

_EMERGENCY_NUMBERS = listed("zh", "emergency_numbers") | listed("en", "emergency_numbers")
# The score of a number that is known by its form alone. One with a heading is surer.
_BY_FORM = 0.9

_LOCAL_PART = r"(?<![a-z0-9._%+'-])[a-z0-9][a-zà-ɏ0-9._%+'-]{0,63}"
_HOST = r"(?:[a-z0-9][a-z0-9-]{0,62}\.){1,8}"
_PATH = r"[!#-&*-;=?-z~]*[a-z0-9/=_#-]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
EMAIL = lazy_pattern(rf"{_LOCAL_PART} ?@ ?{_HOST}[a-z]{{2,24}}(?![a-z])")
_URL = lazy_pattern(
    rf"(?:(?:https?|ftp)://|www\.){_PATH}"
    rf"|(?<![a-z0-9.@-]){_HOST}{en('domains')}(?!\d)(?:/(?:{_PATH})?)?"
    rf"|(?<![\d.]){_OCTET}(?:\.{_OCTET}){{3}}(?!\.?\d)"
    r"|(?<![a-z0-9:])(?=[0-9a-f:]{0,30}[a-f])(?:[0-9a-f]{1,4}::?){3,7}[0-9a-f]{1,4}(?![a-z0-9:])"
)
# Quick to search for, and in every text that has a URL.
_URL_SIGN = lazy_pattern(
    rf"[.:](?:{en('domains')}|(?<=www\.)|//|\d+\.\d+\.\d|[0-9a-f]{{0,4}}:[0-9a-f]{{0,4}}:)"
)

_EXTENSION = r"(?:(?: ?(?:x|ext\.?|转) ?|-)\d{1,5})?"
_PHONES = (
    r"(?:\(?\+?86\)?[- ]?)?1[3-9]\d(?:\d{8}|[- .][\d*]{4}[- .]\d{4}|\*{4}\d{4})",
    r"1 [3-9](?: \d){9}",
    rf"(?:\(0\d{{2,3}}\) ?|0\d{{2,3}}[- ])\d{{3,4}}[- ]?\d{{4}}{_EXTENSION}",
    rf"(?:\+?1[-. ])?(?:\(\d{{3}}\)[- ]?|\d{{3}}[-.])\d{{3}}[-. ]\d{{4}}{_EXTENSION}",
    r"[2-9]\d\d \d{3} \d{4}|0\d{4} \d{3} ?\d{3}",
    r"\+\d{1,3}(?:[- .]?\(?\d{1,4}\)?){2,5}(?<=[\d ().-]{9})",
)
PHONE = lazy_pattern(rf"(?:{'|'.join(_PHONES)})(?!\d)")
# Citizen, social security and card numbers.
PERSONAL_NUMBER = lazy_pattern(
    r"(?:[1-9]\d{5}[ -]?(?:(?:19|20)\d\d ?[01]\d ?[0-3]\d|\*{8})[ -]?\d{3}[\dx]"
    r"|\d{3}(?P<mark>[- ])\d\d(?P=mark)\d{4}|\d{4}(?: \d{4}){3}(?: \d{1,3}x?)?|\d(?: \d){16} [\dx])"
    r"(?!\d)"
)
_LONG_NUMBER = lazy_pattern(r"[\d(+](?<!\d.)(?<!\d\..)(?=[\d ().*-]{8})")

_HEADING_LISTS = ("id_headings", "bed_headings", "phone_headings", "postcode_headings")
_HEADINGS = AhoCorasick(
    sorted(listed("zh", *_HEADING_LISTS) | listed("en", *_HEADING_LISTS, "numbered_things"))
)
_CODE = r"[a-z0-9*]{1,32}(?:[-/_.][a-z0-9*]{1,32}){0,6}"
# Groups of digits after a space belong to the number, unless they begin a date or an age.
_GROUPS = r"(?: \d{2,8}x?(?![\d岁年月床:a-z]|[-/.]\d| ?[y岁])){0,6}"
_NUMBER_WORD = rf"(?:{en('number_words')}|#)"
_GAP = r"[.:#=(\]】>\" ]{0,4}(?:(?:is|was|of|为|是)[:# ]{0,3})?"
_ID = lazy_pattern(
    rf"(?:(?P<certain>{either('id_headings')})|{en('numbered_things')}(?![\d-]))"
    rf"(?P<word>(?:\.? ?{_NUMBER_WORD}){{1,2}})?{_GAP}"
    rf"(?=(?P<value>\d(?: \d(?!\d)){{4,20}}|(?:[a-z]{{1,3}} (?=\d[\d-]{{3}}))?{_CODE}{_GROUPS}))"
)
_BED = lazy_pattern(
    rf"{either('bed_headings')}(?: ?{_NUMBER_WORD})?[.:#=>\]】 ]{{0,3}}"
    rf"(?P<value>(?:(?<=[:= >]){HAN}{{1,3}}|\+)?[a-z]{{0,4}}-?"
    r"\d{1,4}[a-z]?(?:-\d{1,3}|-[a-z])?)"
    r"(?![a-z]|[./:]?\d)"
)
_BED_WORD = lazy_pattern("床(?![旁边上头位号])")
_BEFORE_BED_WORD = lazy_pattern(r"(?<![\d.a-z-])(?:[a-z]{1,4}-?|\+)?\d{1,3}(?:-\d{1,2})? ?号?\Z")
_CALLED = lazy_pattern(
    rf"{either('phone_headings')}(?: ?{_NUMBER_WORD})?{_GAP}"
    r"(?P<value>\+?\(?\d(?:[-.()]{0,2}\d|\)? (?=\d{3}(?!\d?[-/.]\d\d?[-/.]))\d){2,17})(?!\d)"
)
_POSTCODE = lazy_pattern(rf"{either('postcode_headings')}{_GAP}(?P<value>\d{{5,6}}(?:-\d{{4}})?)")
_PLATE = lazy_pattern(
    rf"{zh('plate_regions')}[a-z][· ]?(?=[a-z]{{0,2}}\d)[a-z0-9]{{5,6}}(?![a-z0-9])"
)

_SPELLED_OUT = lazy_pattern("[〇零幺一二三四五六七八九]{7,}")
# National Insurance numbers and number plates.
_BRITISH = lazy_pattern(r"[A-Z](?<!\w.)[A-Z](?:(?: ?\d\d){3} ?[A-D]|\d\d [A-Z]{3}(?= ?[,.;)]))\b")
_AFTER_HASH = lazy_pattern(r"(?<=#)\d{5,}")
_USER_NAME = lazy_pattern(r"(?<![a-z0-9_])[a-z]{3,20}_[a-z]{0,20}\d{2,10}(?![a-z0-9_])")

_LONGEST_PREFIX = 24
_FOUR_DIGITS = lazy_pattern("[0-9]{4}")
# No test has a name or a result with so many digits.
_LONG_CODE = lazy_pattern(r"\d{8}|[a-z]-?\d{6}|\d\d-\d{5}|[a-z]\d{2,4}-\d{4}")
_TOKEN = lazy_pattern(r"[a-z0-9]+(?:[-/_][a-z0-9]+)*")
_LOCAL_PHONE = lazy_pattern(r"[2-9]\d\d-\d{4}(?<!00)")
_DATE_AND_HOUR = lazy_pattern(r"(?:19|20)\d\d-[01]\d-[0-3]\dt[0-2]\d")
_RANGE_OR_ROUND = lazy_pattern(r"\d{1,6}[-/]\d{1,6}|\d+000")
_DATE_OR_DECIMAL = lazy_pattern(
    r"(?:(?:19|20)\d\d|\d\d?)([-/.])\d\d?\1(?:\d\d?|(?:19|20)\d\d)(?: \d+)?"
    r"|\d{1,3}[./]\d{1,3}(?:-[\d.]+)?|\d+-?y.*"
)
# Variants, trials, morphology codes, TNM stages, obstetric histories and doses.
_CLINICAL_CODE = lazy_pattern(
    rf"{en('public_codes')}[\d_-]|m\d{{4,5}}/\d|[ypcr]{{0,2}}t[0-4x][a-d]?n|[a-z]\d\d\.\d|[a-z]\d{{2,4}}[a-z]\Z|g\d+p\d|.*\dm[gl](?!\d)"
)


def find_contacts(passage: Passage) -> Iterator[Span]:
    """Yields the email, web and network addresses."""
    text = passage.text
    if "@" in text:
        yield from (Span(*found.span(), "email") for found in EMAIL.finditer(text))
    if _URL_SIGN.search(text):
        yield from (Span(*found.span(), "url") for found in _URL.finditer(text))


def find_certain_numbers(passage: Passage) -> Iterator[Span]:
    """Yields the numbers that have a heading, or the form of a phone or personal number."""
    text = passage.text
    starts = _find_heading_starts(text)
    for found in filter(None, (_ID.match(text, start) for start in starts)):
        if _is_id(found):
            yield Span(*found.span("value"), "id")
    for pattern, label in ((_BED, "id"), (_CALLED, "phone"), (_POSTCODE, "address")):
        for found in filter(None, (pattern.match(text, start) for start in starts)):
            is_other = UNIT.match(text, found.end()) or _DATE_OR_DECIMAL.fullmatch(found["value"])
            if not is_other and not (label == "phone" and found["value"] in _EMERGENCY_NUMBERS):
                yield Span(*found.span("value"), label)
    for word in _BED_WORD.finditer(text):
        if bed := _BEFORE_BED_WORD.search(text, max(word.start() - 12, 0), word.start()):
            yield Span(bed.start(), word.end(), "id")
    for start in (found.start() for found in _LONG_NUMBER.finditer(text)):
        if number := PERSONAL_NUMBER.match(text, start):
            yield Span(*number.span(), "id", _BY_FORM)
        elif number := PHONE.match(text, start):
            yield Span(*number.span(), "phone", _BY_FORM)
    if passage.is_chinese:
        yield from (Span(*found.span(), "id") for found in _PLATE.finditer(text))
        yield from (Span(*found.span(), "phone") for found in _SPELLED_OUT.finditer(text))
    else:
        yield from (Span(*found.span(), "id") for found in _BRITISH.finditer(passage.cased))
    if "#" in text:
        yield from (Span(*found.span(), "id") for found in _AFTER_HASH.finditer(text))
    if "_" in text:
        yield from (Span(*found.span(), "id") for found in _USER_NAME.finditer(text))


def _find_heading_starts(text: str) -> list[int]:
    """Returns where a number's heading may begin. That is faster than each pattern's own search."""
    return sorted(
        {start for _, start, _ in _HEADINGS.find_matches_as_indexes(text, overlapping=True)}
    )


def find_codes(passage: Passage) -> Iterator[Span]:
    """Yields the long numbers and codes that have no heading, and are no measure."""
    for token in _find_tokens_with_digits(passage.text):
        code, (start, end) = token[0], token.span()
        if len(code) < 6 or sum(map(str.isdecimal, code)) < 5:
            continue
        is_phone = _LOCAL_PHONE.fullmatch(code)
        is_amount = _RANGE_OR_ROUND.fullmatch(code) and not is_phone
        if is_amount or _DATE_AND_HOUR.fullmatch(code) or not may_identify(passage, start, end):
            continue
        is_clinical = passage.is_measure(start, end) or passage.mention_at(start, end)
        if not is_clinical or _LONG_CODE.search(code):
            yield Span(start, end, "phone" if is_phone else "id", _BY_FORM)


def _find_tokens_with_digits(text: str) -> Iterator[re.Match[str]]:
    """Yields the words and codes that hold four digits in a row."""
    reached = 0
    while digits := _FOUR_DIGITS.search(text, reached):
        tokens = _TOKEN.finditer(text, max(digits.start() - _LONGEST_PREFIX, reached))
        token = next(token for token in tokens if token.end() >= digits.end())
        yield token
        reached = token.end()


def may_identify(passage: Passage, start: int, end: int) -> bool:
    """Whether a number or a code with no heading could be an identifier."""
    code = passage.text[start:end]
    if code in _EMERGENCY_NUMBERS or _CLINICAL_CODE.match(code):
        return False
    return any(map(str.isdecimal, code)) and not is_quantity(passage, start, end)


def _is_id(found: re.Match[str]) -> bool:
    """Whether the value after a heading is a number. A vague heading needs a longer one."""
    value, text = found["value"], found.string
    digits = sum(map(str.isdecimal, value))
    if not found[0].isascii() and found["certain"]:
        return digits > 0 or found["certain"].startswith("微信")
    unit = UNIT.match(text, found.start("value") + len(value.rstrip("abcdefghijklmnopqrstuvwxyz/")))
    has_unit = unit and unit.end() >= found.end("value") and digits < 6
    if (
        has_unit
        or _DATE_OR_DECIMAL.fullmatch(value)
        or (not found["certain"] and _CLINICAL_CODE.match(value))
    ):
        return False
    if found["certain"] or found["word"]:
        return digits >= 2 and len(value) >= 3
    return (digits >= 5 or (digits >= 3 and len(value) >= 6)) and not _RANGE_OR_ROUND.fullmatch(
        value
    )
