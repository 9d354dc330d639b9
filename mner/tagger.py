"""What the extractor needs of a model. Nothing here depends on how the model is computed."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from mner.records import Kind
from mner.spans import Span

# The head that every model has.
MENTIONS = "mentions"
# The heads that the stages read if a model has them.
ATTRIBUTES = "attributes"
IDENTIFIERS = "identifiers"
ASSERTIONS = "assertions"


class Tagger(Protocol):
    """Finds spans in texts. Any number of threads may call `tag` at once."""

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """The labels of the mentions, in the model's order, each with its kind."""

    @property
    def language(self) -> str:
        """`zh` or `en`, or empty if it is not known."""

    @property
    def batch_characters(self) -> int:
        """How much text a call of `tag` should get, to be at its fastest."""

    @property
    def threads(self) -> int:
        """How many threads a call of `tag` from this thread uses."""

    def use_threads(self, count: int) -> None:
        """Sets `threads` for the calling thread."""

    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        """Returns the spans of each text by the name of their head.

        A head's spans are in order, do not overlap, and count the code points of the text as given.
        """
