"""Attention from each token to the lexicon words around it, with relative positions (NFLAT)."""

import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mner.ops.native import as_float32, fresh_like, native_op


class Words(NamedTuple):
    """Where the matched words lie. Sequence `s` has words `offsets[s]:offsets[s + 1]`."""

    offsets: Tensor
    starts: Tensor  # within the sequence, and rising in it
    lengths: Tensor


def inter_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    table: Tensor,
    biases: Tensor,
    offsets: Tensor,
    words: Words,
) -> Tensor:
    """Returns `O_i = Σ_j softmax_j((Q_i + u)·K_j + (Q_i + v)·R_ij) V_j`, shaped like `queries`.

    queries       [rows, heads, width]
    keys, values  [1 + words, heads, width]               row 0 is the null word, which all see
    table         [heads, lengths, width, 2 * reach + 1]  R by word length - 1 and i - start + reach
    biases        [2, heads, width]                       u, v

    A token does not see words that start more than `reach` away: the table's size is the band.
    """
    table, biases = as_float32("table", table), as_float32("biases", biases)
    _check_broadcasts(queries, keys, table, biases)
    u, v = biases
    # The score is also (Q + v)·(K + R) + (u - v)·K, which costs the kernel one product, not two.
    key_bias = (keys * (u - v)).sum(dim=-1)
    null_key = keys[:1] + table[:, 0, :, table.shape[-1] // 2].to(keys.dtype)
    return inter_attention_forward(
        queries + v.to(queries.dtype),
        torch.cat([null_key, keys[1:]]),
        values,
        key_bias,
        table,
        offsets,
        *words,
    )


def inter_attention_reference(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    table: Tensor,
    biases: Tensor,
    offsets: Tensor,
    words: Words,
) -> Tensor:
    u, v = biases
    reach = table.shape[-1] // 2
    by_length_and_distance = table.permute(1, 3, 0, 2)
    outputs = [queries[:0]]
    for (begin, end), (first, last) in zip(
        itertools.pairwise(offsets.tolist()),
        itertools.pairwise(words.offsets.tolist()),
        strict=True,
    ):
        rows = [0, *range(first + 1, last + 1)]
        distances = torch.arange(end - begin)[:, None] - words.starts[first:last]
        distances = torch.nn.functional.pad(distances, (1, 0)).to(table.device)
        lengths = torch.nn.functional.pad(words.lengths[first:last], (1, 0), value=1)
        relative = by_length_and_distance[lengths - 1, distances.clamp(-reach, reach) + reach]
        scores = torch.einsum("ihd,jhd->ijh", queries[begin:end] + u, keys[rows])
        scores = scores + torch.einsum("ihd,ijhd->ijh", queries[begin:end] + v, relative)
        weights = scores.masked_fill(distances.abs()[..., None] > reach, -torch.inf).softmax(dim=1)
        outputs.append(torch.einsum("ijh,jhd->ihd", weights, values[rows]))
    return torch.cat(outputs)


def _check_broadcasts(queries: Tensor, keys: Tensor, table: Tensor, biases: Tensor) -> None:
    """Checks the shapes that torch would broadcast before the kernel could check them."""
    sizes = (queries.shape[1:], keys.shape[1:], biases.shape[1:], table.shape[:3:2])
    if len(set(sizes)) > 1 or table.dim() != 4 or len(biases) != 2 or 0 in table.shape:
        raise ValueError(
            "expected queries and keys [rows, heads, width], table [heads, lengths, width, "
            "distances] and biases [2, heads, width], not "
            + ", ".join(str(list(tensor.shape)) for tensor in (queries, keys, table, biases))
        )


@native_op
def inter_attention_forward(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    key_bias: Tensor,
    table: Tensor,
    offsets: Tensor,
    word_offsets: Tensor,
    word_starts: Tensor,
    word_lengths: Tensor,
) -> Tensor:
    return fresh_like(queries)


@native_op
def inter_attention_backward(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    key_bias: Tensor,
    table: Tensor,
    offsets: Tensor,
    word_offsets: Tensor,
    word_starts: Tensor,
    word_lengths: Tensor,
    output_grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    workspace = queries.new_empty(*queries.shape[1:2], 2, *queries.shape[:1], dtype=torch.float32)
    return (
        fresh_like(queries),
        fresh_like(keys),
        fresh_like(values),
        fresh_like(key_bias),
        fresh_like(table),
        workspace,
    )


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, output_grad: Tensor) -> tuple[Tensor | None, ...]:
    *grads, _ = inter_attention_backward(*(*ctx.saved_tensors, output_grad))
    return *grads, None, None, None, None


torch.library.register_autograd("mner::inter_attention_forward", _backward, setup_context=_save)
