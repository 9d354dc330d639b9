"""Splits a field into its diagnoses or operations, as the term tables would have it.

The field is cut into atoms. Of all ways to join them again, the one whose names fit best wins.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.cancellation import checkpoint
from mner.clinical.codes.atoms import Atom, count_site_words, cut_unmarked, find_items
from mner.clinical.codes.entries import Entry, Origin
from mner.clinical.codes.lexicon import Role, standard_lexicon
from mner.clinical.codes.names import (
    Name,
    is_operation,
    is_rewording,
    list_content,
    list_covered,
    parse_name,
)
from mner.clinical.codes.ranking import HIGHEST_SCORE
from mner.clinical.codes.sharing import borrow_head, list_prefixes
from mner.clinical.codes.terms import Axis, Link, Terms
from mner.patterns import lazy_pattern
from mner.records import Kind

_MOST_JOINED = 4
# A part's loss is the weight that its name leaves unexplained, plus these.
_UNSUPPORTED_COST = 0.7
_DOUBT_COST = 0.3
_UNLINKED_CHARACTER_COST = 0.4
_MARKED_CUT_COST, _UNMARKED_CUT_COST = 0.25, 0.35
# A name that leaves less than this unexplained is not searched for a second one.
_WORTH_CUTTING = 0.35
_LEAST_MORPHOLOGY_SCORE = 0.4
_TUMOUR = lazy_pattern("(?<!肿)(?<![动静]脉)[癌瘤](?![性病史样栓前])")
_LIST_MARK = lazy_pattern("[,，;；。\n]")
_SURGERY = lazy_pattern(r"术|(?:tomy|plasty|scopy|pexy|rrhaphy)\b")
_SURGICAL_ROLES = frozenset({Role.ACTION, Role.APPROACH, Role.MEANS})
_TRAILING_MARKS = " \n,;。.?"


class Part(NamedTuple):
    """One diagnosis or operation, at its place in the normalised field.

    Attributes:
        text: What was linked. It also has the words that the part shares with a neighbour.
    """

    start: int
    end: int
    text: str
    link: Link


class FieldSplitter:
    """Splits one normalised field."""

    def __init__(self, text: str, terms: Terms, kind: Kind, label: str, count: int) -> None:
        self._text, self._terms = text, terms
        self._kind, self._label, self._count = kind, label, count

    def split(self) -> list[Part]:
        """Returns the parts in their order. A tumour's cell type is a part within its part."""
        start = len(self._text) - len(self._text.lstrip())
        whole = self._text.rstrip(_TRAILING_MARKS)[start:]
        if self._terms.recall(whole, self._kind, self._label):
            return list(_separate_codes(Part(start, start + len(whole), whole, self._link(whole))))
        if self._is_name(whole):
            parts = [Part(start, start + len(whole), whole, self._link(whole))]
        else:
            parts = [part for atoms in find_items(self._text) for part in self._split_item(atoms)]
        tumours = (each for part in parts for each in self._add_morphology(self._trim_hedges(part)))
        return [each for part in tumours for each in _separate_codes(part)]

    def _trim_hedges(self, part: Part) -> Part:
        """Leaves the 待排 of 肺癌待排 outside the part, since a word inside a mention is no cue."""
        found = _hedged_pattern().fullmatch(self._text, part.start, part.end)
        if not found or found["name"] == found[0] or self._terms.has_name(found[0]):
            return part
        start, end = found.span("name")
        if part.text != found[0]:  # it was linked with a neighbour's words
            return part._replace(start=start, end=end)
        return Part(start, end, found["name"], self._link(found["name"]))

    def _is_name(self, text: str) -> bool:
        """Whether a table has just this name. 糖尿病，肾病 is a list, and not 糖尿病肾病."""
        if not self._terms.has_name(text) or (link := self._link(text)).score < 1:
            return False
        is_list = _LIST_MARK.search(text) and not _LIST_MARK.search(link.codes[0].display)
        return not is_list or sum(map(len, find_items(text))) < 2

    def _link(self, text: str, axis: Axis = Axis.ANY) -> Link:
        kind = self._kind
        is_open = kind == Kind.UNKNOWN and self._terms.usual_kinds == {Kind.DISEASE, Kind.PROCEDURE}
        if is_open and not self._terms.has_name(text) and not self._terms.recall(text, kind, ""):
            kind = Kind.PROCEDURE if _reads_as_operation(text) else Kind.DISEASE
        return self._terms.link(text, kind, self._label, count=self._count, axis=axis)

    def _make_part(self, atoms: Sequence[Atom], text: str = "") -> Part:
        start, end = atoms[0].start, atoms[-1].end
        # A sign such as the + of HER2+ is no word, and still belongs to the name.
        if self._text[end : end + 2].rstrip(" ;。,") in ("+", "-"):
            end += 1
        link = self._link(text or self._text[start:end])
        return Part(
            start,
            end,
            text or self._text[start:end],
            link.cap_scores(HIGHEST_SCORE) if text else link,
        )

    def _split_item(self, atoms: list[Atom]) -> list[Part]:
        checkpoint()
        if len(atoms) > 1 and self._is_name(self._text[atoms[0].start : atoms[-1].end]):
            return [self._make_part(atoms)]
        atoms = [piece for atom in atoms for piece in self._cut(atom)]
        # For each number of atoms, the least loss of that many, and their parts.
        best: list[tuple[float, list[Part]]] = [(0.0, [])]
        for end in range(1, len(atoms) + 1):
            choices = []
            for start in range(max(0, end - _MOST_JOINED), end):
                if part := self._join(atoms, start, end):
                    cost = _MARKED_CUT_COST if atoms[start].is_marked else _UNMARKED_CUT_COST
                    choices.append((best[start][0] + cost + _loss(part), [*best[start][1], part]))
            best.append(min(choices, key=lambda choice: choice[0]))
        # A site that shares no head is no diagnosis.
        parts = best[-1][1]
        if len(parts) == 1:
            return parts
        return [part for part in parts if part.link.codes or not self._is_site(part.text)] or parts

    @staticmethod
    def _is_site(text: str) -> bool:
        words = list(standard_lexicon().find_words(text))
        return count_site_words(words, text) == len(words)

    def _cut(self, atom: Atom) -> list[Atom]:
        is_surgical = self._kind == Kind.PROCEDURE or (
            self._kind == Kind.UNKNOWN and _reads_as_operation(self._text[atom.start : atom.end])
        )
        pieces = cut_unmarked(atom, self._text, is_operation=is_surgical)
        if len(pieces) == 1:
            return pieces
        link = self._make_part([atom]).link
        is_explained = link.codes or (link.match and link.match.unexplained < _WORTH_CUTTING)
        return [atom] if is_explained else pieces

    def _join(self, atoms: list[Atom], start: int, end: int) -> Part | None:
        """Returns these atoms as one part, or `None` if no name is for their combination."""
        run = atoms[start:end]
        marks = [place for place, atom in enumerate(run) if place and atom.is_marked]
        part = self._make_part(run)
        if not marks:
            is_alone = len(run) == len(atoms)
            return part if is_alone else self._share_words(part, atoms, start, end)
        if not part.link.match:
            is_known = self._is_name(part.text) or self._terms.recall(
                part.text, self._kind, self._label
            )
            return part if is_known else None
        mention = parse_name(part.text)
        if _is_list(mention, part.link.match.entry):
            return None
        if part.link.codes and is_rewording(mention, part.link.match.entry.name):
            return part
        covered = list_covered(mention, part.link.match.entry.name)
        groups = [
            list_content(parse_name(self._text[run[first].start : run[last - 1].end]))
            for first, last in zip([0, *marks], [*marks, len(run)], strict=True)
        ]
        for group in groups:
            own = group.difference(*(other for other in groups if other is not group))
            if not covered & (own or group):
                return None
        return part

    def _share_words(self, part: Part, atoms: list[Atom], start: int, end: int) -> Part:
        """Returns the part with the words that it shares with a neighbour, if they fit a name."""
        words = [word for atom in atoms[start:end] for word in atom.words]
        if count_site_words(words, self._text) == len(words):
            text = borrow_head(part.text, atoms[end:], atoms[:start], self._text)
            return self._make_part(atoms[start:end], text) if text else part
        for prefix in list_prefixes(part.text, atoms[:start], self._text) if start else ():
            shared = self._make_part(atoms[start:end], f"{prefix} {part.text}")
            if _joins(shared, prefix, part.text):
                return shared
        return part

    def _add_morphology(self, part: Part) -> list[Part]:
        """Gives a tumour a code for its site and one for its cell type, if the tables have both."""
        if not self._terms.has_morphology or part.link.together > 1:
            return [part]
        written = self._text[part.start : part.end]
        ends = [head.end() for head in _TUMOUR.finditer(written)]
        if not ends:
            return [part]
        words = standard_lexicon().find_words(written[: ends[-1]])
        sites = [word for word in words if Role.SITE in word.roles]
        start = sites[-1].end if sites and sites[-1].end < ends[-1] else 0
        # A few cell types are named with their site, as 肝细胞癌 is.
        link = self._link(written[: ends[-1]], Axis.MORPHOLOGY)
        if start and not link.codes:
            link = self._link(written[start : ends[-1]], Axis.MORPHOLOGY)
        else:
            start = 0
        cell_type = Part(part.start + start, part.start + ends[-1], written[start : ends[-1]], link)
        if cell_type.link.score < _LEAST_MORPHOLOGY_SCORE:
            return [part]
        site = part._replace(link=self._link(part.text, Axis.SITE))
        return [site, cell_type] if sites or site.link.codes else [cell_type]


