"""Chooses the CPU's kernels and threads, and looks for a GPU. Needs no torch."""

import functools
import logging
import os
from pathlib import Path

import numpy as np

from mner import _native
from mner.errors import MnerError

_log = logging.getLogger(__name__)

FLOAT_KERNEL = "fp32"

_DEVICE_FILES = Path("/dev")


def cpu_backend() -> str:
    """Returns the instruction set that the kernels use."""
    return _native.selected_isa()


def cpu_backends() -> list[str]:
    """Returns the instruction sets that this CPU runs, fastest first."""
    return _native.supported_isas()


def choose_linear_kernel() -> str:
    """Returns the kernel that serves matrix products: the fastest int8 one, or `FLOAT_KERNEL`.

    `MNER_PRECISION` may ask for `fp32`, or name one of this CPU's int8 kernels.
    """
    wanted = os.environ.get("MNER_PRECISION", "").lower() or "auto"
    kernels = _native.int8_kernels()
    if wanted == "auto":
        return next(filter(_gives_right_answers, kernels), FLOAT_KERNEL)
    if wanted not in (FLOAT_KERNEL, *kernels):
        choices = ", ".join(["auto", *kernels])
        raise MnerError(f"MNER_PRECISION must be {choices} or {FLOAT_KERNEL}, not {wanted!r}")
    return wanted


def count_threads() -> int:
    """Returns how many threads to compute on: `OMP_NUM_THREADS`, or else one for each CPU."""
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if wanted.isdecimal() and int(wanted) > 0:
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def wants_gpu(device: str) -> bool:
    """Whether the value of `--device` asks for a GPU, or leaves the choice and there is one."""
    if device not in ("auto", "cpu", "cuda"):
        raise MnerError(f"the device must be auto, cpu or cuda, not {device!r}")
    return device == "cuda" or (device == "auto" and has_gpu())


def has_gpu() -> bool:
    """Whether the machine shows this process an NVIDIA GPU, usable or not."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    # Under WSL, every GPU is behind dxg.
    return any(_DEVICE_FILES.glob("nvidia[0-9]*")) or (_DEVICE_FILES / "dxg").exists()


@functools.cache
def _gives_right_answers(kernel: str) -> bool:
    """Tries a kernel, since a virtual machine may claim an instruction that it gets wrong."""
    weight, rows = np.split(np.sin(np.arange(80 * 70, dtype=np.float32)).reshape(80, 70), [71])
    expected = np.einsum("ri,oi->ro", rows, weight)
    error = np.abs(_native.Linear(weight, None, kernel)(rows) - expected).max()
    if error < 0.02 * np.abs(expected).max():
        return True
    _log.warning("the int8 kernel %s gives wrong answers on this CPU, so it is not used", kernel)
    return False


if _wanted := os.environ.get("MNER_ISA"):
    try:
        _native.select_isa(_wanted.lower())
    except ValueError as error:
        raise MnerError(f"MNER_ISA: {error}") from None
