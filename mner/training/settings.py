"""The settings of a training run. Needs no torch, so `--help` can show their defaults."""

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


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = 20
    # Training stops after this many epochs without a better dev score.
    patience: int = 8
    seed: int = 0
    batch_tokens: int = 1536
    learning_rate: float = 2e-3
    encoder_learning_rate: float = 6e-4
    weight_decay: float = 0.05
    augmentation: AugmentationSettings = field(default_factory=AugmentationSettings)
