"""Builds the native engine's layers from a saved model's config and weights."""

import itertools
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from mner import _native
from mner._native import Activation
from mner.engine.parameters import Parameters
from mner.engine.word_mixing import build_word_mixing
from mner.hardware import FLOAT_KERNEL
from mner.layers.settings import EncoderSettings
from mner.layers.tables import legal_transitions
from mner.models.config import ModelConfig
from mner.models.settings import AbsHdlSettings, BiaffineSettings, LebertSettings
from mner.models.weights import Weights
from mner.text.lexicon import Lexicon
from mner.text.tokens import Gap

# By their names in `transformers`.
_ACTIVATIONS = {
    "gelu": Activation.GELU,
    "gelu_fast": Activation.TANH_GELU,
    "gelu_new": Activation.TANH_GELU,
    "gelu_pytorch_tanh": Activation.TANH_GELU,
    "relu": Activation.RELU,
    "silu": Activation.SILU,
    "swish": Activation.SILU,
}


def find_obstacle(config: ModelConfig) -> str | None:
    """Names a part of the model that the engine cannot run, or returns `None`."""
    if config.settings.separate_lines:
        return "the setting separate_lines"
    if config.settings.repeat_reach:
        return "the setting repeat_reach"
    match config.settings:
        case LebertSettings(lexicon_adapter=True):
            return "a lexicon adapter"
        case BiaffineSettings(fusion=fusion) if fusion not in ("mean", "first"):
            return f"{fusion} fusion"
        case AbsHdlSettings() | LebertSettings() | BiaffineSettings():
            return "an LSTM" if config.settings.recurrence == "lstm" else None
    return f"the architecture {config.architecture}"


def build_engine(
    config: ModelConfig, lexicon: Lexicon, weights: Weights, kernel: str
) -> _native.Engine:
    """Returns the engine for a model that has no obstacle. It uses up `weights`."""
    settings, encoder = config.settings, config.encoder
    assert encoder
    assert isinstance(settings, AbsHdlSettings | LebertSettings | BiaffineSettings)
    model = Parameters(remaining=weights, kernel=kernel)
    backbone = model["backbone"]
    vectors = backbone.take("word_vectors.weight", len(lexicon.words), settings.word_width)
    layers = _build_encoder(backbone["encoder"], encoder)
    takes_first = isinstance(settings, BiaffineSettings) and settings.fusion == "first"
    gaps = backbone.take("gaps.weight", len(Gap), encoder.width)
    layers.append(_native.TokenPooling(gaps, takes_first))

    recurrences: Iterable[Parameters] = [backbone["recurrence"]]
    if isinstance(settings, AbsHdlSettings):
        biasru = backbone["biasru"]
        # No word and no distance is longer than a window, and the table grows with both.
        longest_word = min(lexicon.longest_word, encoder.positions)
        within_window = replace(settings, band=min(settings.band, encoder.positions))
        layers.append(build_word_mixing(biasru, within_window, vectors, longest_word))
        later = (biasru[f"later_recurrences.{n}"] for n in range(settings.recurrent_layers - 1))
        recurrences = itertools.chain([biasru["recurrence"]], later)
    if settings.recurrence == "sru":
        layers += map(_build_sru, recurrences)
    if isinstance(settings, AbsHdlSettings) and settings.soft_attention:
        layers.append(_build_soft_attention(backbone["soft_attention"]))

    heads = {name: model["heads"][name] for name in config.heads}
    crfs = [_build_crf(heads[name], len(head.labels)) for name, head in config.heads.items()]
    engine = _native.Engine(layers, _build_emit(list(heads.values())), crfs)
    if weights:
        raise ValueError(f"the config has no place for {next(iter(weights))}")
    return engine


def _build_encoder(encoder: Parameters, settings: EncoderSettings) -> list[_native.Layer]:
    embeddings = _native.Embeddings(
        pieces=encoder.take("pieces.weight", settings.vocabulary, settings.embedding_width),
        positions=encoder.take("positions.weight", settings.positions, settings.embedding_width),
        norm=encoder["norm"].take_norm(settings.norm_epsilon),
        widen=encoder["widen"].take_linear() if settings.is_factorised else None,
    )
    layers = [
        _build_encoder_layer(encoder[f"layers.{index}"], settings)
        for index in range(max(settings.passes) + 1)
    ]
    return [embeddings, *(layers[index] for index in settings.passes)]


def _build_encoder_layer(layer: Parameters, settings: EncoderSettings) -> _native.Layer:
    return _native.EncoderLayer(
        heads=settings.heads,
        query_key_value=layer["query_key_value"].take_linear(),
        attention_output=layer["attention_output"].take_linear(),
        attention_norm=layer["attention_norm"].take_norm(settings.norm_epsilon),
        expand=layer["expand"].take_linear(_ACTIVATIONS[settings.activation]),
        contract=layer["contract"].take_linear(),
        output_norm=layer["output_norm"].take_norm(settings.norm_epsilon),
    )


def _build_sru(sru: Parameters) -> _native.Layer:
    weight, gates = sru.take("project.weight"), sru.take("gates")
    keeps_width = weight.shape[1] == 2 * gates.shape[2]
    return _native.BiSru(
        project=_native.Linear(weight, None, sru.kernel),
        skip=None if keeps_width else sru["skip"].take_linear(has_bias=False),
        gates=gates,
    )


def _build_soft_attention(attention: Parameters) -> _native.Layer:
    return _native.SoftAttention(
        project=attention["project"].take_linear(Activation.TANH),
        score=_native.Linear(attention.take("context")[None], None, FLOAT_KERNEL),
    )


def _build_emit(heads: list[Parameters]) -> _native.Linear:
    """Joins the heads' linear layers. They are small and decide the tags, so they stay float."""
    weight = np.concatenate([head.take("emit.weight") for head in heads])
    bias = np.concatenate([head.take("emit.bias") for head in heads])
    return _native.Linear(weight, bias, FLOAT_KERNEL)


def _build_crf(head: Parameters, labels: int) -> _native.Head:
    legal = legal_transitions(labels)
    return _native.Head(np.where(legal, head.take("crf.scores", *legal.shape), -np.inf))
