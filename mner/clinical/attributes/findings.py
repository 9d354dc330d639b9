"""Links a finding to its site, side, size and stage."""

import functools
import re
from collections.abc import Iterator

from mner.clinical.attributes.links import LONGEST_LIST, Links
from mner.clinical.attributes.patterns import FULL_STOP, SIZE, STAGE
from mner.clinical.rules import FINDINGS
from mner.clinical.word_patterns import either, en, words_of, zh
from mner.doc import Link
from mner.patterns import lazy_pattern
from mner.records import Kind

# In characters, how far a size or a stage may stand after its finding.
_REACH = 60
_LONGEST_REPORT = 160
_LONGEST_FORM = 28

# From a site to its finding, from there to the next, and from a finding to its site.
_SITE_TO_FINDING = lazy_pattern(
    rf"(?:(?!{zh('site_enders')})[^ -~。\n]|[\d.×*x~():-]|[cm]m){{0,24}}"
    rf"|:?(?: (?:{en('site_verbs')}|[\d.x]+|[cm]m)){{0,6}} "
)
_NEXT_FINDING = lazy_pattern(
    rf"(?:[、/伴]|{zh('conjunctions')}|{zh('site_continuers')}){{0,3}}|,? (?:or|nor|and) |, "
)
_FINDING_TO_SITE = lazy_pattern(
    rf",?{zh('site_openers')}|(?: {en('site_participles')}){{0,3}} {en('site_prepositions_after')}"
    r"(?: (?:the|his|her|both))? "
)
_NEXT_SITE = lazy_pattern(rf"[、]|{zh('conjunctions')}|,? and (?:the |his |her )?|, ")
# A pain that spreads to a place, or a mass at a distance from it, is not there.
_NOT_SITE = lazy_pattern(rf"{zh('not_before_site')}$")
_SIDE = lazy_pattern(
    rf"(?:[左右](?!{zh('not_after_side')})侧?|[双两](?:侧|(?={zh('paired_parts')})))"
    rf"|\b{en('sides_of_body')}\b(?![ -]{en('not_after_side')})|^[lr](?= [a-z])"
)
_SIDE_BEFORE = lazy_pattern(rf"(?:[左右双]侧|\b{en('sides_of_body')}(?:-sided)? )$")
_SIDE_ENDINGS = ("侧", "-sided ", *(f"{word} " for word in words_of("sides_of_body")))
# 白内障（右眼）, "flank pain, left,"
_SIDE_AFTER = lazy_pattern(
    rf"(?: ?\(|, ?)(?:[左右双]侧?|{en('sides_of_body')})"
    rf"(?: ?{either('body_parts')})?(?=[),.;。\n]|$)"
)

# A body part that opens or closes a name: 右下腹压痛, "left knee pain", "burning in both feet".
_LATIN_SITE = (
    rf"(?P<side>{en('sides_of_body')} )?(?:{en('positions')} )*{en('body_parts')}s?"
    rf"(?: {en('body_parts')}s?)?"
)
_OPENING_SITE = lazy_pattern(
    rf"(?P<site>(?P<side>[左右双两]侧?)?{zh('positions')}*+{zh('body_parts')}"
    rf"(?:{zh('positions')}*{zh('body_parts')}|{zh('regions')})*+)(?!{zh('not_after_site')})."
)
_LATIN_OPENING_SITE = lazy_pattern(rf"(?P<site>{_LATIN_SITE}) (?!{en('not_after_site')}\b)")
_CLOSING_SITE = lazy_pattern(
    rf".+? {en('site_prepositions_after')} (?:{en('articles')} )?(?P<site>{_LATIN_SITE})$"
)

_SIZE = lazy_pattern(rf"(?<![\d.a-z/])(?:{SIZE})")
_SIZE_SIGN = lazy_pattern(either("length_units"))
_SIZE_NOUN = lazy_pattern(
    rf"{either('size_nouns')}(?:[ :为约达]|of|is|was|about|up to|approximately)*$|^ ?\(?约?$"
)
_DISTANCE_BEFORE = lazy_pattern(
    rf"{either('distances')}[^,。;\d]{{0,8}}$|\bat $|(?:\bfrom |[由从自])$"
)
_DISTANCE_AFTER = lazy_pattern(rf"处| of | {en('distances_after')}\b")
_TO_FINDING = lazy_pattern(
    r"(?:大小)?[的之]?[^ -~。、\n]{0,5}|(?: (?!(?:and|with|in|on|of|at)\b)[a-z-]+){0,3} "
)
_STAGE = lazy_pattern(rf"(?=[a-zⅰ-ⅳⅠ-Ⅳ\d一二三四])(?<![a-z\d])(?:{STAGE})")
_STAGE_SIGN = lazy_pattern(
    r"[期级]|度(?<=[iv ⅰ-ⅳⅠ-Ⅳ1-4二三四]度)|stage |grade |t(?:[0-4x]|(?<=[cp ]t)(?:is|a))"
)
_TNM = lazy_pattern(r"[ycpr]{0,2}t[\dxia]")
_TUMOUR = lazy_pattern(either("tumours"))
_SPREAD = lazy_pattern(either("spread"))
_STAGE_TO_FINDING = lazy_pattern(r"(?:\)| \([^()]{1,16}\))? (?=[a-z])|")
_TO_STAGE = lazy_pattern(rf"(?:[ ,:(-]|{either('stage_nouns')})*")
_FULL_STOP = lazy_pattern(FULL_STOP)


