"""Shares among a list of drugs the parts of an order that are written once, or in pairs."""

import re
from collections.abc import Iterator
from itertools import takewhile

from mner.clinical.attributes.links import LONGEST_LIST, Links
from mner.clinical.attributes.parts import PART_KINDS, find_parts
from mner.clinical.attributes.patterns import FULL_STOP
from mner.clinical.word_patterns import zh
from mner.doc import Link
from mner.patterns import lazy_pattern

_MOST_HERBS = 40
_DIRECTIONS = ("frequency", "route", "duration")

_RESPECTIVELY = lazy_pattern(rf",?[^,。;\n]{{0,4}}分别|(?:(?!{FULL_STOP}).){{0,90}}respectively")
_EACH = lazy_pattern(r"各|[^,.;\n]{1,16} each\b(?! [a-z])")
_ALL_OF_THEM = lazy_pattern(r"均|都|, (?:both|each|all) ")
_BETWEEN_DRUGS = lazy_pattern(rf"[\" )]*(?:[、+]|{zh('drug_conjunctions')})[\" ]*")
_BETWEEN_ANY_DRUGS = lazy_pattern(rf"{_BETWEEN_DRUGS.pattern}| and ")
_DECOCTION = lazy_pattern(zh("decoctions"))
_BETWEEN_HERBS = lazy_pattern(rf"(?:[ ,、;()\n]|{zh('herb_preparations')})*")


def pair_with_list(links: Links, last: int) -> bool:
    """Pairs drugs with their parts, and returns whether 分别 or "respectively" asks for that.

    If the numbers of drugs and of parts differ, none is linked.
    """
    end, limit = links.ends[last], links.next_start(last)
    if not _RESPECTIVELY.match(links.text, end, limit) or not links.is_listed(last):
        return False
    parts = [part for part, _ in find_parts(links, end, links.sentence_end(end, limit))]
    listed = links.list_ending_at(last, over_commas=True)
    drugs = list(takewhile(lambda drug: not _part_of(links, drug, "dose"), listed))[::-1]
    for kind in PART_KINDS:
        alike = [part for part in parts if part.kind == kind]
        if len(alike) == 1 and kind != "dose":
            alike *= len(drugs)
        if len(alike) == len(drugs):
            for drug, part in zip(drugs, alike, strict=True):
                links.add(drug, part)
    return True


def share_with_list(links: Links, last: int) -> None:
    """Gives the drugs before this one the parts of its order that are said of them all."""
    text, end, parts = links.text, links.ends[last], links.by_mention[last]
    if _EACH.match(text, end):  # 黄芪、党参各15g
        links.by_mention.update(dict.fromkeys(links.unlinked_list_ending_at(last), parts))
    elif _DECOCTION.search(text, end, parts[-1].end):  # 黄芪30g 当归10g，日一剂，水煎服
        herbs = _drugs_before(links, last, _BETWEEN_HERBS, _MOST_HERBS)
        for herb in takewhile(lambda each: _has_only_dose(links, each), herbs):
            _add_missing(links, herb, [part for part in parts if part.kind in _DIRECTIONS])
    elif word := _ALL_OF_THEM.search(text, end, parts[-1].start):  # X 5 mg and Y 1 g, both daily
        for drug in _drugs_before(links, last, _BETWEEN_ANY_DRUGS, LONGEST_LIST):
            _add_missing(links, drug, [part for part in parts if part.start >= word.end()])


def share_route(links: Links, index: int) -> None:
    """Shares a route that is named once for a list of drugs: 口服X、Y, or X+Y静滴."""
    for earlier in _drugs_before(links, index, _BETWEEN_DRUGS, LONGEST_LIST):
        own, theirs = _part_of(links, index, "route"), _part_of(links, earlier, "route")
        if theirs and not own and theirs.start < links.starts[earlier]:
            links.add(index, theirs)
        if theirs or not own or own.start < links.starts[index]:
            return
        links.add(earlier, own)


def _drugs_before(links: Links, last: int, gap: re.Pattern[str], most: int) -> Iterator[int]:
    """Yields the drugs before one, the nearest first, while only `gap` separates their orders."""
    for earlier in range(last - 1, max(last - most, -1), -1):
        if links.kinds[earlier] is not links.kinds[last]:
            return
        if not gap.fullmatch(links.text, links.end_of(earlier), links.starts[earlier + 1]):
            return
        yield earlier


def _has_only_dose(links: Links, index: int) -> bool:
    return [part.kind for part in links.by_mention.get(index, ())] == ["dose"]


def _add_missing(links: Links, index: int, parts: list[Link]) -> None:
    for part in [part for part in parts if not _part_of(links, index, part.kind)]:
        links.add(index, part)


def _part_of(links: Links, index: int, kind: str) -> Link | None:
    return next((part for part in links.by_mention.get(index, ()) if part.kind == kind), None)
