"""Turns a `transformers` ALBERT or BERT into our encoder. Only training needs this."""

from typing import Any

import torch
from torch import Tensor

from mner.errors import MnerError
from mner.extras import import_extra
from mner.layers.encoder import ACTIVATIONS, Encoder
from mner.layers.settings import EncoderSettings
from mner.text.pieces import PieceTokenizer

# Our name for each part of a layer, then BERT's and ALBERT's.
_LAYER_PARTS = {
    "query": ("attention.self.query", "attention.query"),
    "key": ("attention.self.key", "attention.key"),
    "value": ("attention.self.value", "attention.value"),
    "attention_output": ("attention.output.dense", "attention.dense"),
    "attention_norm": ("attention.output.LayerNorm", "attention.LayerNorm"),
    "expand": ("intermediate.dense", "ffn"),
    "contract": ("output.dense", "ffn_output"),
    "output_norm": ("output.LayerNorm", "full_layer_layer_norm"),
}


def load_pretrained(name_or_dir: str) -> tuple[Encoder, PieceTokenizer]:
    """Loads an encoder and its tokenizer from a folder or the Hugging Face hub."""
    transformers = import_extra("transformers", needed_for=f"the encoder {name_or_dir}")
    transformers.logging.set_verbosity_error()  # it would list the pre-training heads left behind
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name_or_dir, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name_or_dir)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise MnerError(
            f"cannot load the encoder {name_or_dir}. Download it where there is a network and give "
            "its folder to --encoder, or name another ALBERT or BERT there, such as "
            f"google-bert/bert-base-cased. The cause: {cause}"
        ) from None
    encoder = convert(model, tokenizer.unk_token_id)
    return encoder, PieceTokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token_id)


def convert(model: Any, unknown_id: int) -> Encoder:
    """Returns our encoder with the weights of a `transformers` model."""
    config = model.config
    if config.model_type not in ("albert", "bert"):
        raise MnerError(f"the encoder must be an ALBERT or a BERT, not {config.model_type}")
    if config.hidden_act not in ACTIVATIONS:
        raise MnerError(f"the encoder's activation must be one of {', '.join(ACTIVATIONS)}")
    if getattr(config, "position_embedding_type", "absolute") != "absolute":
        raise MnerError("the encoder must use absolute position embeddings")
    is_albert = config.model_type == "albert"
    settings = EncoderSettings(
        vocabulary=config.vocab_size,
        unknown_id=unknown_id,
        positions=config.max_position_embeddings,
        embedding_width=config.embedding_size if is_albert else config.hidden_size,
        is_factorised=is_albert,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        feed_forward_width=config.intermediate_size,
        passes=_albert_passes(config) if is_albert else list(range(config.num_hidden_layers)),
        activation=config.hidden_act,
        norm_epsilon=config.layer_norm_eps,
        dropout=config.hidden_dropout_prob,
    )
    encoder = Encoder(settings)
    encoder.load_state_dict(_weights(model, is_albert, len(encoder.layers)))
    return encoder


def _albert_passes(config: Any) -> list[int]:
    passes_per_group = config.num_hidden_layers / config.num_hidden_groups
    return [
        int(step / passes_per_group) * config.inner_group_num + inner
        for step in range(config.num_hidden_layers)
        for inner in range(config.inner_group_num)
    ]


def _weights(model: Any, is_albert: bool, layer_count: int) -> dict[str, Tensor]:
    embeddings = model.embeddings
    # Every piece is of segment 0, so that embedding is a constant and can join the positions'.
    positions = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
    weights = {"pieces.weight": embeddings.word_embeddings.weight, "positions.weight": positions}
    weights |= embeddings.LayerNorm.state_dict(prefix="norm.")
    if is_albert:
        weights |= model.encoder.embedding_hidden_mapping_in.state_dict(prefix="widen.")
        groups = model.encoder.albert_layer_groups
        layers = [layer for group in groups for layer in group.albert_layers]
    else:
        layers = list(model.encoder.layer)
    for index, layer in enumerate(layers[:layer_count]):
        for kind in ("weight", "bias"):
            parts = {
                ours: layer.get_parameter(f"{theirs[is_albert]}.{kind}")
                for ours, theirs in _LAYER_PARTS.items()
            }
            parts["query_key_value"] = torch.cat(
                [parts.pop(part) for part in ("query", "key", "value")]
            )
            weights |= {f"layers.{index}.{name}.{kind}": part for name, part in parts.items()}
    return weights
