"""The stage that corrects kinds by context: an allergen or a tested drug is not a drug given."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from mner.clinical.allergy_lists import find_closed_lists, find_openings
from mner.clinical.attributes.links import LONGEST_LIST, Links
from mner.clinical.attributes.parts import ORDER_PART
from mner.clinical.attributes.patterns import DOSE, FREQUENCY, ROUTE
from mner.clinical.context import Context
from mner.clinical.word_patterns import either, en, zh
from mner.doc import SECTIONS, Doc
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

# In characters, how far before a sensitivity its culture may stand.
_REACH = 240
_LONGEST_REACTION = 72

# The kind that a drug really has here, and the words that show it.
_Role = tuple[Kind, Span]

_AFTER_DRUG = lazy_pattern(
    rf"(?:[\" ):-]|{zh('before_role')}){{0,6}}(?:(?P<test>{either('skin_tests')})"
    rf"|(?P<allergen>{either('allergies_after')})(?! ?{either('not_allergies')})"
    rf"|(?P<sensitivity>{either('sensitivities')}))"
)
_BEFORE_DRUG = lazy_pattern(
    rf"(?:(?P<allergen>{either('allergies_before')})"
    rf"|(?P<sensitivity>{either('sensitivities')}(?: to|药物?)))"
    rf"[ :\"]*(?:{en('articles')} |both |only )?$"
)
# A quick test of whether a text has any of those words.
_ANY_ROLE = lazy_pattern(
    "敏|皮试|耐药|中介|反应|不耐受|allerg|anaphyla|adr|react|intoleran|sensitiv|suscept|resistan"
    "|skin[ -]|out in |a rash|hives|urticaria|angio-?o?edema|药疹|[后时]曾"
)
# 后曾过敏 and 后曾起皮疹. A rash with no 曾 may be a side effect of a drug that goes on.
_REACTION_AFTER = lazy_pattern(
    rf"(?:{zh('before_role')}|治疗){{0,3}}(?P<allergen>(?:[后时],?|(?=[致引导出发]))"
    rf"(?:{zh('reaction_verbs')}{{0,4}}(?:过敏(?!{zh('not_allergies')})|药疹)"
    rf"|曾{zh('reaction_verbs')}{{0,4}}{zh('reactions')})"
    rf"(?![^,。;\n]{{0,6}}{zh('not_after_reaction')})| {en('reactions_after')})"
)
_REACTION_BEFORE = lazy_pattern(
    rf"\b(?P<allergen>{en('reaction_verbs')} (?:an? )?(?:[a-z]+ ){{0,2}}{en('reactions')}"
    rf" {en('reaction_links')}) (?:iv |oral )?$"
)
_NO_REACTION = lazy_pattern(
    rf"(?:\b{en('not_before_reaction')}\b|{zh('not_before_reaction')})[^,.。;\n]*\Z"
)
_TOLERATES = lazy_pattern(rf"(?<!不)(?<!not )({either('tolerating')}) ?$")
_CULTURE = lazy_pattern(either("cultures"))
_LISTED = lazy_pattern(
    rf"(?: ?\([^()]{{1,40}}\))?[\" ]*(?:[、,/]|{either('conjunctions')}|, and)[\" ]*"
)
_TAKING = lazy_pattern(rf"{zh('taking_verbs')}|\b{en('taking_verbs')}\b|(?:。|\. )(?!$)")
# A reaction, in which "on" and 用 do not mean that the next drug is taken.
_REACTION = lazy_pattern(r"\([^()]*\)| - [^,;.]*[,;]")
_NEXT_ALLERGEN = lazy_pattern(
    rf"(?:[、,;/]|\b(?:and|or|also|as well as)(?: to)?"
    rf"|{zh('conjunctions')})[ \"]*\Z"
)
_LIST_MARK = lazy_pattern(r"^\n(?:[-*•·]|\d\d?[.)、])? ?")
# "Amoxicillin given in 2019 caused hives" tells how an allergy was found.
_STORY = rf"[^.;\n]{{0,48}}?\b(?:{en('reactions')}|{en('story_words')}|in \d{{4}})\b"
_TELLS_STORY = lazy_pattern(_STORY)
_IS_GIVEN = lazy_pattern(rf"(?: {en('before_action')}){{0,3}} {en('given_words')}\b(?!{_STORY})")
_STARTS = lazy_pattern(
    rf"(?: allergy|过敏)?[,;]?(?: {en('before_start')}){{0,4}} ?"
    rf"{either('starting_verbs')}(?: on)? ?"
)
_NEW_CLAUSE = lazy_pattern(r"(?: allergy| \([^()]*\))?(?:[,;]| -|,? (?:so|and|therefore)) ")
_ALLERGY = lazy_pattern("敏|allerg|nk[dfm]?a|intoleran|reaction")
_NORMAL = lazy_pattern(rf"{zh('normal_words')}|(?: is| are|:)? {en('normal_words')}(?=[.,;\n])")
# Outside a table, so many mmol/L may be the strength of a drip.
_LEVEL = lazy_pattern(r"[ |:]*[\d.]+ ?(?:mg/dl|ng/ml|[uμ]mol/l)| \| [\d.]+ mmol/l")
_ACRONYM = lazy_pattern(r"(?<=\bno )[a-z]{2,5}(?=[,;\n]|\.(?!\d)|\Z)")
_DEFINITION = lazy_pattern(r" ?\(([a-z][a-z\d]{1,6})\)")
_LATIN_NAME = lazy_pattern(r"[a-z][a-z -]{4,}")
_ALLERGY_LABEL = lazy_pattern(r"过敏(?:史|药物|原)?[:】] ?(?:[^\n,。;:、]{1,24}、){0,4}\Z")
_NO_ALLERGEN = lazy_pattern(rf"{en('reactions')}|allerg|asthma|eczema|itis|den[iy]|unknown|ige\b")
_PRESCRIPTION = lazy_pattern(
    r" ?\(?[\d.]+ ?(?:[mμu]?g|mcg|i?u) ?/ ?(?:tab|cap|vial|amp|[片粒支瓶袋锭颗])"
    rf"| ?(?:{DOSE}) ?(?:[\d.]+# ?)?(?:(?:{ROUTE}) ?(?:{FREQUENCY})|(?:{FREQUENCY}) ?(?:{ROUTE}))"
)


def correct_kinds(doc: Doc) -> None:
    """Relabels each mention that the words around it show to be of another kind.

    A caller's own span, or one from a model that lacks the label, keeps its label. If it is a drug,
    it is then absent.
    """
    context = Context(doc.text, doc.mentions)
    roles = dict(_find_normal_signs(context))
    roles.update(_find_latin_names(context))
    roles.update(_find_measured_drugs(context))
    roles.update(_find_defined_diseases(context))
    _deny_acronyms(doc)
    has_lists = any(each.label in ("allergies", "medications") for each in doc.layers[SECTIONS])
    if has_lists or _ANY_ROLE.search(doc.text):
        links = Links(doc.text, doc.mentions)
        roles.update(_find_listed_allergens(doc, links))
        roles.update(_find_roles(doc, links))
    for index, (kind, cue) in roles.items():
        mention = doc.mentions[index]
        label = next((label for label, its in doc.kinds.items() if its is kind), None)
        if doc.model and label and (span := mention.facts.source_span):
            mention.facts.source_span = replace(span, label=label)
            doc.mentions[index] = replace(mention, label=label, kind=kind)
        elif mention.kind is Kind.DRUG:
            mention.facts.ruled_out_by = cue


def _find_normal_signs(context: Context) -> Iterator[tuple[int, _Role]]:
    """Yields each symptom that is said to be normal, and so was only examined: 肠鸣音正常."""
    if "正常" not in context.text and "normal" not in context.text:
        return
    for index, kind in enumerate(context.kinds):
        if kind is Kind.SYMPTOM and (normal := _NORMAL.match(context.text, context.ends[index])):
            yield index, (Kind.TEST, Span(*normal.span()))


def _find_measured_drugs(context: Context) -> Iterator[tuple[int, _Role]]:
    """Yields each drug that a concentration in the blood follows: "tacrolimus 8.2 ng/mL"."""
    for index, kind in enumerate(context.kinds):
        if kind is Kind.DRUG and (level := _LEVEL.match(context.text, context.ends[index])):
            yield index, (Kind.TEST, Span(*level.span()))


def _find_latin_names(context: Context) -> Iterator[tuple[int, _Role]]:
    """Yields the allergens and drugs that a Chinese record names in Latin letters."""
    text = context.text
    if text.isascii() or not _LATIN_NAME.search(text):
        return
    for index, mention in enumerate(context.mentions):
        start, end, kind = mention.start, mention.end, mention.kind
        if kind in (Kind.DRUG, Kind.ALLERGEN) or not _LATIN_NAME.fullmatch(text, start, end):
            continue
        label = _ALLERGY_LABEL.search(text, max(start - _LONGEST_REACTION, 0), start)
        if label and not _NO_ALLERGEN.search(text, start, end):
            yield index, (Kind.ALLERGEN, Span(*label.span()))
        elif kind is Kind.TEST and (order := _PRESCRIPTION.match(text, end)):
            yield index, (Kind.DRUG, Span(*order.span()))


def _find_defined_diseases(context: Context) -> Iterator[tuple[int, _Role]]:
    """Yields each test or procedure whose abbreviation the record has defined as a disease."""
    text, definitions = context.text, {}
    for index, (before, mention) in enumerate(itertools.pairwise(context.mentions), start=1):
        if mention.kind is Kind.DISEASE and before.kind in (Kind.DISEASE, Kind.SYMPTOM):
            defined = _DEFINITION.match(text, before.end)
            if defined and defined.span(1) == (mention.start, mention.end):
                definitions[defined[1]] = Span(*defined.span())
        elif mention.kind in (Kind.TEST, Kind.PROCEDURE) and (
            definition := definitions.get(text[mention.start : mention.end])
        ):
            yield index, (Kind.DISEASE, definition)


def _deny_acronyms(doc: Doc) -> None:
    """Rules out a "test" that is an acronym alone after "no", as findings often are: "no PTX"."""
    if "no " not in doc.text:
        return
    for mention in doc.mentions:
        found = mention.kind is Kind.TEST and _ACRONYM.match(doc.text, mention.start)
        if found and found.end() == mention.end:
            start, end = doc.offsets.to_source(*found.span())
            if doc.source[start:end].isupper():
                mention.facts.ruled_out_by = Span(mention.start - len("no "), mention.start - 1)


def _find_roles(doc: Doc, links: Links) -> Iterator[tuple[int, _Role]]:
    """Yields each drug or allergen that has another role. One that is tolerated is ruled out."""
    text = doc.text
    for index in links.indexes_of(Kind.DRUG, Kind.ALLERGEN):
        start, is_drug = links.starts[index], links.kinds[index] is Kind.DRUG
        heading = doc.last_before(SECTIONS, start) or Span(0, 0)
        if not is_drug and (found := _TOLERATES.search(text, max(start - 12, 0), start)):
            for each in _list_from(links, index):
                links.mentions[each].facts.ruled_out_by = Span(*found.span(1))
        elif not is_drug and _is_started_instead(links, index):
            yield index, (Kind.DRUG, links.mentions[index])
        elif found := _AFTER_DRUG.match(text, links.ends[index]):
            yield from _read_cue(links, found, _list_up_to(links, index))
        elif found := _BEFORE_DRUG.search(text, max(start - 32, 0), start):
            yield from _read_cue(links, found, list(_list_from(links, index)))
        elif is_drug and (found := _find_reaction(links, index)):
            is_after = found.start() > start
            members = _list_up_to(links, index) if is_after else list(_list_from(links, index))
            yield from _read_cue(links, found, members)
        elif is_drug and heading.label == "allergies" and _is_listed_under(links, heading, index):
            yield index, (Kind.ALLERGEN, heading)
        elif (
            not is_drug
            and heading.label == "medications"
            and _is_plain_entry(links, heading, index)
        ):
            yield index, (Kind.DRUG, heading)


def _find_reaction(links: Links, index: int) -> re.Match[str] | None:
    """Returns the words that tell of a reaction to a drug, unless it is denied or only feared."""
    text, start = links.text, links.starts[index]
    floor = max(start - _LONGEST_REACTION, 0)
    found = _REACTION_AFTER.match(text, links.ends[index])
    if not found and text.endswith(" ", 0, start):
        found = _REACTION_BEFORE.search(text, floor, start)
    return found if found and not _NO_REACTION.search(text, floor, start) else None


def _is_started_instead(links: Links, index: int) -> bool:
    """Whether what a model took for a second allergen was started: "..., so X was started"."""
    if not index or links.kinds[index - 1] is not Kind.ALLERGEN:
        return False
    gap, end = links.gap_before(index), links.ends[index]
    if _AFTER_DRUG.match(links.text, end) or _find_reaction(links, index):
        return False
    if _TELLS_STORY.match(links.text, end):
        return False
    is_given = _NEW_CLAUSE.fullmatch(gap) and _IS_GIVEN.match(links.text, end)
    return bool(is_given or _STARTS.fullmatch(gap))


def _find_listed_allergens(doc: Doc, links: Links) -> Iterator[tuple[int, _Role]]:
    """Yields the drugs of each list that a word for allergy opens or closes."""
    lists = [(each, _list_after(doc, links, each)) for each in find_openings(doc.text)]
    for start, word in find_closed_lists(doc.text):
        lists.append((word, [*range(links.first_from(start), links.first_from(word.start))]))
    for cue, members in lists:
        for index in members:
            if links.kinds[index] is Kind.DRUG and not _has_order(links, index):
                yield index, (Kind.ALLERGEN, cue)


def _list_after(doc: Doc, links: Links, opening: Span) -> list[int]:
    """Returns the drugs and allergens that are listed after some words, past their reactions."""
    text, position = links.text, opening.end
    members: list[int] = []
    section = doc.last_before(SECTIONS, opening.end)
    first = links.first_from(opening.end)
    for index in range(first, min(first + 2 * LONGEST_LIST, len(links.kinds))):
        start = links.starts[index]
        if links.kinds[index] not in (Kind.DRUG, Kind.ALLERGEN):
            continue
        gap = text[position:start] if start - position < _REACH else "."
        is_next = len(gap.strip(' "*')) <= (0 if members else 4) or _NEXT_ALLERGEN.search(gap)
        is_next = is_next or _LIST_MARK.fullmatch(gap[gap.rfind("\n") :])
        if not is_next or ":" in gap or doc.last_before(SECTIONS, start) is not section:
            break
        if not _is_listed_under(links, opening, index):
            break
        members.append(index)
        position = links.ends[index]
    return members


def _list_up_to(links: Links, last: int) -> list[int]:
    """Returns a drug or an allergen and those of either kind before it, the nearest first."""
    members = links.list_ending_at(last)
    while (first := members[-1]) and len(members) < LONGEST_LIST:
        gap, has_and = links.gap_before(first), len(members) > 1
        is_listed = _LISTED.fullmatch(gap) and (has_and or "," not in gap) and gap != ","
        if not is_listed or links.kinds[first - 1] not in (Kind.DRUG, Kind.ALLERGEN):
            break
        members.append(first - 1)
    return members


def _read_cue(links: Links, cue: re.Match[str], members: list[int]) -> Iterator[tuple[int, _Role]]:
    """Yields the drugs of a list with the role that a cue gives them."""
    if cue.lastgroup != "sensitivity" or _follows_culture(links, members[0]):
        kind = Kind.ALLERGEN if cue.lastgroup == "allergen" else Kind.TEST
        role = kind, Span(*cue.span(cue.lastgroup or 0))
        yield from ((each, role) for each in members if links.kinds[each] is Kind.DRUG)


def _list_from(links: Links, first: int) -> Iterator[int]:
    """Yields a drug and those listed after it, past reactions in brackets but not doses."""
    yield first
    end = links.ends[first]
    for index in range(first + 1, min(first + 2 * LONGEST_LIST, len(links.kinds))):
        if links.kinds[index] in (Kind.DRUG, Kind.ALLERGEN):
            is_listed = _LISTED.fullmatch(links.text, end, links.starts[index])
            if not is_listed or _is_given(links, index):
                return
            yield index
            end = links.ends[index]


def _is_listed_under(links: Links, heading: Span, index: int) -> bool:
    """Whether a drug is in a heading's first sentence, or in the list of lines under it."""
    text, start = links.text, links.starts[index]
    floor = max(heading.end, start - _REACH)
    line = text[max(floor, text.rfind("\n", floor, start)) : start]
    is_list = text[heading.end : heading.end + 4].lstrip(" :*】")[:1] == "\n"
    if _is_given(links, index) or (line.startswith("\n") and not is_list):
        return False
    return not _TAKING.search(_REACTION.sub("", _LIST_MARK.sub("", line)))


