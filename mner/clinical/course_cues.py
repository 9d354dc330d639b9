"""Finds the drugs that are not taken, by the list, the story or the outcome that they stand in.

Each step reads only the text between one drug and the next, and passes its result along a list.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.clinical.attributes.patterns import FULL_STOP
from mner.clinical.characters import HAN
from mner.clinical.courses import find_end, is_in_orders, is_said_to_go_on
from mner.clinical.word_patterns import either, en, meanings, zh
from mner.doc import SECTIONS, Doc, Facts, Mention
from mner.patterns import lazy_pattern
from mner.records import Certainty, Kind, Temporality
from mner.spans import Span

# In characters, how far from its drug a word may stand.
_REACH = 80
_LONGEST_LABEL = 56
# After more commas than this with no drug, the sentence has moved on.
_MOST_COMMAS = 2

# What each list of words says. Its name is the label of their spans.
_VERDICTS: dict[str, Certainty | Temporality] = {
    "stopped": Temporality.PAST,
    "implied": Temporality.PAST,
    "dated": Temporality.PAST,
    "withheld": Certainty.ABSENT,
    "planned": Certainty.HYPOTHETICAL,
}
_EDGE = r"(?<![a-z](?=[a-z]))"
_FULL_STOP = lazy_pattern(FULL_STOP)
_GOES_ON = lazy_pattern(rf"{zh('present_uses')}|\b{en('present_uses')}\b")

_LABELS = meanings("drug_labels")
_BULLET = r"(?:[-*•·]|\d\d?[.)、])? ?"
_LABEL_END = lazy_pattern(rf"(?:[:】]\** ?\n?|\n| - ){_BULLET}\Z")
_LABEL = lazy_pattern(
    rf"(?:^|[\n。;,]|\. )(?P<label>[^\n。;,:.]*?{_EDGE}(?P<word>{either('drug_labels')}){_EDGE}"
    r"[^\n。;,:.]*)\Z"
)
_NOT_LABEL = lazy_pattern(rf"{either('not_drug_labels')}")
_DRUG_NOUN = lazy_pattern(either("drug_nouns"))
_LABEL_ENDING = lazy_pattern(rf" {en('label_endings')}\Z")
_NEXT_LINE = lazy_pattern(rf"[^\n]*(?<!:)\n{_BULLET}")
_NEW_LABEL = lazy_pattern(rf"(?:{_GOES_ON.pattern})\n")
_NEXT_IN_LINE = lazy_pattern(rf"(?:\([^()]*\);?|(?!{FULL_STOP})[^:(])*+")

_STORY_WORD = lazy_pattern(
    rf"{_EDGE}(?:(?P<place>{zh('other_places')})|(?P<verb>{either('past_uses')}){_EDGE}"
    rf"|{either('present_uses')}{_EDGE}|{FULL_STOP})"
)
_LASTS = lazy_pattern(rf"[^。;\n]*?{zh('lasting_aims')}")

_OUTCOMES = meanings("drug_outcomes")
_OUTCOME = lazy_pattern(rf"{_EDGE}{either('drug_outcomes')}{_EDGE}(?!{zh('not_after_outcome')})")
# In 予X，患者拒绝手术, it is not the drug that is refused.
_OBJECT = lazy_pattern(rf"(?!{zh('not_objects')}){HAN}| (?!{en('not_objects')}\b)[a-z]")
_OTHER_STATEMENT = lazy_pattern(rf"{zh('outcome_enders')}|\b{en('outcome_enders')}\b")
_LISTED = lazy_pattern(rf"[\" )]*(?:[、+/]|,? ?{either('conjunctions')}|联合)(?: an?| the)?[\" ]*")
_ARROW = lazy_pattern(r" ?(?:-+>|→) ?")
_DATE = r"(?:\d\d?/\d\d?(?:/\d{2,4})?|(?:19|20)\d\d)"
_CLOSED_PERIOD = lazy_pattern(rf" ?\(?({_DATE} ?[-~] ?{_DATE}|until \d{{4}})(?= ?[),.;\n]|$)")
# "Dopamine if hypotensive" and "resume warfarin once INR < 2" are still to come.
_CONDITION = lazy_pattern(rf" (?:only )?({en('start_conditions')}) (?!{en('needs')}\b)")
_OPENS_CLAUSE = lazy_pattern(r"(?:^|[.;:\n] ?)\Z")
_ORDER_TO_START = lazy_pattern(rf"\b{en('start_orders')} (?:{en('after_action')} )?\Z")
_STOP_IN_NEXT_SENTENCE = lazy_pattern(
    rf"。(?:(?!{zh('not_before_later_stop')})[^。;\n]){{0,24}}?"
    rf"(?P<zh>{zh('later_stops')})(?=[,。;\d后至]|$)"
    rf"|\. (?:[a-z]+ ){{0,3}}(?P<en>{en('later_stops')})\b"
)

_STATUSES = meanings("statuses")
_STAMP = r"[\d/:. 年月日-]{0,18}"
_STATUS = lazy_pattern(
    rf"(?<=[|【\[( ])(?! ){_STAMP}(?P<word>{either('statuses')})(?: on)?{_STAMP}"
)
_FIELD_START = lazy_pattern(r"[|【\[(]")
_FIELD_END = lazy_pattern(r"[ \u3000]*(?:[|\t】\])\uff09\uff3d\uff5c\r\n]|\Z)")
_BRACKET = lazy_pattern(r" ?(?:\([^()]{1,24}\) ?)?[【\[(] ?")

_FORM = lazy_pattern(rf"^{zh('salts')}| ?{either('preparations')}$")


class CourseCue(NamedTuple):
    """Some words, and what they say of a drug."""

    verdict: Certainty | Temporality
    words: Span


def find_course_cues(doc: Doc) -> dict[Facts, CourseCue]:
    """Returns the words which show that a drug is not taken, for each drug that has some."""
    drugs = [mention for mention in doc.mentions if mention.kind is Kind.DRUG]
    if not drugs:
        return {}
    found = dict(_read_stories(doc, drugs))
    found.update(_read_outcomes(doc.text, drugs))
    found.update(_read_statuses(doc, drugs))
    found.update(_read_labels(doc.text, drugs))
    found = dict(_read_later_stops(doc, drugs, found)) | found
    return {
        each.facts: CourseCue(_VERDICTS[words.label], words)
        for drug, words in found.items()
        for each in (drug, *drug.nested)
    }


def _read_statuses(doc: Doc, drugs: Sequence[Mention]) -> Iterator[tuple[Mention, Span]]:
    """Yields the drugs that a later cell of their row ends, or brackets after their order."""
    text = doc.text
    if "\t" not in doc.source and not _FIELD_START.search(text):
        return
    limits = [*(drug.start for drug in drugs[1:]), len(text)]
    for drug, limit in zip(drugs, limits, strict=True):
        limit = min(limit, _end_of_order(drug) + _REACH)
        line_end = text.find("\n", drug.end, limit)
        for status in _STATUS.finditer(text, drug.end, limit if line_end < 0 else line_end):
            if _is_own_status(doc, drug, status):
                yield drug, Span(*status.span("word"), _STATUSES[status["word"]])


def _is_own_status(doc: Doc, drug: Mention, status: re.Match[str]) -> bool:
    """Whether a status fills a cell, or brackets that touch the order. Only the source has tabs."""
    start, end = doc.offsets.to_source(status.start(), status.start() + len(status[0].rstrip()))
    if not _FIELD_END.match(doc.source, end):
        return False
    if doc.source[max(start - 16, 0) : start].rstrip(" \u3000").endswith(("|", "\uff5c", "\t")):
        return True
    ends = [link.end for link in drug.facts.links if link.end <= status.start()]
    return _BRACKET.fullmatch(doc.text, max([drug.end, *ends]), status.start()) is not None


def _read_labels(text: str, drugs: Sequence[Mention]) -> Iterator[tuple[Mention, Span]]:
    """Yields the drugs in the line or the lines after a label such as "On hold:"."""
    label, is_vertical, position = None, False, 0
    for drug in drugs:
        start = drug.start
        if label and is_vertical and text.find("\n", position, start) < 0:
            position = drug.end
            continue  # an entry may name the drug that took its place
        if label and not _is_next_entry(text, position, start, is_vertical):
            label = None
        if not label and (end := _LABEL_END.search(text, max(position, start - 9), start)):
            label, is_vertical = _find_label(text, position, end), "\n" in end[0]
        if label and (is_vertical or not _GOES_ON.match(text, _end_of_order(drug))):
            yield drug, label
        position = drug.end


def _find_label(text: str, floor: int, end: re.Match[str]) -> Span | None:
    """Returns the telling word of a label. A line with no colon must say that it lists drugs."""
    found = _LABEL.search(text, max(floor, end.start() - _LONGEST_LABEL), end.start())
    if not found or _NOT_LABEL.search(found["label"]):
        return None
    is_bare = _LABEL_ENDING.sub("", found["label"].strip(" #*")) == found["word"]
    if end[0][0] in ":】" or is_bare or _DRUG_NOUN.search(found["label"]):
        return Span(*found.span("word"), _LABELS[found["word"]])
    return None


def _is_next_entry(text: str, start: int, end: int, is_vertical: bool) -> bool:
    if is_vertical:
        return bool(_NEXT_LINE.fullmatch(text, start, end)) and not _NEW_LABEL.search(
            text, start, end
        )
    return bool(_NEXT_IN_LINE.fullmatch(text, start, end)) and not _GOES_ON.search(text, start, end)


def _read_stories(doc: Doc, drugs: Sequence[Mention]) -> Iterator[tuple[Mention, Span]]:
    """Yields the drugs that were given at another time or place: 外院予X, "she received X"."""
    text, opening, position = doc.text, None, 0
    for drug in drugs:
        if drug.start - position > _REACH:
            opening, position = None, drug.start - _REACH
        for word in _STORY_WORD.finditer(text, position, drug.start):
            opening = word if word.lastgroup else None
        if opening:
            # A verb's first drug is in its own clause, unlike that of 已行PCI，术后口服X.
            is_first_object = opening.lastgroup == "verb" and opening.end() > position
            commas = text.count(",", max(position, opening.end()), drug.start)
            opening = opening if commas <= (0 if is_first_object else _MOST_COMMAS) else None
        position = drug.end
        if not opening or is_said_to_go_on(text, drug, since=opening.end()):
            continue
        is_place = opening.lastgroup == "place"
        if is_place and (is_in_orders(doc, drug) or _LASTS.match(text, drug.end, drug.end + 24)):
            continue
        yield drug, Span(*opening.span(), "implied")


def _read_outcomes(text: str, drugs: Sequence[Mention]) -> Iterator[tuple[Mention, Span]]:
    """Yields the drugs of which the rest of their sentence says how they fared: X、Y，效果不佳."""
    outcome, limit, is_long_list = None, len(text), False
    for drug in reversed(drugs):
        end = _end_of_order(drug)
        is_listed = outcome is not None and (
            _LISTED.fullmatch(text, end, limit) is not None
            or (is_long_list and text[end:limit] == ", ")
        )
        if not is_listed:
            outcome = _find_outcome(text, drug, limit)
        elif outcome and text.endswith((" was ", " is "), 0, outcome.start):
            outcome = None
        is_long_list, limit = is_listed, drug.start
        if outcome and not _is_overruled(text, drug, outcome):
            yield drug, outcome


def _is_overruled(text: str, drug: Mention, outcome: Span) -> bool:
    """Whether a drug goes on despite an end that is only implied: "started X last week"."""
    if outcome.label != "dated":
        return outcome.label == "implied" and is_said_to_go_on(text, drug)
    has_order = any(link.kind in ("action", "frequency") for link in drug.facts.links)
    is_in_use = _GOES_ON.search(text, max(drug.start - _REACH, 0), outcome.start) is not None
    is_apart = "," in text[drug.end : outcome.start]
    return has_order or is_in_use or is_apart or is_said_to_go_on(text, drug)


def _find_outcome(text: str, drug: Mention, limit: int) -> Span | None:
    """Returns the outcome after a drug. `limit` is where the next drug starts."""
    end = _end_of_order(drug)
    if limit < len(text) and (arrow := _ARROW.fullmatch(text, end, limit)):
        return Span(*arrow.span(), "stopped")
    if period := _CLOSED_PERIOD.match(text, drug.end):
        return Span(*period.span(1), "implied")
    if (condition := _CONDITION.match(text, end)) and _is_put_off(text, drug, condition):
        return Span(*condition.span(1), "planned")
    full_stop = _FULL_STOP.search(text, drug.end, min(limit, drug.end + _REACH))
    end = full_stop.start() if full_stop else min(limit, drug.end + _REACH)
    found = _OUTCOME.search(text, drug.end, end)
    if found and not _has_moved_on(text[drug.end : found.start()]):
        meaning = _OUTCOMES[found[0]]
        if meaning in ("implied", "dated") or not _OBJECT.match(text, found.end()):
            return Span(*found.span(), meaning)
    stop = _STOP_IN_NEXT_SENTENCE.match(text, end)
    return (
        Span(*stop.span(stop.lastgroup or 0), "stopped") if stop and stop.end() <= limit else None
    )


def _has_moved_on(gap: str) -> bool:
    return gap.count(",") > _MOST_COMMAS or _OTHER_STATEMENT.search(gap) is not None


def _is_put_off(text: str, drug: Mention, condition: re.Match[str]) -> bool:
    """Whether a condition after a drug is that of its start, and not of each dose or of a hold."""
    is_bare = condition[1] == "if" and condition.start() == drug.end
    if is_bare and _OPENS_CLAUSE.search(text, max(drug.start - 2, 0), drug.start):
        return True
    return _ORDER_TO_START.search(text, max(drug.start - 20, 0), drug.start) is not None


def _read_later_stops(
    doc: Doc, drugs: Sequence[Mention], found: dict[Mention, Span]
) -> Iterator[tuple[Mention, Span]]:
    """Yields the earlier mentions of each drug whose last mention stops it."""
    last_by_name: dict[str, Mention] = {}
    for drug in reversed(drugs):
        name = doc.text[drug.start : drug.end]
        last = last_by_name.get(name) or last_by_name.get(_FORM.sub("", name))
        if last is None:
            last_by_name[name] = drug
            continue
        stop = find_end(doc.text, last, is_in_orders(doc, last))
        if not stop and last in found and found[last].label == "stopped":
            stop = found[last]
        if stop and not _is_other_order(doc, drug, last):
            yield drug, Span(stop.start, stop.end, "stopped")


def _is_other_order(doc: Doc, earlier: Mention, stopped: Mention) -> bool:
    """Whether two mentions are orders of one plan, or differ in route: tablets replace a drip."""
    section = doc.last_before(SECTIONS, earlier.start)
    if is_in_orders(doc, earlier) and section is doc.last_before(SECTIONS, stopped.start):
        return True
    own, its = (
        {doc.text[start:end] for start, end, kind in each.facts.links if kind == "route"}
        for each in (earlier, stopped)
    )
    return bool(own and its and own != its)


def _end_of_order(drug: Mention) -> int:
    links = drug.facts.links
    return max(drug.end, links[-1].end) if links else drug.end
