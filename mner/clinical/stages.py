"""Runs the stages over one record's mentions. All offsets here are code points."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from mner.clinical.assertion import Reading
from mner.clinical.attributes import Linker
from mner.clinical.codes import Terms
from mner.clinical.names import find_names
from mner.clinical.prose import Prose
from mner.clinical.sections import Heading, find_headings
from mner.clinical.vocabulary import UNKNOWN, Vocabulary, standard_vocabulary
from mner.records import Entity, Options

# Start, end, label and score.
Mention = tuple[int, int, str, float]


class Stages:
    def __init__(self, vocabulary: Vocabulary | None = None, terms: Terms | None = None) -> None:
        self._vocabulary = vocabulary or standard_vocabulary()
        self._terms = terms

    def trim(self, text: str, mentions: Sequence[Mention]) -> list[Mention]:
        """Cuts cues and headings off a model's mentions, and drops those with nothing left."""
        if not mentions:
            return []
        starts, ends, labels, _ = zip(*mentions, strict=True)
        prose = Prose(text, starts, ends)
        kinds = "".join(map(self._vocabulary.kind_of, labels))
        names = find_names(prose, kinds, self._vocabulary)
        return [
            (*prose.source_span(*name), label, score)
            for name, (_, _, label, score) in zip(names, mentions, strict=True)
            if name
        ]

    def entities(self, text: str, mentions: Sequence[Mention], options: Options) -> list[Entity]:
        """Returns the mentions, sorted by their starts, with their facts.

        A span that is nested, or has an unknown label, is not context for the others.
        """
        known = [each for each in mentions if self._vocabulary.kind_of(each[2]) != UNKNOWN]
        outer = _outermost(known)
        facts: dict[Mention, Entity] = {}
        for context in (outer, _outermost(mentions), mentions):
            if any(each not in facts for each in context):
                entities = self._entities(text, context, options)
                facts = dict(zip(context, entities, strict=True)) | facts
        return [facts[each] for each in mentions]

    def _entities(self, text: str, mentions: Sequence[Mention], options: Options) -> list[Entity]:
        if not mentions:
            return []
        starts, ends, labels, scores = zip(*mentions, strict=True)
        quotes = [text[start:end] for start, end, _, _ in mentions]
        off: Any = repeat(None)
        sections = assertions = attributes = codes = off
        if not (options.skip_sections and options.skip_assertion and options.skip_attributes):
            vocabulary = self._vocabulary
            prose = Prose(text, starts, ends)
            kinds = "".join(map(vocabulary.kind_of, labels))
            headings = find_headings(prose, kinds, vocabulary)
            under = _headings_over(prose.starts, headings)
            if not options.skip_sections:
                sections = [heading.section if heading else "" for heading in under]
            if not options.skip_assertion:
                assertions = Reading(prose, kinds, headings, vocabulary.cues).assertions(under)
            if not options.skip_attributes:
                attributes = Linker(prose, kinds).attributes()
        if self._terms is not None and not options.skip_codes:
            codes = map(self._terms.candidates, quotes, labels)
        facts = sections, assertions, attributes, codes
        return list(map(Entity, starts, ends, quotes, labels, scores, *facts))


def _outermost(mentions: Sequence[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda each: (each[0], -each[1])):
        if not kept or mention[0] >= kept[-1][1]:
            kept.append(mention)
    return kept


def _headings_over(starts: Sequence[int], headings: Sequence[Heading]) -> list[Heading | None]:
    under: list[Heading | None] = []
    for current, following in zip([None, *headings], headings, strict=False):
        under += [current] * (bisect_left(starts, following.start) - len(under))
    return under + [headings[-1] if headings else None] * (len(starts) - len(under))
