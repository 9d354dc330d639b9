import pytest
import torch

from mner.layers import sru
from mner.layers.packing import offsets_of
from tests.ops.parity import values_and_grads


@pytest.mark.parametrize("input_width", [6, 7])
def test_going_a_few_sequences_at_a_time_changes_nothing(monkeypatch, input_width):
    layer, lengths = sru.BiSRU(input_width, 3), [4, 0, 9, 2, 3, 0]
    arguments = (layer, [torch.randn(sum(lengths), input_width)], offsets_of(lengths))
    whole = values_and_grads(*arguments)
    monkeypatch.setattr(sru, "_CACHED_PROJECTIONS", 5 * layer.project.out_features)
    torch.testing.assert_close(values_and_grads(*arguments), whole)
