"""The settings of a training run."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class AugmentationSettings:
    """Each is a probability."""

    # A mention gives way to another of its label, so that the context has to carry the label.
    swap_mention: float = 0.25
    # A token is hidden, so that unknown characters do no harm.
    hide_token: float = 0.02
    # A passage's lines are broken at a fixed width, inside words too.
    hard_wrap: float = 0.15
    # A passage has white space where it had punctuation.
    drop_punctuation: float = 0.1
    # A passage brings with it a bare list of mentions, one to a line.
    add_list: float = 0.2
    # A passage is a few words long, as some records are.
    short_passage: float = 0.25


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = 20
    # Training stops after this many epochs without a better dev score.
    patience: int = 8
    seed: int = 0
    # Over all processes together.
    batch_tokens: int = 1536
    # Batches hold passages of like length, which spares an LSTM its padding.
    length_buckets: bool = True
    learning_rate: float = 2e-3
    # By default, what suits the encoder's size.
    encoder_learning_rate: float | None = None
    weight_decay: float = 0.05
    augmentation: AugmentationSettings = field(default_factory=AugmentationSettings)
