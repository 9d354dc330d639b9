"""An annotated document, whatever format it came in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mner.spans import Span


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
    # Entities in several fragments, each fragment in order. They are not in `spans`.
    discontinuous: tuple[tuple[Span, ...], ...] = ()
    # Those of `spans` whose tags break their scheme, as does an `I-` that follows `O`.
    mistagged: frozenset[Span] = frozenset()
    # File and line of each span or first fragment, in formats that give it a line of its own.
    origins: Mapping[Span, str] = field(default_factory=dict, compare=False, repr=False)
    # The text that the file gives for each span or first fragment, in formats that repeat it.
    quotes: Mapping[Span, str] = field(default_factory=dict, compare=False, repr=False)
    # False for a task that nobody has annotated. It has no spans, but may well have entities.
    is_annotated: bool = True

    @property
    def entities(self) -> list[tuple[Span, ...]]:
        """All the gold, each entity as its fragments."""
        return [*((span,) for span in self.spans), *self.discontinuous]

    def rename_labels(self, names: Mapping[str, str]) -> "Document":
        """Returns the document with each label in `names` replaced by its new name."""
        if not names:
            return self

        def rename(span: Span) -> Span:
            return replace(span, label=names.get(span.label, span.label))

        return replace(
            self,
            spans=tuple(map(rename, self.spans)),
            uncertain=tuple(map(rename, self.uncertain)),
            misplaced=frozenset(map(rename, self.misplaced)),
            discontinuous=tuple(tuple(map(rename, each)) for each in self.discontinuous),
            mistagged=frozenset(map(rename, self.mistagged)),
            origins={rename(span): origin for span, origin in self.origins.items()},
            quotes={rename(span): quote for span, quote in self.quotes.items()},
        )
