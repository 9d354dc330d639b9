"""Chooses between the code that suits a CPU and the code that suits a GPU."""

import os

import torch

from mner.hardware import FLOAT_KERNEL, choose_linear_kernel

# The tests empty this, to run a GPU's code on the CPU.
_HOST_TYPES = {"cpu"}


def is_accelerator(device: torch.device) -> bool:
    """Whether each launch on the device is costly, so that few large ones beat many small ones."""
    return device.type not in _HOST_TYPES


def choose_accelerator_precision() -> torch.dtype:
    """Returns the type that a GPU serves in: bfloat16, unless `MNER_PRECISION` asks for `fp32`."""
    choose_linear_kernel()  # it refuses a misspelt value
    wants_float32 = os.environ.get("MNER_PRECISION", "").lower() == FLOAT_KERNEL
    return torch.float32 if wants_float32 else torch.bfloat16
