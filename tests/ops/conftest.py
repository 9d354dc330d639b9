"""Runs each kernel test on every back end at hand. Tests make CPU tensors, whichever it is."""

import ctypes
import os

import pytest
import torch

from mner import _native
from mner.ops import native

IS_EMULATED = os.environ.get("MNER_TEST_CUDA") == "emulated"
HAS_GPU = _native.has_cuda and torch.cuda.is_available() and not IS_EMULATED

real_launch = native.launch


def is_index(tensor):
    return tensor is None or tensor.dtype == torch.int64


def poisoned(tensor):
    """So that an output which a kernel forgets to write cannot pass by luck."""
    return tensor.fill_(torch.nan if tensor.is_floating_point() else -1)


def launch_on_cpu(kernel, inputs, outputs):
    real_launch(kernel, inputs, list(map(poisoned, outputs)))


def launch_on_gpu(kernel, inputs, outputs):
    results = [poisoned(output).cuda() for output in outputs]
    real_launch(kernel, [each if is_index(each) else each.cuda() for each in inputs], results)
    for output, result in zip(outputs, results, strict=True):
        output.copy_(result)


def as_if_on_gpu(tensor):
    """A capsule of host memory whose DLTensor says, in its second field, that it is CUDA's."""
    capsule = torch.to_dlpack(tensor.contiguous())
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_int32.from_address(address + ctypes.sizeof(ctypes.c_void_p)).value = 2
    return capsule


def launch_emulated(kernel, inputs, outputs):
    def capsule(tensor):
        if tensor is None:
            return None
        if is_index(tensor):
            return as_if_on_gpu(tensor.clone()), torch.to_dlpack(tensor.contiguous())
        return as_if_on_gpu(tensor)

    results = [as_if_on_gpu(poisoned(output)) for output in outputs]
    kernel(*map(capsule, inputs), *results, _native.Launch(device=0))


LAUNCHERS = dict.fromkeys(_native.supported_isas(), launch_on_cpu)
LAUNCHERS |= {"cuda": launch_on_gpu} if HAS_GPU else {}
LAUNCHERS |= {"emulated-cuda": launch_emulated} if IS_EMULATED else {}


@pytest.fixture(params=LAUNCHERS)
def backend(request):
    launcher, before = LAUNCHERS[request.param], _native.selected_isa()
    if launcher is launch_on_cpu:
        _native.select_isa(request.param)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "launch", launcher)
        yield request.param
    _native.select_isa(before)


@pytest.fixture(params=[torch.float32, torch.bfloat16], ids=["fp32", "bf16"])
def dtype(request):
    return request.param
