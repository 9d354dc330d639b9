import pytest
import torch

from mner import _native


@pytest.fixture(params=_native.supported_isas())
def backend(request):
    """Runs a test on each instruction set of this machine."""
    before = _native.selected_isa()
    _native.select_isa(request.param)
    yield request.param
    _native.select_isa(before)


@pytest.fixture(params=[torch.float32, torch.bfloat16], ids=["fp32", "bf16"])
def dtype(request):
    return request.param
