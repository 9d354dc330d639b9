"""Counts what a corpus holds, and finds the entities that a tagger cannot give as they stand."""

import enum
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mner.corpus.documents import Document
from mner.spans import Span
from mner.text.tokens import tokenize


class Flaw(enum.StrEnum):
    NESTED = "nested"
    DISCONTINUOUS = "discontinuous"
    MISALIGNED = "misaligned"
    MISTAGGED = "mistagged"
    DUPLICATE = "duplicate"


@dataclass(frozen=True, slots=True)
class Finding:
    origin: str
    start: int
    end: int
    label: str
    kind: Flaw
    cause: str


@dataclass(frozen=True)
class Audit:
    documents: int
    characters: int
    labels: dict[str, int]
    findings: tuple[Finding, ...]

    @property
    def counts(self) -> dict[str, int]:
        flaws = Counter(finding.kind for finding in self.findings)
        return {
            "documents": self.documents,
            "characters": self.characters,
            "entities": sum(self.labels.values()),
            **{flaw.value: flaws[flaw] for flaw in Flaw},
        }


def audit(documents: Sequence[Document]) -> Audit:
    labels = Counter(entity[0].label for each in documents for entity in each.entities)
    findings = (
        Finding(
            document.origins.get(entity[0], document.origin),
            entity[0].start,
            entity[-1].end,
            entity[0].label,
            kind,
            cause,
        )
        for document in documents
        for entity, kind, cause in sorted(_flaws(document))
    )
    characters = sum(len(document.text) for document in documents)
    return Audit(len(documents), characters, dict(labels.most_common()), tuple(findings))


def _flaws(document: Document) -> Iterator[tuple[tuple[Span, ...], Flaw, str]]:
    _, places = tokenize(document.text)
    starts, ends = set(places.starts.tolist()), set(places.ends.tolist())
    entities = Counter(document.entities)
    for entity, times in entities.items():
        yield from [(entity, Flaw.DUPLICATE, "is stated again")] * (times - 1)
        if len(entity) > 1:
            yield entity, Flaw.DISCONTINUOUS, f"has {len(entity)} fragments"
        if entity[0] in document.mistagged:
            yield entity, Flaw.MISTAGGED, "lacks its opening or closing tag"
        quote = document.text[entity[0].start : entity[-1].end]
        if entity[0] in document.misplaced:
            yield entity, Flaw.MISALIGNED, "quotes other text than its offsets hold"
        elif quote != quote.strip():
            yield entity, Flaw.MISALIGNED, "begins or ends with white space"
        elif entity[0].start not in starts or entity[-1].end not in ends:
            yield entity, Flaw.MISALIGNED, "cuts a word or number"
    for entity, other in _overlaps(list(entities)).items():
        is_inside = other.start <= entity[0].start and entity[-1].end <= other.end
        place = f"{other.label} [{other.start}, {other.end})"
        yield entity, Flaw.NESTED, f"lies in {place}" if is_inside else f"overlaps {place}"


def _overlaps(entities: Sequence[tuple[Span, ...]]) -> dict[tuple[Span, ...], Span]:
    """Maps each entity that starts within another to the fragment that it starts in."""
    parts = [(part, entity) for entity in entities for part in entity]
    found, farthest = {}, Span(0, 0, "")
    for part, entity in sorted(parts, key=lambda pair: (pair[0].start, -pair[0].end)):
        if part.start < farthest.end:
            found[entity] = farthest
        if part.end > farthest.end:
            farthest = part
    return found
