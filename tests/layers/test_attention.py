import math

import torch

from mner.layers.inter_attention import InterAttention
from mner.layers.packing import offsets_of
from mner.layers.soft_attention import SoftAttention
from mner.ops.inter_attention import Words


def sinusoid(distance):
    angles = [distance / 10_000 ** (index / 32) for index in range(32)]
    return [*map(math.sin, angles), *map(math.cos, angles)]


def test_the_table_equals_a_relation_computed_for_every_token_and_word():
    layer = InterAttention(width=8, heads=2, word_width=5, longest_word=3, band=5)
    u, v = layer.biases.data.normal_()
    queries, vectors, spans = torch.randn(6, 8), torch.randn(3, 5), [(0, 1), (1, 3), (4, 5)]
    words = Words(offsets_of([3]), torch.tensor([0, 1, 4]), torch.tensor([2, 3, 2]))

    every_word = torch.cat([layer.null_word, vectors])
    keys, values = layer.keys(every_word).view(4, 2, 4), layer.values(every_word).view(4, 2, 4)
    expected = []
    for i, query in enumerate(queries.view(6, 2, 4)):
        codes = [sinusoid(i - head) + sinusoid(i - tail) for head, tail in [(i, i), *spans]]
        relations = layer.relation(torch.tensor(codes)).view(4, 2, 4)
        scores = ((query + u) * keys + (query + v) * relations).sum(dim=-1, keepdim=True)
        expected.append((scores.softmax(dim=0) * values).sum(dim=0).flatten())

    torch.testing.assert_close(
        layer(queries, vectors, offsets_of([6]), words), torch.stack(expected)
    )


def test_soft_attention_weighs_each_sequence_by_itself():
    layer, hidden = SoftAttention(4, 3), torch.randn(7, 4)
    layer.context.data.normal_()
    expected = [
        part * (1 + len(part) * (layer.project(part).tanh() @ layer.context).softmax(0))[:, None]
        for part in hidden.split([2, 5])
    ]
    torch.testing.assert_close(layer(hidden, offsets_of([2, 5])), torch.cat(expected))
