"""Inter-attention in plain torch, as fast as we could write it. Sequences are of one length.

Both forms take the relative scores from the same small table as our kernel, work in pieces that fit
the cache, and leave the rest to torch's fused attention.
"""

from collections.abc import Callable

import torch
from torch import Tensor

# Queries [sequences, heads, steps, width], table [heads, lengths, width, distances], and the words'
# starts and lengths [sequences, words], to scores [sequences, heads, steps, words].
RelativeScores = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def by_matrix_product(queries: Tensor, table: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """Scores every start and length that a word could have, then picks those that words do have."""
    _, heads, steps, width = queries.shape
    longest = table.shape[1]
    wanted = ((steps - 1 - starts) * longest + lengths - 1).expand(steps, -1, -1)
    rows = table.permute(0, 3, 1, 2).reshape(heads, -1, width)
    visible = rows.unfold(1, steps * longest, longest)  # a view: [heads, steps, width, candidates]
    by_head = queries.permute(1, 2, 0, 3)
    if queries.is_cuda:  # launches cost more there than cache misses do
        scores = (by_head @ visible).gather(3, wanted.expand(heads, -1, -1, -1))
    else:
        pairs = zip(by_head, visible, strict=True)
        scores = torch.stack([torch.bmm(*pair).gather(2, wanted) for pair in pairs])
    return scores.permute(2, 0, 1, 3)


def by_gathering(queries: Tensor, table: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """Gathers the relation of each token to each word, a sequence at a time."""
    _, heads, steps, width = queries.shape
    rows = table.permute(0, 1, 3, 2).reshape(heads, -1, width)
    first = (lengths - 1) * table.shape[3] + steps - 1 - starts
    wanted = first[:, None] + torch.arange(steps, device=starts.device)[:, None]
    scores = []
    for sequence_queries, indices in zip(queries, wanted.flatten(1), strict=True):
        relations = rows.index_select(1, indices).view(heads, steps, -1, width)
        scores.append((relations @ sequence_queries[..., None]).squeeze(3))
    return torch.stack(scores)


def attend(
    relative_scores: RelativeScores,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    table: Tensor,
    biases: Tensor,
    starts: Tensor,
    lengths: Tensor,
) -> Tensor:
    """Takes and gives the same packed tensors as `mner.ops.inter_attention`."""
    sequences = len(starts)

    def per_sequence(rows: Tensor) -> Tensor:
        return torch.unflatten(rows, 0, (sequences, -1)).transpose(1, 2)

    def with_null(rows: Tensor) -> Tensor:
        return torch.cat(
            [rows[0, :, None].expand(sequences, -1, -1, -1), per_sequence(rows[1:])], 2
        )

    table, (u, v) = table.to(queries.dtype), biases.to(queries.dtype).unbind()
    position_queries = per_sequence(queries + v)
    null_scores = position_queries @ table[:, 0, :, table.shape[3] // 2, None]
    scores = torch.cat([null_scores, relative_scores(position_queries, table, starts, lengths)], 3)
    attended = torch.nn.functional.scaled_dot_product_attention(
        per_sequence(queries + u), with_null(keys), with_null(values), scores, scale=1
    )
    return attended.transpose(1, 2).flatten(0, 1)
