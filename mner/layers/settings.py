"""The types of the layers' settings, with the limits that msgspec checks. Needs no torch."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

# A description completes the message "NAME must be ...".
Count = Annotated[int, Meta(ge=1, lt=2**32, description="a whole number from 1")]
CountOrZero = Annotated[int, Meta(ge=0, lt=2**32, description="a whole number from 0")]
NonNegative = Annotated[float, Meta(ge=0, description="a number from 0")]
Probability = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]

Cell = Literal["sru", "lstm", "none"]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table in a recipe or a config. It cannot be changed, and an unknown name is an error."""


class EncoderSettings(Table, frozen=True, kw_only=True):
    """The shape of an encoder, and how it reads a text."""

    vocabulary: Count
    unknown_id: CountOrZero
    positions: Count
    embedding_width: Count
    # Whether the embeddings are projected to the layers' width, as in ALBERT and small ELECTRAs.
    is_factorised: bool
    width: Count
    heads: Count
    feed_forward_width: Count
    # The layer that each pass goes through: ALBERT repeats one, and BERT has one for each.
    passes: list[CountOrZero]
    activation: str
    norm_epsilon: NonNegative
    dropout: Probability
    # Whether a token's pieces include the space before it, as in byte-level BPE and SentencePiece.
    reads_spaces: bool = False
    # Whether the encoder is shown capitals, even if the model's lexicon is in lower case.
    keeps_case: bool = False
