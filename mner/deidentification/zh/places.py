"""Finds Chinese addresses and organizations by their endings and by the words before them."""

import re
from collections.abc import Iterator

from mner.clinical.characters import HAN
from mner.deidentification.passage import Passage
from mner.deidentification.words import zh
from mner.deidentification.zh.names import is_ordinary
from mner.patterns import lazy_pattern
from mner.spans import Span

_LONGEST_UNNAMED, _LONGEST_NAME, _LONGEST_ADDRESS = 15, 20, 60

_REGION = rf"{zh('regions')}(?:省|市|自治区|特别行政区|地区)?"
_NUMBER = r"(?:[a-z]?\d{1,5}[a-z]?|[a-z]|[一二三四五六七八九十]{1,3})"
_HOUSE = rf"(?: ?[第附]?{_NUMBER} ?{zh('house_units')})"
_DOOR = r"(?:\d{1,4}(?:-\d{1,4}){0,3}(?![\d年月日天岁余个.]))"
_ENDING = zh("divisions", "streets", "estates")
_PART = lazy_pattern(rf"(?P<stem>{HAN}{{1,7}}?){_ENDING}+|{_HOUSE}+{_DOOR}?")
_BREAK = lazy_pattern(
    rf"(?P<inside>{zh('inside_places')})|{zh('before_places')}|(?P<weak>{zh('also_in_places')})"
)
_NO_NAME = zh("unnamed", "unnamed_alone", "organization_kinds", "organization_endings")
_UNNAMED = lazy_pattern(rf"(?:{_REGION}|{_NO_NAME}|[人籍x×*])*")
_ONLY_KINDS = lazy_pattern(
    rf"(?:.*{zh('unnamed')}|{zh('unnamed_alone')})?{zh('organization_kinds')}*"
)
_REGION_AND_KIND = lazy_pattern(rf"{_REGION}.*{zh('organization_endings')}")

_FIELD = rf"(?P<value>(?:(?!{zh('next_headings')}{HAN}{{0,3}}:)[^ \n,;。:|<]){{2,60}})"
_ADDRESS_FIELD = lazy_pattern(
    rf"(?:{zh('address_headings')}|addr(?:ess)?)[\])】]?(?: ?: ?|[ =>]){_FIELD}"
)
_ORGANIZATION_FIELD = lazy_pattern(rf"{zh('organization_headings')}(?:及地址)? ?: ?{_FIELD}")
_BEFORE_ADDRESS = lazy_pattern(rf"{zh('before_addresses', 'address_headings')}(?![院所])[为是]?")
# Endings that clinical words do not have.
_CERTAIN_ENDING = lazy_pattern(
    rf"[市县村旗](?!场)|镇(?![痛静咳吐定])|乡(?![镇下村])|街道|{zh('estates')}"
    rf"|{zh('streets')}(?= ?\d{{1,5}} ?[号弄]|{zh('after_streets')})"
)
_REGION_BEFORE = lazy_pattern(rf"{_REGION}\Z")
_PREPOSITION = lazy_pattern(r"[在于至到去赴往回系为入从]\Z")
_DESTINATION = lazy_pattern(zh("after_destinations"))
_CENTER = lazy_pattern("中心(?![静动性型部区点位])")
_EMPLOYER = lazy_pattern(zh("after_employers"))
_BARE_PLACE = lazy_pattern(rf"{HAN}{{2,6}}(?!{HAN})")
_NATIVE_OF = lazy_pattern(rf"(?<!{HAN}){HAN}{{2,6}}(?<![户国学祖原书])(?=籍(?!贯)|人氏)")
# These describe a home, and do not name a place.
_HOME = lazy_pattern("[楼层内年月的]|海拔")
_CITY = lazy_pattern(zh("cities"))
_ORGANIZATION_ENDING = lazy_pattern(
    rf"{zh('organization_endings')}+|[一二三四五六七八九十][中小](?={zh('after_schools')})"
)
_KNOWN_HOSPITAL = lazy_pattern(
    rf"(?<=[于在至到往去由送转 :,(]){zh('known_hospitals')}(?!{HAN}?[生师嘱保院])"
)
_NAMED_DIVISION = lazy_pattern(
    rf"(?<={HAN}{{2}})(?<!当地|本地|附近|所在)(?:[省市县镇乡村]|(?<!社)区|社区)"
)
# Its readers know which is meant, though it has no name of its own.
_BY_DIVISION = lazy_pattern(rf"[省市州县区](?:(?!医院){HAN}{{3,}}|[一二三四五六七八九]院)")
_STEM = lazy_pattern(
    rf"(?:(?<![a-z])[a-z]{{2,5}})?(?:{HAN}|\d{{3}}(?<!\d{{4}})|\({HAN}{{2,4}}\)){{1,{_LONGEST_NAME}}}\Z"
)


def find_places(passage: Passage) -> Iterator[Span]:
    """Yields the addresses below a province, and the organizations that are named."""
    for pattern, label in ((_ADDRESS_FIELD, "address"), (_ORGANIZATION_FIELD, "organization")):
        for field in pattern.finditer(passage.text):
            if not is_unnamed(field["value"]) and not field["value"].isascii():
                yield Span(*field.span("value"), label)
    for pattern, label in ((_DESTINATION, "address"), (_EMPLOYER, "organization")):
        yield from (Span(*place, label) for place in _find_between_cues(passage, pattern))
    for start, end in _find_between_cues(passage, _CENTER):
        yield Span(start, end + len("中心"), "organization")
    for place in _NATIVE_OF.finditer(passage.text):
        if not is_ordinary(place[0][:2]) and not is_unnamed(place[0]):
            yield Span(*place.span(), "address")
    yield from _find_addresses(passage)
    yield from _find_cities(passage)
    yield from _find_organizations(passage)


