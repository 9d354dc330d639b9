"""The stage that finds the drugs that are not given: allergens, and drugs that are only tested."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mner.clinical.attributes.links import LONGEST_LIST, Links
from mner.clinical.attributes.orders import ORDER_PART
from mner.clinical.word_patterns import either, en, zh
from mner.doc import SECTIONS, Doc
from mner.records import Kind
from mner.spans import Span

# In characters, how far before a sensitivity its culture may stand.
_REACH = 240

_AFTER_DRUG = re.compile(
    rf"(?:[\" ):-]|{zh('before_role')}){{0,6}}(?:(?P<test>{either('skin_tests')})"
    rf"|(?P<allergen>{either('allergies_after')})(?! ?{either('not_allergies')})"
    rf"|(?P<sensitivity>{either('sensitivities')}))"
)
_BEFORE_DRUG = re.compile(
    rf"(?:(?P<allergen>{either('allergies_before')})|(?P<sensitivity>{either('sensitivities')}(?: to|药物?)))"
    rf"[ :\"]*(?:{en('articles')} |both |only )?$"
)
# A quick test of whether a text has any of those words.
_ANY_ROLE = re.compile("敏|皮试|耐药|中介|allerg|anaphyla|sensitiv|suscept|resistan|skin[ -]")
_CULTURE = re.compile(either("cultures"))
_LISTED = re.compile(
    rf"(?: ?\([^()]{{1,40}}\))?[\" ]*(?:[、,/]|{either('conjunctions')}|, and)[\" ]*"
)
_TAKING = re.compile(rf"{zh('taking_verbs')}|\b{en('taking_verbs')}\b|(?:。|\. )(?!$)")
_LINE_START = re.compile(r"\n(?:[-*•·]|\d\d?[.)、])? ?$")


def correct_kinds(doc: Doc) -> None:
    """Relabels each drug that the words around it make an allergen or a test.

    A caller's own span, or one from a model that has no such label, stays a drug and is absent.
    """
    has_allergies = any(section.label == "allergies" for section in doc.layers[SECTIONS])
    if not has_allergies and not _ANY_ROLE.search(doc.text):
        return
    links = Links(doc.text, doc.mentions)
    for index, (kind, cue) in dict(_find_roles(doc, links)).items():
        mention = doc.mentions[index]
        label = next((label for label, its in doc.kinds.items() if its is kind), None)
        if doc.model and label and (span := mention.facts.source_span):
            mention.facts.source_span = replace(span, label=label)
            doc.mentions[index] = replace(mention, label=label, kind=kind)
        else:
            mention.facts.ruled_out_by = cue


def _find_roles(doc: Doc, links: Links) -> Iterator[tuple[int, tuple[Kind, Span]]]:
    """Yields each drug that has another role, with that role's kind and the words that show it."""
    text = doc.text
    for index, kind in enumerate(links.kinds):
        if kind is not Kind.DRUG and kind is not Kind.ALLERGEN:
            continue
        start, end = links.starts[index], links.ends[index]
        if found := _AFTER_DRUG.match(text, end):
            members = links.list_ending_at(index)
        elif found := _BEFORE_DRUG.search(text, max(start - 32, 0), start):
            members = list(_list_from(links, index))
        else:
            if kind is Kind.DRUG and (heading := _allergy_heading(doc, links, index)):
                yield index, (Kind.ALLERGEN, heading)
            continue
        if found.lastgroup == "sensitivity" and not _follows_culture(links, index):
            continue
        role = Kind.ALLERGEN if found.lastgroup == "allergen" else Kind.TEST
        cue = Span(*found.span(found.lastgroup or 0))
        yield from ((each, (role, cue)) for each in members if links.kinds[each] is Kind.DRUG)


def _list_from(links: Links, first: int) -> Iterator[int]:
    """Yields a drug and those listed after it, past reactions in brackets. One with a dose is taken."""
    yield first
    end = links.ends[first]
    for index in range(first + 1, min(first + 2 * LONGEST_LIST, len(links.kinds))):
        if links.kinds[index] in (Kind.DRUG, Kind.ALLERGEN):
            if not _LISTED.fullmatch(links.text, end, links.starts[index]) or _has_order(
                links, index
            ):
                return
            yield index
            end = links.ends[index]


def _allergy_heading(doc: Doc, links: Links, index: int) -> Span | None:
    """Returns the heading of allergies, if a drug is in its first sentence or starts a line."""
    text, start = doc.text, links.starts[index]
    heading = doc.last_before(SECTIONS, start)
    if not heading or heading.label != "allergies" or _has_order(links, index):
        return None
    floor = max(heading.end, start - _REACH)
    line = text[max(floor, text.rfind("\n", floor, start)) : start]
    if line.startswith("\n"):
        is_list = text[heading.end : heading.end + 4].lstrip(" :*】")[:1] == "\n"
        return (
            heading
            if is_list and not _TAKING.search(_LINE_START.sub("", line[:5]) + line[5:])
            else None
        )
    return None if _TAKING.search(line) else heading


def _has_order(links: Links, index: int) -> bool:
    end = links.ends[index]
    return ORDER_PART.match(links.text[end : end + 24].lstrip()) is not None


def _follows_culture(links: Links, index: int) -> bool:
    """Whether resistance is an organism's. A tumour that resists a drug has been given it."""
    floor = max(links.starts[index] - _REACH, 0)
    has_organism = Kind.ORGANISM in links.kinds[links.first_from(floor) : index + 2]
    return has_organism or _CULTURE.search(links.text, floor, links.starts[index]) is not None