def link_findings(links: Links) -> None:
    """Links each site, size and stage to its finding, and then reads each finding's own name."""
    for index in links.indexes_of(Kind.ANATOMY):
        _link_site(links, index)
    for size, is_hinted in links.find(_scan(links.text, _SIZE, _SIZE_SIGN), "size"):
        _link_size(links, size, is_hinted)
    for stage, is_hinted in links.find(_scan(links.text, _STAGE, _STAGE_SIGN), "stage"):
        _link_stage(links, stage, is_hinted)
    for index in links.indexes_of(*FINDINGS):
        _link_side(links, index)
        _link_own_site(links, index)


def _scan(text: str, pattern: re.Pattern[str], sign: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Yields a pattern's matches. It looks only around a sign that each has, which is faster."""
    position = 0
    for each in sign.finditer(text):
        start = max(each.start() - _LONGEST_FORM, position)
        if each.start() >= position and (
            found := pattern.search(text, start, each.end() + _LONGEST_FORM)
        ):
            position = found.end()
            yield found


def _link_site(links: Links, index: int) -> None:
    """Links a body part to the findings after it in its clause, or else to the one before it."""
    text, kinds = links.text, links.kinds
    if links.kind_at(links.ends[index]) is Kind.ANATOMY:
        return  # 右肺 and 上叶 are one site, which is linked from its last part
    first = index
    while first and kinds[first - 1] is Kind.ANATOMY and not links.gap_before(first):
        first -= 1
    site = Link(links.starts[first], links.ends[index], "site")
    for finding in _findings_before(links, first):
        links.add(finding, site)
        return
    if not _NOT_SITE.search(text, max(site.start - 3, 0), site.start):
        for finding in _findings_after(links, index):
            links.add(finding, site)


def _findings_before(links: Links, index: int) -> Iterator[int]:
    """Yields the finding in "a rash on the palms and soles", from either body part."""
    for site in range(index, max(index - 4, 0), -1):
        gap = links.gap_before(site)
        if links.kinds[site - 1] in FINDINGS and _FINDING_TO_SITE.fullmatch(gap):
            yield site - 1
        if site == index and links.kinds[site - 1] in FINDINGS and _is_shorthand(links, site):
            yield site - 1
        is_subject = links.text.startswith((" is ", " was ", " are ", " were "), links.ends[site])
        if links.kinds[site - 1] is not Kind.ANATOMY or is_subject or not _NEXT_SITE.fullmatch(gap):
            return


def _is_shorthand(links: Links, site: int) -> bool:
    """Whether a body part closes a phrase with no preposition: "bony tenderness distal radius."."""
    end = links.ends[site]
    is_latin = links.text[end - 1].isascii()
    return is_latin and links.gap_before(site) == " " and links.text[end : end + 1] in ",.;\n"


def _findings_after(links: Links, index: int) -> Iterator[int]:
    """Yields the findings in 皮肤、巩膜无黄染及出血点, from either body part."""
    pattern = _SITE_TO_FINDING
    for later in range(index + 1, min(index + LONGEST_LIST, len(links.kinds))):
        gap, kind = links.gap_before(later), links.kinds[later]
        if kind is Kind.ANATOMY and pattern is _SITE_TO_FINDING and _NEXT_SITE.fullmatch(gap):
            continue
        if kind not in FINDINGS or not pattern.fullmatch(gap):
            return
        if _NEXT_SITE.fullmatch(gap) and pattern is _SITE_TO_FINDING:
            return  # the body part is an item of a list
        if gap == " " and not links.text[links.starts[later]].isascii():
            return
        yield later
        pattern = _NEXT_FINDING


def _link_size(links: Links, size: Link, is_hinted: bool) -> None:
    text = links.text
    if links.is_in_mention(size.start, size.end) or _DISTANCE_AFTER.match(text, size.end):
        return
    if _DISTANCE_BEFORE.search(text, max(size.start - 16, 0), size.start):
        return
    later = links.next_index(links.first_from(size.end))
    earlier = links.previous_index(size.start)
    gap = text[links.ends[earlier] : size.start] if earlier is not None else ""
    has_noun = earlier is not None and _SIZE_NOUN.search(gap)
    if (
        later is not None
        and links.kinds[later] in FINDINGS
        and links.starts[later] < size.end + _REACH
    ):
        ahead = text[size.end : links.starts[later]]
        is_spaced = ahead == " " and not text[links.starts[later]].isascii()
        is_earlier = has_noun and links.kinds[earlier or 0] in FINDINGS and len(gap) < 8 and ahead
        if _TO_FINDING.fullmatch(ahead) and not (is_spaced or is_earlier):
            links.add(later, size)
            return
    if earlier is None or links.kinds[earlier] not in FINDINGS or len(gap) > _REACH:
        return
    # Another body part after a comma has a size of its own: 肝囊肿，脾厚约4cm.
    last = links.first_from(size.start) - 1
    has_moved_on = last != earlier and "," in text[links.ends[earlier] : links.starts[last]]
    if (is_hinted or has_noun) and not has_moved_on and not _FULL_STOP.search(gap):
        links.add(earlier, size)


def _link_stage(links: Links, stage: Link, is_hinted: bool) -> None:
    """Links a stage to the finding that holds it, or else to a finding on either side."""
    text = links.text
    holder = links.first_from(stage.start + 1) - 1
    if holder >= 0 and links.ends[holder] > stage.start:
        if links.kinds[holder] in (Kind.DISEASE, Kind.SYMPTOM):
            links.add(holder, stage)
        return
    earlier = links.previous_index(stage.start)
    gap = "\n" if earlier is None else text[min(links.end_of(earlier), stage.start) : stage.start]
    touches_earlier = _TO_STAGE.fullmatch(gap) and "," not in gap
    ahead = _STAGE_TO_FINDING.match(text, stage.end)
    if ahead and not touches_earlier and links.is_finding_at(ahead.end()):
        owner: int | None = links.first_from(ahead.end())
    else:
        owner = _last_tumour(links, stage.start) if _TNM.match(text, stage.start) else None
    if owner is None:
        is_near = len(gap) <= _REACH and not _FULL_STOP.search(gap)
        is_clear = is_near and (is_hinted or _TO_STAGE.fullmatch(gap))
        owner = _finding_of(links, earlier) if earlier is not None and is_clear else None
    if owner is not None:
        links.add(owner, stage)


def _finding_of(links: Links, index: int) -> int | None:
    """Returns a mention if it is a finding, or the finding that an operation is named after."""
    if links.kinds[index] is Kind.PROCEDURE and index and len(links.gap_before(index)) < 2:
        index -= 1  # 直肠癌根治术后（ⅢB期）
    return index if links.kinds[index] in FINDINGS else None


def _last_tumour(links: Links, offset: int) -> int | None:
    """Returns the last primary tumour before a TNM stage on its line, past its report's details."""
    floor = max(offset - _LONGEST_REPORT, 0)
    floor = max(floor, links.text.rfind("\n", floor, offset))
    for index in reversed(range(links.first_from(floor), links.first_from(offset))):
        name = links.text[links.starts[index] : links.ends[index]]
        is_denied = links.text.endswith(("无", "未见", "no "), 0, links.starts[index])
        is_primary = _TUMOUR.search(name) and not _SPREAD.search(name)
        if links.kinds[index] is Kind.DISEASE and is_primary and not is_denied:
            return index
    return None


def _link_side(links: Links, index: int) -> None:
    """Links the one side that a finding's name has, or else its sites or a word beside it."""
    text, start, end = links.text, links.starts[index], links.ends[index]
    places = [(start, end)]
    if not _sides_in(text[start:end]):
        places = [link[:2] for link in links.by_mention.get(index, ()) if link.kind == "site"]
    if not places:
        # A quick test, since most findings have no side.
        may_precede = text.endswith(_SIDE_ENDINGS, 0, start)
        word = _SIDE_BEFORE.search(text, max(start - 18, 0), start) if may_precede else None
        if not (word := word or _SIDE_AFTER.match(text, end)):
            return
        places = [word.span()]
    sides = [
        Link(first + side[0], first + side[1], "side")
        for first, last in places
        for side in _sides_in(text[first:last])
    ]
    if sides and len({text[side.start] for side in sides}) == 1:
        links.add(index, sides[0])


def _link_own_site(links: Links, index: int) -> None:
    """Links the body part in a finding's name, unless the finding has a site."""
    start = links.starts[index]
    site = _site_in(links.text[start : links.ends[index]], links.kinds[index])
    if site and all(link.kind != "site" for link in links.by_mention.get(index, ())):
        links.add(index, Link(start + site[0], start + site[1], "site"))


@functools.lru_cache(maxsize=8192)
def _site_in(name: str, kind: Kind) -> tuple[int, int] | None:
    """Returns a name's body part. 头晕, 肺气肿 and "heart failure" are single terms with none."""
    if found := _CLOSING_SITE.match(name):
        return found.span("site")
    found = (_LATIN_OPENING_SITE if name.isascii() else _OPENING_SITE).match(name)
    if found and (found["side"] or (kind is Kind.SYMPTOM and len(found["site"]) > 1)):
        return found.span("site")
    return None


@functools.lru_cache(maxsize=8192)
def _sides_in(name: str) -> tuple[tuple[int, int], ...]:
    return tuple(side.span() for side in _SIDE.finditer(name))
