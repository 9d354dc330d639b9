"""Which instruction set the kernels use, and which library multiplies matrices."""

import os

import torch

from mner import _native
from mner.errors import MnerError


def cpu_backend() -> str:
    return _native.selected_isa()


def cpu_backends() -> list[str]:
    """Returns the instruction sets that this CPU runs, fastest first."""
    return _native.supported_isas()


def onednn_beats_torch() -> bool:
    """Whether oneDNN is faster in float32 than torch's MKL, which ignores AMD's AVX-512."""
    has_avx512 = "avx512" in cpu_backends()
    return has_avx512 and torch.backends.mkldnn.is_available() and not _native.is_intel()


if _wanted := os.environ.get("MNER_ISA"):
    try:
        _native.select_isa(_wanted.lower())
    except ValueError as error:
        raise MnerError(f"MNER_ISA: {error}") from None
