"""The one type for a labelled range, from the corpus readers to the tagger and the stages."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A labelled half-open range of code points or tokens. Comparisons ignore the score."""

    start: int
    end: int
    label: str = ""
    score: float = field(default=1.0, compare=False)

    def holds(self, other: "Span") -> bool:
        """Whether `other` has the same label and lies within this span."""
        return self.label == other.label and self.start <= other.start and other.end <= self.end
