"""Makes the student's small ALBERT from the teacher's encoder."""

import math
from collections import Counter
from collections.abc import Iterable

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from transformers import BertTokenizer

from mner.layers.encoder import Encoder
from mner.layers.settings import EncoderSettings, Table
from mner.text.pieces import PieceTokenizer

_SPECIAL_PIECES = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
# A token that the teacher does not have whole gets a piece of its own if it occurs so often.
_LEAST_COUNT = 8
# In pieces: the periods of a narrow encoder's position codes, and where each head starts looking.
_PERIODS = (2.7, 3.9, 5.6, 8.3, 13, 23, 47, 131)
_HEAD_OFFSETS = (-1, 1, -2, 2, -3, 3)


class EncoderShape(Table, frozen=True, kw_only=True):
    vocabulary: int
    positions: int
    embedding_width: int
    width: int
    heads: int
    feed_forward_width: int
    layers: int


@torch.no_grad()
def shrink_encoder(
    large: Encoder, large_tokenizer: PieceTokenizer, shape: EncoderShape, forms: Iterable[str]
) -> tuple[Encoder, PieceTokenizer]:
    """Returns an encoder of that shape, with a vocabulary that suits the tokens in `forms`.

    Its embeddings are the main directions of the teacher's. If it is as wide as the teacher, it
    starts from the teacher's first layers too.
    """
    vocabulary = _choose_vocabulary(large_tokenizer, Counter(forms), shape.vocabulary)
    tokenizer = BertTokenizer(vocab={piece: index for index, piece in enumerate(vocabulary)})
    small = Encoder(_settings(large.settings, shape, tokenizer.unk_token_id))
    pieces = torch.stack([large.pieces.weight[ids].mean(dim=0) for ids in vocabulary.values()])
    if shape.width == large.settings.width:
        _copy_embeddings(large, small, pieces)
        _copy_layers(large, small)
    else:
        _start_from_neighbours(small, pieces)
    return small, PieceTokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token_id)


@torch.no_grad()
def read_unknown_as_symbol(encoder: Encoder, tokenizer: PieceTokenizer) -> None:
    """Gives the unknown piece the mean embedding of the symbols.

    Training shows that piece only inside rare names, so the model would tag a run of emoji or of
    damaged characters. In a record, an unknown character is seldom part of a name.
    """
    ids = tokenizer.tokenizer.get_vocab()
    symbols = sorted(ids[piece] for piece in ids if len(piece) == 1 and not piece.isalnum())
    encoder.pieces.weight[tokenizer.unknown_id] = encoder.pieces.weight[symbols].mean(dim=0).half()


def _settings(large: EncoderSettings, shape: EncoderShape, unknown_id: int) -> EncoderSettings:
    return replace(
        large,
        vocabulary=shape.vocabulary,
        unknown_id=unknown_id,
        positions=shape.positions,
        embedding_width=shape.embedding_width,
        is_factorised=True,
        width=shape.width,
        heads=shape.heads,
        feed_forward_width=shape.feed_forward_width,
        passes=list(range(shape.layers)),
        dropout=0.0,
    )


def _choose_vocabulary(
    large: PieceTokenizer, counts: Counter[str], size: int
) -> dict[str, list[int]]:
    """Returns each piece with the teacher's ids for it: those in use, then the commonest others."""
    ids: dict[str, int] = large.tokenizer.get_vocab()
    encoded = dict(zip(counts, large.encode(counts), strict=True))
    added = {
        form: list(pieces)
        for form, pieces in sorted(encoded.items())
        if form.isalpha() and form not in ids
        if counts[form] >= (2 if len(form) == 1 else _LEAST_COUNT)
    }
    used = Counter[int]()
    for form in counts.keys() - added.keys():
        used.update(dict.fromkeys(encoded[form], counts[form]))
    has_han = "医" in ids and used[ids["医"]] > 0

    def rank(piece: str) -> tuple[bool, int, bool, int]:
        is_letter = piece.isascii() and len(piece.removeprefix("##")) == 1
        is_useless = piece.startswith("[unused") or not (
            piece.isascii() or (has_han and len(piece) == 1)
        )
        is_needed = piece in _SPECIAL_PIECES or is_letter
        return not is_needed, -used[ids[piece]], is_useless, ids[piece]

    kept = sorted(sorted(ids, key=rank)[: size - len(added)], key=ids.__getitem__)
    return {piece: [ids[piece]] for piece in kept} | added