def list_place_names(address: str) -> list[str]:
    """Returns the parts of an address by which its places may be called, as 曼峨 for 曼峨村."""
    parts = [part for part in _PART.finditer(address) if len(part["stem"] or "") > 1]
    stems = [part["stem"] for part in parts if not is_ordinary(part["stem"])]
    return [name for name in (*(part[0] for part in parts), *stems) if not is_unnamed(name)]


def is_unnamed(place: str) -> bool:
    """Whether a place is only a province, a country or words such as 当地医院."""
    if len(place) > _LONGEST_UNNAMED or _REGION_AND_KIND.fullmatch(place):
        return False
    return _UNNAMED.fullmatch(place) is not None


def _find_addresses(passage: Passage) -> Iterator[Span]:
    """Yields the addresses after a word such as 家住, and those that have an ending such as 县."""
    text = passage.text
    for cue in _BEFORE_ADDRESS.finditer(text):
        yield from _address_from(passage, cue.end())
        bare = _BARE_PLACE.match(text, cue.end()) if len(cue[0]) > 1 else None
        if not bare or passage.mention_at(*bare.span()):
            continue
        if not (_HOME.search(bare[0]) or is_ordinary(bare[0][:2]) or is_unnamed(bare[0])):
            yield Span(*bare.span(), "address")
    for ending in _CERTAIN_ENDING.finditer(text):
        start = _start_of_name(passage, ending.start())
        stem, last_word = text[start : ending.start()], text[ending.start() - 1 : ending.end()]
        if 2 <= len(stem) <= 8 and not (_ONLY_KINDS.fullmatch(stem) or is_unnamed(last_word)):
            yield from _address_from(passage, start)


def _find_cities(passage: Passage) -> Iterator[Span]:
    text = passage.text
    for city in _CITY.finditer(text):
        # It must not begin inside a word, as 成都 does in 完成都.
        is_inside = city.start() > 0 and is_ordinary(text[city.start() - 1 : city.start() + 1])
        province = _REGION_BEFORE.search(text, max(city.start() - 10, 0), city.start())
        is_free = province or not is_inside or passage.follows(_PREPOSITION, city.start())
        if is_free and not passage.mention_at(*city.span()):
            yield Span((province or city).start(), city.end(), "address")
            yield from _address_from(passage, city.start())


def _find_between_cues(passage: Passage, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yields the unusual words between two cues, as in 到瑞丽出差."""
    for after in pattern.finditer(passage.text):
        end = after.start()
        start = _start_of_name(passage, end)
        name = passage.text[start:end]
        is_usual = is_ordinary(name[:2]) and is_ordinary(name[-2:])
        is_named = not (is_usual or is_unnamed(name) or _ONLY_KINDS.fullmatch(name))
        if is_named and 2 <= len(name) <= 10 and passage.follows(_PREPOSITION, start):
            yield start, end


def _address_from(passage: Passage, start: int) -> Iterator[Span]:
    """Yields the address that begins at `start`, if one does."""
    text, end = passage.text, start
    while end - start < _LONGEST_ADDRESS and (part := _PART.match(text, end)):
        stem = part["stem"] or ""
        breaks = _BREAK.finditer(text, end, part.end()) if stem else ()
        has_break = any(_is_break(text, found) for found in breaks)
        if has_break or (not stem and end == start) or passage.mention_at(*part.span()):
            break
        end = part.end()
    if end - start > 2 and not is_unnamed(text[start:end]):
        yield Span(start, end, "address")


def _find_organizations(passage: Passage) -> Iterator[Span]:
    text = passage.text
    for ending in _ORGANIZATION_ENDING.finditer(text):
        start = _start_of_name(passage, ending.start())
        stem = text[start : ending.start()]
        guess = passage.guess_at(*ending.span())
        if _BY_DIVISION.fullmatch(text, start, ending.end()):
            yield Span(start, ending.end(), "organization")
            continue
        if guess and guess.start < ending.start() and guess.start - start > 6:
            start = guess.start
        elif len(stem) < 2 or (_ONLY_KINDS.fullmatch(stem) and not _NAMED_DIVISION.search(stem)):
            continue
        if not is_unnamed(text[start : ending.end()]):
            yield Span(start, ending.end(), "organization")
    for hospital in _KNOWN_HOSPITAL.finditer(text):
        yield Span(*hospital.span(), "organization")


def _is_break(text: str, word: re.Match[str]) -> bool:
    """Whether a word comes before a name. 天 does in 3天 and 当天, but not in 恒天公司."""
    if word["inside"] or not word["weak"]:
        return not word["inside"]
    pair = text[max(word.start() - 1, 0) : word.end()]
    return pair[0].isdecimal() or (len(pair) > 1 and is_ordinary(pair))


def _start_of_name(passage: Passage, end: int) -> int:
    """Returns where the name begins that has its ending, such as 医院, at `end`."""
    text = passage.text
    if not (stem := _STEM.search(text, max(end - _LONGEST_NAME, 0), end)):
        return end
    start = stem.start()
    for found in _BREAK.finditer(text, start, end + 1):
        if found.end() <= end and _is_break(text, found):
            start = found.end()
    # A mention just before the ending is a specialty, as in 肿瘤医院.
    while (mention := passage.mention_at(start, end)) and mention.end < end:
        start = mention.end
    return start