def _is_plain_entry(links: Links, heading: Span, index: int) -> bool:
    """Whether a name is on a heading's own line or is an item under it, with no word of allergy."""
    text, start, end = links.text, links.starts[index], links.ends[index]
    if start - heading.end > _REACH:
        return False
    line_break = text.rfind("\n", heading.end, start)
    if line_break >= 0 and not _LIST_MARK.fullmatch(text[line_break:start]):
        return False
    entries = text[heading.end : end] + text[end : end + _REACH].partition("\n")[0]
    return text[end : end + 2].strip()[:1] in ",、.。" and not _ALLERGY.search(entries)


def _is_given(links: Links, index: int) -> bool:
    return _has_order(links, index) or _IS_GIVEN.match(links.text, links.ends[index]) is not None


def _has_order(links: Links, index: int) -> bool:
    end = links.ends[index]
    return ORDER_PART.match(links.text[end : end + 24].lstrip()) is not None


def _follows_culture(links: Links, index: int) -> bool:
    """Whether resistance is an organism's. A tumour that resists a drug has been given it."""
    floor = max(links.starts[index] - _REACH, 0)
    has_organism = Kind.ORGANISM in links.kinds[links.first_from(floor) : index + 2]
    return has_organism or _CULTURE.search(links.text, floor, links.starts[index]) is not None