def _principal_axes(rows: Tensor, count: int) -> Tensor:
    """Returns the `count` directions in which `rows` vary most, as columns."""
    axes: Tensor = torch.linalg.eigh(torch.cov(rows.T)).eigenvectors
    return axes.flip(1)[:, :count]


def _copy_embeddings(large: Encoder, small: Encoder, pieces: Tensor) -> None:
    """Narrows the embeddings, and fits the layer that widens them to give the teacher's again."""
    positions = large.positions.weight[: small.settings.positions]
    places = torch.randint(len(positions), (len(pieces),))
    axes = _principal_axes(pieces + positions[places], small.settings.embedding_width)
    small.pieces.weight.copy_((pieces - pieces.mean(dim=0)) @ axes)
    small.positions.weight.copy_((positions - positions.mean(dim=0)) @ axes)
    narrow = small.norm(small.pieces.weight + small.positions.weight[places])
    wide = large.norm(pieces + positions[places])
    weight = (torch.linalg.pinv(narrow, rtol=1e-3) @ (wide - wide.mean(dim=0))).T
    small.widen.load_state_dict({"weight": weight, "bias": wide.mean(dim=0)})


def _copy_layers(large: Encoder, small: Encoder) -> None:
    """Copies the first layers, each with the feed-forward units that have the largest weights."""
    for source, layer in zip(large.layers, small.layers, strict=False):
        weights = source.state_dict()
        sizes = weights["expand.weight"].norm(dim=1) * weights["contract.weight"].norm(dim=0)
        kept = sizes.topk(small.settings.feed_forward_width).indices
        for name in ("expand.weight", "expand.bias"):
            weights[name] = weights[name][kept]
        weights["contract.weight"] = weights["contract.weight"][:, kept]
        layer.load_state_dict(weights)


def _start_from_neighbours(small: Encoder, pieces: Tensor) -> None:
    """Starts each attention head on the piece at a fixed offset, as a convolution would read it.

    From random weights, most of a short run would go into learning what a neighbour is. The first
    columns of the embeddings are sines and cosines of the position. A head's keys copy them, and
    its queries turn them by its offset.
    """
    settings, codes = small.settings, 2 * len(_PERIODS)
    speeds = 2 * math.pi / torch.tensor(_PERIODS)
    angles = torch.arange(settings.positions)[:, None] * speeds
    meanings = (pieces - pieces.mean(dim=0)) @ _principal_axes(pieces, settings.embedding_width)
    meanings = nn.functional.pad(meanings[:, :-codes], (codes, 0))
    size = 0.07  # about that of BERT's embeddings, so that the same learning rate suits them
    small.pieces.weight.copy_(size * nn.functional.layer_norm(meanings, meanings.shape[1:]))
    small.pieces.weight[:, :codes] = small.positions.weight[:] = 0
    waves = torch.stack([angles.cos(), angles.sin()], dim=2).flatten(1)
    small.positions.weight[:, :codes] = 2 * size * waves
    widen = torch.eye(settings.width, settings.embedding_width)
    small.widen.load_state_dict({"weight": widen, "bias": torch.zeros(settings.width)})
    for layer in small.layers:
        weight = layer.get_parameter("query_key_value.weight")
        queries, keys, _ = weight.view(3, settings.heads, -1, settings.width)
        for query, key, offset in zip(queries, keys, _HEAD_OFFSETS, strict=False):
            query[:codes] = key[:codes] = 0
            query[:codes, :codes] = 1.3 * torch.block_diag(*map(_rotation, offset * speeds))
            key[:codes, :codes] = 1.3 * torch.eye(codes)
        layer.get_parameter("attention_output.weight")[:codes] = 0
        layer.get_parameter("contract.weight")[:codes] = 0


def _rotation(angle: Tensor) -> Tensor:
    return torch.tensor([[angle.cos(), -angle.sin()], [angle.sin(), angle.cos()]])
