"""Finds the places where a field of diagnoses or operations may be cut."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.clinical.codes.lexicon import Role, Word, standard_lexicon
from mner.clinical.codes.names import DETAILS, SLIGHT
from mner.clinical.codes.spelling import HAN
from mner.patterns import lazy_pattern

_ASIDE = lazy_pattern(r"\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\]|【[^【】]*】")
_NUMBERING = r"(?<![a-z\d.\-/~、])\d{1,2}[.、)](?:(?!\d)|(?<=\.)(?=\d[型级度期]))|[①-⑳]"
# Nothing is joined across these.
_STOP = lazy_pattern(rf"[;。\n?|]|(?:^|(?<=[ ;。\n,?术病症炎癌瘤])){_NUMBERING}|\.(?= |$|[{HAN}])")
_LEADING_NUMBER = lazy_pattern(
    rf"\(\d{{1,2}}\)|[{HAN}a-z ]{{0,12}}(?:诊断|名称|diagnos[ie]s|procedures?) ?:"
)
_MARK = lazy_pattern(rf"(?<![\dⅰ-ⅹⅠ-Ⅹ])[,、]|[,、](?![\dⅰ-ⅹⅠ-Ⅹ])|\+|(?<=[{HAN}])[ /:](?=[{HAN}])")
_NOT_JOINING = frozenset({"或", "or", "引起", "所致", "导致", "由于", "致"})
_ENDS_OF_FINDINGS = frozenset({Role.LESION, Role.HISTOLOGY, Role.SUFFIX, Role.STAGE})
_NO_CONTENT = DETAILS | SLIGHT | {Role.NUMBER, Role.FILLER, Role.UNSPECIFIED, Role.OTHER}
_POSITIONS = frozenset("上下中前后内外区叶段多")


class Atom(NamedTuple):
    """A run of words that is never cut.

    Attributes:
        is_marked: Whether punctuation or a word such as 伴 separates it from the one before.
    """

    words: Sequence[Word]
    is_marked: bool = True

    @property
    def start(self) -> int:
        """The offset of its first word."""
        return self.words[0].start

    @property
    def end(self) -> int:
        """The offset after its last word."""
        return self.words[-1].end


def find_items(text: str) -> Iterator[list[Atom]]:
    """Yields the atoms of each numbered item or sentence of a normalised field."""
    # An aside is one word of no role, so that nothing in it is cut off.
    masked = _ASIDE.sub(lambda aside: "\0" * len(aside[0]), text)
    bounds = [0, *(at for stop in _STOP.finditer(masked) for at in stop.span()), len(text)]
    for start, end in zip(bounds[::2], bounds[1::2], strict=True):
        start += len(text[start:end]) - len(text[start:end].lstrip())
        if number := _LEADING_NUMBER.match(text, start, end):
            start = number.end()
        if atoms := _join_details(list(_cut_at_marks(masked, start, end))):
            yield atoms


def _cut_at_marks(masked: str, start: int, end: int) -> Iterator[Atom]:
    item = masked[start:end]
    asides = (Word(*aside.span(), (Role.FILLER,)) for aside in re.finditer("\0+", item))
    words: list[Word] = []
    for word in sorted([*standard_lexicon().find_words(item), *asides]):
        word = Word(word.start + start, word.end + start, word.roles)
        is_link = word.roles == (Role.LINK,) and masked[word.start : word.end] not in _NOT_JOINING
        mark = _MARK.search(masked, words[-1].end, word.start + 1) if words else None
        if words and (is_link or (mark and mark.start() < word.start)):
            yield Atom(words)
            words = []
        if not is_link:
            words.append(word)
    if words:
        yield Atom(words)


def _join_details(atoms: list[Atom]) -> list[Atom]:
    """Joins an atom such as 重度 or 横切口 to its neighbour, since it names nothing by itself."""
    joined: list[Atom] = []
    for atom in atoms:
        if joined and not (has_content(atom.words) and has_content(joined[-1].words)):
            joined[-1] = Atom([*joined[-1].words, *atom.words])
        else:
            joined.append(atom)
    return joined


def has_content(words: Sequence[Word]) -> bool:
    """Whether the words are more than details."""
    return any(role not in _NO_CONTENT for word in words for role in word.roles)


def cut_unmarked(atom: Atom, text: str, *, is_operation: bool) -> list[Atom]:
    """Cuts an atom wherever one name may end and the next begin, as in 高血压糖尿病."""
    pieces = [[atom.words[0]]]
    for place, (before, word) in enumerate(itertools.pairwise(atom.words), start=1):
        if is_operation:
            is_end = text[before.end - 1] == "术"
        else:
            is_end = not _ENDS_OF_FINDINGS.isdisjoint(before.roles[-1:])
            is_end &= word.roles[:1] not in ((Role.SUFFIX,), (Role.STAGE,), (Role.FILLER,))
            is_end &= text[word.end - 1] != "型"
            is_end |= before.roles[-1:] == word.roles[:1] == (Role.SITE,)
        if is_end and has_content(pieces[-1]) and has_content(atom.words[place:]):
            pieces.append([])
        pieces[-1].append(word)
    return [Atom(words, atom.is_marked and not place) for place, words in enumerate(pieces)]


def count_site_words(words: Sequence[Word], text: str) -> int:
    """Returns how many of the first words only say where, or 0 if no site is among them."""

    def says_where(word: Word) -> bool:
        is_position = text[word.start : word.end] in _POSITIONS
        return is_position or all(role is Role.SITE or role in _NO_CONTENT for role in word.roles)

    leading = list(itertools.takewhile(says_where, words))
    return len(leading) if any(Role.SITE in word.roles for word in leading) else 0
