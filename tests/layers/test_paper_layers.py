"""The other three papers' layers, each against its formula or torch's own layer."""

import pytest
import torch
from torch import nn

from mner.layers.convolution import Convolution
from mner.layers.fusion import AttentionFusion, BiaffineFusion
from mner.layers.lexicon_adapter import LexiconAdapter
from mner.layers.lstm import BiLSTM
from mner.layers.packing import offsets_of

LENGTHS = [3, 1, 9, 4]
OFFSETS = offsets_of(LENGTHS)


def torch_lstm(ours):
    theirs = nn.LSTM(ours.directions[0].input_size, ours.output_width // 2, bidirectional=True)
    forwards, backwards = (direction.state_dict() for direction in ours.directions)
    theirs.load_state_dict(forwards | {f"{name}_reverse": each for name, each in backwards.items()})
    return theirs


def test_the_packed_lstm_equals_torch_on_each_sequence():
    layer, rows = BiLSTM(5, 3), torch.randn(17, 5)
    expected = [torch_lstm(layer)(part)[0] for part in rows.split(LENGTHS)]
    torch.testing.assert_close(layer(rows, OFFSETS), torch.cat(expected))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_packed_convolution_equals_torch_on_each_sequence(size):
    layer, rows = Convolution(5, 6, size), torch.randn(17, 5)
    weight = layer.project.weight.view(6, size, 5).transpose(1, 2)
    expected = [
        nn.functional.conv1d(part.T, weight, layer.project.bias, padding="same").T
        for part in rows.split(LENGTHS)
    ]
    torch.testing.assert_close(layer(rows, OFFSETS), torch.cat(expected))


@pytest.mark.parametrize("rank", [None, 2])
def test_biaffine_fusion_is_a_bilinear_form_of_the_final_states(rank):
    layer, pieces = BiaffineFusion(5, 3, rank), torch.randn(17, 5)
    if rank:
        factors = [layer.bilinear.weight, *(factor.weight for factor in layer.factors)]
        u = torch.einsum("or,ri,rj->oij", *factors)
    else:
        u = layer.bilinear.weight.view(5, 3, 3)
    finals = [torch_lstm(layer.recurrence)(word)[1][0] for word in pieces.split(LENGTHS)]
    expected = [f @ u @ b + layer.affine(torch.cat([f, b])[None])[0] for f, b in finals]
    torch.testing.assert_close(layer(pieces, OFFSETS), torch.stack(expected))


def test_attention_fusion_weighs_each_word_by_itself():
    layer, pieces = AttentionFusion(6, 4, heads=2), torch.randn(17, 6)
    expected = [
        (layer.score(word).softmax(dim=0).repeat_interleave(3, dim=1) * word).sum(dim=0)
        for word in pieces.split(LENGTHS)
    ]
    torch.testing.assert_close(layer(pieces, OFFSETS), torch.stack(expected))


def test_the_lexicon_adapter_attends_to_covering_words_or_to_the_null_word():
    layer, hidden, vectors = LexiconAdapter(4, 3), torch.randn(2, 4), torch.randn(3, 3)
    layer.bilinear.weight.data.normal_()
    expected = []
    for h, words in zip(hidden, [vectors[[2, 0]], layer.null_word], strict=True):
        v = layer.project(words)
        expected.append(layer.norm(h + (v @ layer.bilinear.weight @ h).softmax(dim=0) @ v))
    slots = torch.tensor([[3, 1, 0], [0, 0, 0]])
    torch.testing.assert_close(layer(hidden, vectors, slots), torch.stack(expected))
