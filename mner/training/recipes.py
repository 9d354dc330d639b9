"""Assembles an untrained model for a corpus."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mner.corpus.documents import Document
from mner.layers.encoder import Encoder
from mner.models.abs_hdl import AbsHdl, AbsHdlSettings
from mner.models.catalogue import DEFAULT_MODEL, locate
from mner.models.pretrained import load_pretrained
from mner.models.storage import load_model
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.training.settings import TrainingSettings

# Encoders this wide forget their pre-training at the rate that suits a small one.
_LARGE_ENCODER_WIDTH = 512
_LARGE_ENCODER_LEARNING_RATE = 4e-5


@dataclass(frozen=True)
class Ingredients:
    """What ABS-HDL knows before it meets any label."""

    encoder: Encoder
    speller: Speller
    words: Sequence[str]
    word_vectors: Tensor


def default_ingredients(encoder_name: str | None = None) -> Ingredients:
    """The bundled model's lexicon, and its encoder unless another is named."""
    bundled = load_model(locate(DEFAULT_MODEL))
    encoder, speller = (
        load_pretrained(encoder_name) if encoder_name else (bundled.encoder, bundled.speller)
    )
    return Ingredients(encoder, speller, bundled.lexicon.words, bundled.word_vectors.weight)


def assemble(ingredients: Ingredients, train: Sequence[Document], seed: int) -> AbsHdl:
    torch.manual_seed(seed)
    labels = sorted({span.label for each in train for span in (*each.spans, *each.uncertain)})
    settings = AbsHdlSettings(word_width=ingredients.word_vectors.shape[1])
    lexicon = Lexicon(ingredients.words, settings.lowercase)
    model = AbsHdl(labels, settings, ingredients.encoder, ingredients.speller, lexicon)
    model.word_vectors.weight.copy_(ingredients.word_vectors)
    return model


def suited_to(encoder: Encoder, settings: TrainingSettings) -> TrainingSettings:
    if encoder.settings.width < _LARGE_ENCODER_WIDTH:
        return settings
    return dataclasses.replace(
        settings, encoder_learning_rate=_LARGE_ENCODER_LEARNING_RATE, batch_tokens=768
    )