@functools.cache
def _hedged_pattern() -> re.Pattern[str]:
    """Returns a pattern for a name, with any hedges before and after it."""
    words = sorted(standard_lexicon().hedges, key=len, reverse=True)
    hedge = rf"(?<![a-z])(?:{'|'.join(map(re.escape, words))})(?![a-z])"
    ending = rf"[ ,]*{hedge}| ?\((?:{hedge}|\?)\)"
    return re.compile(rf"(?:{hedge}[ :]*)?(?P<name>.+?)(?:{ending})?", re.DOTALL)


def _reads_as_operation(text: str) -> bool:
    """Whether a text of unknown kind names an operation. 胃切除术后 names a state."""
    if "术后" in text:
        return False
    lexicon, name = standard_lexicon(), parse_name(text)
    roles = {lexicon.role(unit) for unit in name.units if unit not in lexicon.also_findings}
    return bool(_SURGERY.search(text) or (is_operation(name) and roles & _SURGICAL_ROLES))


def _loss(part: Part) -> float:
    link = part.link
    if not link.candidates:
        return _UNLINKED_CHARACTER_COST * len(part.text) + _DOUBT_COST
    if not link.match:
        return 0.0
    misfit = link.match.unexplained + _UNSUPPORTED_COST * link.match.unsupported
    return misfit + _DOUBT_COST * (1 - link.score)


def _is_list(mention: Name, entry: Entry) -> bool:
    """Whether findings with only punctuation between them are meant apart, as in 糖尿病，肾病."""
    roles = list(map(standard_lexicon().role, [*mention.units, *entry.name.units]))
    is_joined = Role.LINK in roles or Role.ACTION in roles or entry.origin is Origin.EXAMPLE
    return not is_joined and roles.count(Role.LESION) + roles.count(Role.SUFFIX) > 2


def _joins(part: Part, prefix: str, own: str) -> bool:
    """Whether the part's name has some of the prefix and all its own content, and little else."""
    if not (match := part.link.match):
        return bool(part.link.codes)
    covered = list_covered(parse_name(part.text), match.entry.name)
    has_both = covered & set(parse_name(prefix).units) and covered >= list_content(parse_name(own))
    return match.unsupported < 0.01 and bool(has_both)


def _separate_codes(part: Part) -> Iterator[Part]:
    """Yields the part once for each of the codes that apply together."""
    link = part.link
    if link.together == 1:
        yield part
        return
    for code in link.candidates[: link.together]:
        codes = (code,) if code in link.codes else ()
        candidates = (code, *link.candidates[link.together :])
        yield part._replace(link=link._replace(codes=codes, candidates=candidates, together=1))
