"""Which instruction set the kernels use."""

import os

from mner import _native
from mner.errors import MnerError


def cpu_backend() -> str:
    return _native.selected_isa()


def cpu_backends() -> list[str]:
    """Those that this CPU runs, fastest first."""
    return _native.supported_isas()


if _wanted := os.environ.get("MNER_ISA"):
    try:
        _native.select_isa(_wanted.lower())
    except ValueError as error:
        raise MnerError(f"MNER_ISA: {error}") from None
