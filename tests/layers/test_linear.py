import pytest
import torch

from mner.layers.linear import Linear, filler_rows


@pytest.fixture(autouse=True, params=[False, True], ids=["torch", "oneDNN"])
def library(request, monkeypatch):
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr("mner.layers.linear._USES_ONEDNN", request.param)


@pytest.mark.parametrize("rows", [0, 1, 37])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.1)])
def test_values_and_gradients_match_torch(rows, bias, dtype, tolerance):
    layer = Linear(19, 7, bias=bias)
    inputs = torch.randn(rows, 38)[:, ::2].to(dtype).requires_grad_()
    leaves, weights = [inputs, *layer.parameters()], torch.randn(7, rows).T

    def results(output):
        return [output.float(), *torch.autograd.grad(output, leaves, weights.to(output.dtype))]

    expected = results(torch.nn.functional.linear(inputs.float(), layer.weight, layer.bias))
    torch.testing.assert_close(results(layer(inputs)), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("rows", [1, 300])
def test_packing_the_weights_changes_nothing(rows):
    layer, inputs = Linear(64, 15).requires_grad_(False), torch.randn(rows, 64)
    before = layer(inputs)
    layer.freeze()
    torch.testing.assert_close(layer(inputs), before)


def test_serving_has_few_heights_on_any_cpu():
    with torch.inference_mode():
        heights = {rows + filler_rows(torch.empty(rows, 0)) for rows in range(1, 2049)}
    assert len(heights) == 40
