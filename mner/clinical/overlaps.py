"""The stage that keeps overlapping spans and unknown labels from changing other mentions' facts."""

import enum
import itertools

from mner.clinical.attributes import is_attribute
from mner.clinical.vocabulary import Vocabulary
from mner.clinical.word_patterns import en, zh
from mner.doc import Doc, Mention
from mner.patterns import lazy_pattern
from mner.records import Kind

# Each round reads the text again. In the last, whatever still overlaps is nested.
_MOST_ROUNDS = 3
_LIST_SEPARATOR = lazy_pattern(rf"[,、/+]|{zh('conjunctions')}|\b{en('conjunctions')}\b")
_KIND_ORDER = {kind: order for order, kind in enumerate(Kind)}


class _Rank(enum.IntEnum):
    """A mention is context only for those of its own rank and later ones."""

    KNOWN = 0
    UNKNOWN = 1
    # Its label is unknown, and its text is a dose, a duration or the like.
    ATTRIBUTE = 2


def separate_mentions(doc: Doc, vocabulary: Vocabulary) -> None:
    """Leaves the doc with mentions of one rank that do not overlap, the longest first.

    A part of a longer name is nested in it, as 肝区 is in 肝区叩击痛. Any other mention goes to a
    side doc, where it takes the place of those that it overlaps.
    """
    ranks = [_rank(doc.text, mention) for mention in doc.mentions]
    has_overlaps = any(b.start < a.end for a, b in itertools.pairwise(doc.mentions))
    if len(set(ranks)) <= 1 and not has_overlaps:
        return
    mentions, cover = doc.mentions, _Cover(doc.text, vocabulary)
    earlier: list[Mention] = []
    for rank in sorted(set(ranks)):
        waiting = [each for each, its in zip(mentions, ranks, strict=True) if its == rank]
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            placed, waiting = cover.place(waiting, nest_all=not rounds_left)
            if not earlier:
                doc.mentions = placed
            elif placed:
                doc.set_aside(placed, context=[each for each in earlier if cover.shows(each)])
            earlier += placed


def _rank(text: str, mention: Mention) -> _Rank:
    if mention.kind is not Kind.UNKNOWN:
        return _Rank.KNOWN
    return _Rank.ATTRIBUTE if is_attribute(text[mention.start : mention.end]) else _Rank.UNKNOWN


class _Cover:
    """The mention that lies on top of each character. Each round is laid over the earlier ones."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._text, self._vocabulary = text, vocabulary
        self._on_top: list[Mention | None] = [None] * (len(text) + 1)
        self._are_names: dict[tuple[int, int], bool] = {}

    def place(self, mentions: list[Mention], nest_all: bool) -> tuple[list[Mention], list[Mention]]:
        """Lays one round. Returns its mentions in order, and those that must wait for the next."""
        placed: dict[int, Mention] = {}  # by `id`, since two mentions may be equal as spans
        waiting: list[Mention] = []
        for mention in sorted(mentions, key=_precedence):
            below = self._on_top[_extent(mention)]
            rival = next((each for each in below if each and id(each) in placed), None)
            if (host := below[0]) and self._is_part_of(mention, host):
                host.nested.append(mention)
            elif rival:
                (rival.nested if nest_all else waiting).append(mention)
            else:
                placed[id(mention)] = mention
                self._on_top[_extent(mention)] = [mention] * len(below)
        return sorted(placed.values(), key=lambda mention: mention.start), waiting

    def shows(self, mention: Mention) -> bool:
        """Whether no later mention lies over any of this one."""
        return all(each is mention for each in self._on_top[_extent(mention)])

    def _is_part_of(self, mention: Mention, host: Mention) -> bool:
        if (mention.start, mention.end) == (host.start, host.end):
            return mention.kind is host.kind
        return mention.end <= host.end and self._is_name(host.start, host.end)

    def _is_name(self, start: int, end: int) -> bool:
        """Whether a range is one name, and not a list or a phrase with a cue in it."""
        if (start, end) not in self._are_names:
            text, meanings = self._text[start:end], self._vocabulary.meanings
            has_cue = any(meanings[cue.label].is_cue for cue in self._vocabulary.cues.find(text))
            self._are_names[start, end] = not has_cue and not _LIST_SEPARATOR.search(text)
        return self._are_names[start, end]


def _precedence(mention: Mention) -> tuple[int, int, int, str]:
    """Puts the longest first, and settles ties whatever order the spans came in."""
    return mention.start - mention.end, _KIND_ORDER[mention.kind], mention.start, mention.label


def _extent(mention: Mention) -> slice:
    """Returns at least one character, since normalising can leave a span of spaces with none."""
    return slice(mention.start, max(mention.end, mention.start + 1))
