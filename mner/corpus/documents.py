"""An annotated document, whatever format it came in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A labelled half-open range, of code points or of tokens."""

    start: int
    end: int
    label: str

    def holds(self, other: "Span") -> bool:
        return self.label == other.label and self.start <= other.start and other.end <= self.end


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    spans: tuple[Span, ...]
    # Stretches that may hold unmarked entities of their label. Training accepts either answer.
    uncertain: tuple[Span, ...] = ()
    # Those of `spans` whose offsets point at other text than the file says they do.
    misplaced: frozenset[Span] = frozenset()
    # File and line, for messages.
    origin: str = ""

    def relabelled(self, names: Mapping[str, str]) -> "Document":
        def renamed(span: Span) -> Span:
            return replace(span, label=names.get(span.label, span.label))

        return replace(
            self,
            spans=tuple(map(renamed, self.spans)),
            uncertain=tuple(map(renamed, self.uncertain)),
            misplaced=frozenset(map(renamed, self.misplaced)),
        )
