"""Splits a field into its diagnoses or operations, as the term tables would have it.

The field is cut into atoms. Of all ways to join them again, the one whose names fit best wins.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.cancellation import checkpoint
from mner.clinical.codes.atoms import Atom, count_site_words, cut_unmarked, find_items
from mner.clinical.codes.entries import Entry, Origin
from mner.clinical.codes.lexicon import Role, standard_lexicon
from mner.clinical.codes.names import DETAILS, SLIGHT, Name, is_rewording, list_covered, parse_name
from mner.clinical.codes.ranking import HIGHEST_SCORE
from mner.clinical.codes.terms import Axis, Link, Terms
from mner.records import Kind

_MOST_JOINED = 4
# A part's loss is the weight that its name leaves unexplained, plus these.
_UNSUPPORTED_COST = 0.7
_DOUBT_COST = 0.3
_UNLINKED_CHARACTER_COST = 0.4
_MARKED_CUT_COST, _UNMARKED_CUT_COST = 0.25, 0.35
# A name that leaves less than this unexplained is not searched for a second one.
_WORTH_CUTTING = 0.35
# What a part with shared words may lose, and still be preferred to the bare part.
_SHARING_ALLOWANCE = 0.15
_LEAST_MORPHOLOGY_SCORE = 0.4
_TUMOUR = re.compile("(?<!肿)(?<![动静]脉)[癌瘤]$")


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
        items = list(find_items(self._text))
        if not items:
            return []
        whole = items[0][0].start, items[-1][-1].end
        if self._terms.recall(self._text, self._kind, self._label):
            return list(_separate_codes(Part(*whole, self._text, self._link(self._text))))
        parts: list[Part] = []
        for atoms in [[a for item in items for a in item]] if self._is_listed(items) else items:
            checkpoint()
            for part in self._split_item(atoms):
                for each in self._add_morphology(part):
                    parts += _separate_codes(each)
        return parts

    def _is_listed(self, items: list[list[Atom]]) -> bool:
        """Whether several items are one name of a table, which has a full stop in it, say."""
        return len(items) > 1 and self._terms.has_name(self._text)

    def _link(self, text: str, axis: Axis = Axis.ANY) -> Link:
        return self._terms.link(text, self._kind, self._label, count=self._count, axis=axis)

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
        if len(atoms) > 1 and self._terms.has_name(self._text[atoms[0].start : atoms[-1].end]):
            whole = self._make_part(atoms)
            if whole.link.codes:
                return [whole]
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
        is_operation = self._kind == Kind.PROCEDURE or (
            self._kind == Kind.UNKNOWN and any(Role.ACTION in word.roles for word in atom.words)
        )
        pieces = cut_unmarked(atom, self._text, is_operation=is_operation)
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
            return part if part.link.codes else None
        mention = parse_name(part.text)
        if _is_list(mention, part.link.match.entry):
            return None
        if part.link.codes and is_rewording(mention, part.link.match.entry.name):
            return part
        covered = list_covered(mention, part.link.match.entry.name)
        groups = [
            self._list_content(run[first].start, run[last - 1].end)
            for first, last in zip([0, *marks], [*marks, len(run)], strict=True)
        ]
        for group in groups:
            own = group.difference(*(other for other in groups if other is not group))
            if not covered & (own or group):
                return None
        return part

    def _list_content(self, start: int, end: int) -> set[str]:
        role = standard_lexicon().role
        units = parse_name(self._text[start:end]).units
        return {unit for unit in units if role(unit) not in DETAILS and role(unit) not in SLIGHT}

    def _share_words(self, part: Part, atoms: list[Atom], start: int, end: int) -> Part:
        """Returns the part with the words that it shares with a neighbour, if they fit a name."""
        words = [word for atom in atoms[start:end] for word in atom.words]
        if count_site_words(words, self._text) == len(words):
            text = self._borrow_head(part, atoms[end:], atoms[:start])
            return self._make_part(atoms[start:end], text) if text else part
        if not start or not atoms[start].is_marked:
            return part
        for prefix in self._list_prefixes(
            atoms[:start], has_site=any(Role.SITE in w.roles for w in words)
        ):
            shared = self._make_part(atoms[start:end], prefix + part.text)
            if _uses(shared, prefix) and _loss(shared) <= _loss(part) + _SHARING_ALLOWANCE:
                return shared
        return part

    def _borrow_head(self, part: Part, following: list[Atom], preceding: list[Atom]) -> str:
        """Completes a bare site from its list, as 肝 in 肝、骨转移 or 颈 in 颈胸腰椎骨折."""
        for atom in following:
            sites = count_site_words(atom.words, self._text)
            if not sites:
                break
            if sites < len(atom.words):
                cut = atom.words[sites].start
                ending = self._text[atom.words[sites - 1].end - 1]
                completed = standard_lexicon().wordings.get(part.text[-1] + ending)
                gap = " " if part.text.isascii() else ending if completed else ""
                return part.text + gap + self._text[cut : atom.end]
        for atom in reversed(preceding):
            head = [word for word in atom.words if Role.SITE not in word.roles]
            if len(head) < len(atom.words) and any(Role.LESION in word.roles for word in head):
                return " ".join([part.text, *(self._text[word.start : word.end] for word in head)])
        return ""

    def _list_prefixes(self, preceding: list[Atom], *, has_site: bool) -> Iterator[str]:
        """Yields the site of the part before, as in 肾结石伴积水, and then the item's approach."""
        for atom in reversed(preceding) if not has_site else ():
            if sites := count_site_words(atom.words, self._text):
                yield self._text[atom.start : atom.words[sites - 1].end] + " "
                break
        for word in preceding[0].words:
            if Role.APPROACH in word.roles:
                yield self._text[word.start : word.end] + " "
                break

    def _add_morphology(self, part: Part) -> list[Part]:
        """Gives a tumour a code for its site and one for its cell type, if the tables have both."""
        if not self._terms.has_morphology or part.link.together > 1:
            return [part]
        words = list(standard_lexicon().find_words(self._text[part.start : part.end]))
        heads = [w for w in words if _TUMOUR.search(self._text[part.start :][w.start : w.end])]
        if not heads:
            return [part]
        end = part.start + heads[-1].end
        sites = [word for word in words if word.end <= heads[-1].start and Role.SITE in word.roles]
        starts = [part.start, *(part.start + word.end for word in sites[-1:])]
        cells = [
            Part(
                start,
                end,
                self._text[start:end],
                self._link(self._text[start:end], Axis.MORPHOLOGY),
            )
            for start in starts
        ]
        cell_type = cells[0] if cells[0].link.score == 1 else cells[-1]
        if cell_type.link.score < _LEAST_MORPHOLOGY_SCORE:
            return [part]
        site = part._replace(link=self._link(part.text, Axis.SITE))
        return [site, cell_type] if sites or site.link.codes else [cell_type]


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


def _uses(part: Part, prefix: str) -> bool:
    """Whether the part's name has some of the prefix, and nothing that the part lacks."""
    if not (match := part.link.match):
        return bool(part.link.codes)
    covered = list_covered(parse_name(part.text), match.entry.name)
    return match.unsupported < 0.01 and not covered.isdisjoint(parse_name(prefix).units)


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
