"""Converts each family of `transformers` encoders to ours.

They all compute BERT's layer, and differ only in their names and their embeddings. So one `Encoder`
and one native engine run them all.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mner.errors import MnerError
from mner.layers.encoder import ACTIVATIONS, Encoder
from mner.layers.settings import EncoderSettings

# Our name for each part of a layer, then BERT's, ALBERT's and DistilBERT's.
_LAYER_PARTS = {
    "query": ("attention.self.query", "attention.query", "attention.q_lin"),
    "key": ("attention.self.key", "attention.key", "attention.k_lin"),
    "value": ("attention.self.value", "attention.value", "attention.v_lin"),
    "attention_output": ("attention.output.dense", "attention.dense", "attention.out_lin"),
    "attention_norm": ("attention.output.LayerNorm", "attention.LayerNorm", "sa_layer_norm"),
    "expand": ("intermediate.dense", "ffn", "ffn.lin1"),
    "contract": ("output.dense", "ffn_output", "ffn.lin2"),
    "output_norm": ("output.LayerNorm", "full_layer_layer_norm", "output_layer_norm"),
}
_BERT_PARTS, _ALBERT_PARTS, _DISTILBERT_PARTS = (
    dict(zip(_LAYER_PARTS, names, strict=True))
    for names in zip(*_LAYER_PARTS.values(), strict=True)
)


@dataclass(frozen=True, kw_only=True)
class _Family:
    """Where a `transformers` model keeps what we need of it."""

    name: str
    # The path to each part of a layer, by our name for it.
    parts: dict[str, str]
    # The path to the layer that widens the embeddings. ELECTRA has it only if they are narrower.
    projection: str = ""
    # Whether the first piece takes the position after the padding piece's id, and not position 0.
    skips_padding_positions: bool = False
    # The config's names for these settings.
    activation: str = "hidden_act"
    dropout: str = "hidden_dropout_prob"


# By the `model_type` of their configs.
_FAMILIES = {
    "albert": _Family(
        name="ALBERT", parts=_ALBERT_PARTS, projection="encoder.embedding_hidden_mapping_in"
    ),
    "bert": _Family(name="BERT", parts=_BERT_PARTS),
    "distilbert": _Family(
        name="DistilBERT", parts=_DISTILBERT_PARTS, activation="activation", dropout="dropout"
    ),
    "electra": _Family(name="ELECTRA", parts=_BERT_PARTS, projection="embeddings_project"),
    "roberta": _Family(name="RoBERTa", parts=_BERT_PARTS, skips_padding_positions=True),
    "xlm-roberta": _Family(name="XLM-R", parts=_BERT_PARTS, skips_padding_positions=True),
}


def check_config(config: Any) -> None:
    """Refuses a `transformers` config whose model our encoder cannot compute."""
    if config.model_type not in _FAMILIES:
        names = ", ".join(family.name for family in _FAMILIES.values())
        raise MnerError(f"its family must be one of {names}, not {config.model_type}")
    activation = getattr(config, _FAMILIES[config.model_type].activation)
    if activation not in ACTIVATIONS:
        raise MnerError(f"its activation must be one of {', '.join(ACTIVATIONS)}, not {activation}")
    if getattr(config, "position_embedding_type", "absolute") != "absolute":
        raise MnerError("it must use absolute position embeddings")
    if getattr(config, "is_decoder", False):
        raise MnerError("it is a decoder, which reads only from left to right")


def convert(model: Any, unknown_id: int) -> Encoder:
    """Returns our encoder with the weights of a `transformers` model that passes `check_config`."""
    config, family = model.config, _FAMILIES[model.config.model_type]
    weights = _embedding_weights(model, family)
    layers = [module for module in model.modules() if _has_part(module, family.parts["query"])]
    passes = _albert_passes(config) if config.model_type == "albert" else list(range(len(layers)))
    for index, layer in enumerate(layers[: max(passes) + 1]):
        weights |= _layer_weights(layer, family, prefix=f"layers.{index}.")
    settings = EncoderSettings(
        vocabulary=config.vocab_size,
        unknown_id=unknown_id,
        positions=len(weights["positions.weight"]),
        embedding_width=weights["pieces.weight"].shape[1],
        is_factorised="widen.weight" in weights,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        feed_forward_width=len(weights["layers.0.expand.weight"]),
        passes=passes,
        activation=getattr(config, family.activation),
        norm_epsilon=model.embeddings.LayerNorm.eps,
        dropout=getattr(config, family.dropout),
    )
    encoder = Encoder(settings)
    encoder.load_state_dict(weights)
    return encoder


def _has_part(module: nn.Module, path: str) -> bool:
    return f"{path}.weight" in dict(module.named_parameters())


def _albert_passes(config: Any) -> list[int]:
    passes_per_group = config.num_hidden_layers / config.num_hidden_groups
    return [
        int(step / passes_per_group) * config.inner_group_num + inner
        for step in range(config.num_hidden_layers)
        for inner in range(config.inner_group_num)
    ]


def _embedding_weights(model: Any, family: _Family) -> dict[str, Tensor]:
    embeddings = model.embeddings
    # DistilBERT's sinusoids, if it has them, are in this table too.
    positions = embeddings.position_embeddings.weight
    if family.skips_padding_positions:
        positions = positions[model.config.pad_token_id + 1 :]
    # Every piece is of segment 0, so that embedding is a constant and can join the positions'.
    if _has_part(embeddings, "token_type_embeddings"):
        positions = positions + embeddings.token_type_embeddings.weight[0]
    weights = {"pieces.weight": embeddings.word_embeddings.weight, "positions.weight": positions}
    weights |= embeddings.LayerNorm.state_dict(prefix="norm.")
    if _has_part(model, family.projection):
        weights |= model.get_submodule(family.projection).state_dict(prefix="widen.")
    return weights


def _layer_weights(layer: nn.Module, family: _Family, prefix: str) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for kind in ("weight", "bias"):
        parts: dict[str, Tensor] = {
            ours: layer.get_parameter(f"{theirs}.{kind}") for ours, theirs in family.parts.items()
        }
        parts["query_key_value"] = torch.cat(
            [parts.pop(part) for part in ("query", "key", "value")]
        )
        weights |= {f"{prefix}{name}.{kind}": part for name, part in parts.items()}
    return weights
