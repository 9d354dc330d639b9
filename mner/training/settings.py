"""The settings of a training run."""

from typing import Annotated, Literal

import msgspec

from mner.layers.settings import Count, CountOrZero, NonNegative, Probability, Table

Positive = Annotated[float, msgspec.Meta(gt=0, description="a number above 0")]
Share = Annotated[float, msgspec.Meta(gt=0, le=1, description="a number above 0, up to 1")]
# An epoch's batches are all held in memory.
Passes = Annotated[int, msgspec.Meta(ge=1, le=20, description="a whole number from 1 to 20")]


class AugmentationSettings(Table, frozen=True, kw_only=True):
    """The probability of each way in which a training passage is varied."""

    # A mention is replaced by another of its label, so that the context has to carry the label.
    swap_mention: Probability = 0.25
    # A token is hidden, so that unknown characters do no harm.
    hide_token: Probability = 0.02
    # A passage's lines are broken at a fixed width, inside words too.
    hard_wrap: Probability = 0.15
    # A passage has white space where it had punctuation.
    drop_punctuation: Probability = 0.1
    # A passage is followed by a bare list of mentions, one to a line.
    add_list: Probability = 0.2
    # A passage is a few words long, as some records are.
    short_passage: Probability = 0.25


class TrainingSettings(Table, frozen=True, kw_only=True):
    """The `[training]` table of a recipe."""

    epochs: Count = 20
    # How many times an epoch reads the training set. With more, the dev set is scored less often.
    passes_per_epoch: Passes = 1
    # Training stops after this many epochs without a better dev score.
    patience: Count = 8
    seed: CountOrZero = 0
    # Over all processes together.
    batch_tokens: Count = 1536
    # Batches hold passages of similar length, so that an LSTM needs little padding.
    length_buckets: bool = True
    learning_rate: NonNegative = 2e-3
    # By default, what suits the encoder's size.
    encoder_learning_rate: NonNegative | None = None
    # Each layer of the encoder learns at this share of the rate of the layer above it.
    layer_decay: Share = 1.0
    weight_decay: NonNegative = 0.05
    augmentation: AugmentationSettings = msgspec.field(default_factory=AugmentationSettings)


class FineTuningSettings(Table, frozen=True, kw_only=True):
    """The `[fine_tuning]` table of a recipe. It applies with `--init`."""

    # Whether the model keeps the labels that the training set does not use. With `auto` it does,
    # unless the training set has a label that it does not have, or is in another language.
    labels: Literal["auto", "keep", "replace"] = "auto"
    # How far its mentions may move on other wards. 1 costs up to about a point, and `inf` is free.
    drift: Positive = 1.0
    # Without it nothing is held to the start, and the model loses every head but the mentions.
    rehearsal: bool = True
