"""Fine-tunes a pre-trained BERT on our notes, to label other text for the student."""

from collections.abc import Sequence
from pathlib import Path

import torch
from msgspec.structs import replace

from mner.clinical.kinds import guess_kind
from mner.layers.encoder import Encoder
from mner.layers.settings import Table
from mner.models.architectures import build_model
from mner.models.backbone import EncoderBackbone
from mner.models.config import HeadConfig, ModelConfig, build_featurizer
from mner.models.model import Model
from mner.models.pretrained import load_pretrained
from mner.models.settings import AbsHdlSettings
from mner.models.storage import load_model, save_model
from mner.tagger import MENTIONS
from mner.text.language import Language
from mner.training.settings import TrainingSettings
from recipes.clinical.corpus import LabelledText, head_labels
from recipes.clinical.examples import cut_passages, to_example
from recipes.clinical.training import train

_SETTINGS = AbsHdlSettings(
    split_digits=True,
    window=192,
    margin=12,
    dropout=0.1,
    inter_attention=False,
    recurrent_width=128,
    soft_attention=False,
)
_LONGEST_PASSAGE = 150


class TeacherSettings(Table, frozen=True, kw_only=True):
    language: Language
    # A `transformers` BERT. The teacher keeps its first `layers`, and does not train the lowest.
    encoder: str
    layers: int
    fixed_layers: int


def train_teacher(
    folder: Path,
    *,
    settings: TeacherSettings,
    earlier: Path | None,
    notes: Sequence[LabelledText],
    training: TrainingSettings,
) -> None:
    """Saves a teacher in `folder`. It goes on from the teacher in `earlier`, if one is given."""
    model = load_model(earlier) if earlier else _new_teacher(settings)
    encoder = encoder_of(model)
    for fixed in (encoder.pieces, encoder.positions, encoder.norm):
        fixed.requires_grad_(False)
    encoder.layers[: settings.fixed_layers].requires_grad_(False)
    examples = [to_example(note, model) for note in notes]
    train(
        model,
        lambda rng: (
            part for each in examples for part in cut_passages(each, _LONGEST_PASSAGE, rng)
        ),
        training,
        folder,
    )
    save_model(model, folder)


def encoder_of(model: Model) -> Encoder:
    assert isinstance(model.backbone, EncoderBackbone)
    return model.backbone.encoder


def _new_teacher(settings: TeacherSettings) -> Model:
    encoder, piece_tokenizer = load_pretrained(settings.encoder)
    encoder.settings = replace(encoder.settings, passes=list(range(settings.layers)))
    del encoder.layers[settings.layers :]
    labels = head_labels(settings.language)
    config = ModelConfig(
        architecture="abs-hdl",
        language=settings.language,
        heads={head: HeadConfig(labels=each) for head, each in labels.items()},
        kinds={label: guess_kind(label) for label in labels[MENTIONS]},
        settings=_SETTINGS,
        encoder=encoder.settings,
    )
    torch.manual_seed(0)
    return build_model(config, build_featurizer(config, [], piece_tokenizer), encoder)
