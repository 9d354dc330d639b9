"""The stage that keeps nested spans and unknown labels from changing other mentions' facts."""

import enum
import itertools

from mner.clinical.attributes import is_attribute
from mner.doc import Doc, Mention
from mner.records import Kind


class _Rank(enum.IntEnum):
    """A mention is context only for those of its own rank and later ones."""

    KNOWN = 0
    UNKNOWN = 1
    # Its label is unknown, and its text is a dose, a duration or the like.
    ATTRIBUTE = 2


def separate_mentions(doc: Doc) -> None:
    """Leaves the doc with mentions of one rank that do not overlap.

    A mention that overlaps a longer one of its rank, or lies inside any, becomes nested in that
    one. Each later rank goes to a side doc, with the earlier ranks for context.
    """
    ranks = [_rank(doc.text, mention) for mention in doc.mentions]
    has_overlaps = any(b.start < a.end for a, b in itertools.pairwise(doc.mentions))
    if len(set(ranks)) <= 1 and not has_overlaps:
        return
    # The outer mention over each character. A later rank takes over from an earlier one.
    owners: list[Mention | None] = [None] * (len(doc.text) + 1)
    mentions, earlier = doc.mentions, list[Mention]()
    for rank in sorted(set(ranks)):
        group = [each for each, its_rank in zip(mentions, ranks, strict=True) if its_rank == rank]
        outer = _nest(group, owners)
        if earlier:
            uncovered = [m for m in earlier if all(each is m for each in owners[_extent(m)])]
            doc.set_aside(outer, context=uncovered)
        else:
            doc.mentions = outer
        earlier += outer


def _rank(text: str, mention: Mention) -> _Rank:
    if mention.kind is not Kind.UNKNOWN:
        return _Rank.KNOWN
    return _Rank.ATTRIBUTE if is_attribute(text[mention.start : mention.end]) else _Rank.UNKNOWN


def _nest(group: list[Mention], owners: list[Mention | None]) -> list[Mention]:
    """Nests each mention that must be, enters the others in `owners`, and returns those."""
    outer: dict[int, Mention] = {}  # by `id`, since spans of different ranks may be equal
    for mention in sorted(group, key=_precedence):
        covering = owners[_extent(mention)]
        hosts = (
            each
            for each in covering
            if each
            and (id(each) in outer or each.start <= mention.start <= mention.end <= each.end)
        )
        if host := next(hosts, None):
            host.nested.append(mention)
        else:
            outer[id(mention)] = mention
            owners[_extent(mention)] = [mention] * len(covering)
    return sorted(outer.values(), key=lambda mention: mention.start)


def _precedence(mention: Mention) -> tuple[int, bool, int, str]:
    """Puts the longest first, and settles ties whatever order the spans came in."""
    return mention.start - mention.end, mention.kind is Kind.ANATOMY, mention.start, mention.label


def _extent(mention: Mention) -> slice:
    """Returns at least one character, since normalising can leave a span of spaces with none."""
    return slice(mention.start, max(mention.end, mention.start + 1))
