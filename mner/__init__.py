"""Medical named entity recognition for hospital records.

The names below and the stubs in `mner.v1` are the public interface. Other modules may change.
"""

import importlib
from typing import TYPE_CHECKING

from mner.errors import AnnotationError, MnerError, ServerError
from mner.records import (
    Entity,
    ErrorCode,
    ModelInfo,
    OffsetUnit,
    Options,
    Record,
    RecordError,
    Result,
)

__version__ = "0.1.0"

__all__ = [
    "AnnotationError",
    "AsyncClient",
    "Client",
    "Entity",
    "ErrorCode",
    "Extractor",
    "MnerError",
    "ModelInfo",
    "OffsetUnit",
    "Options",
    "Record",
    "RecordError",
    "Result",
    "ServerError",
]

# Imported on first use, so that a client needs no torch and the kernels need no gRPC.
_LAZY = {
    "AsyncClient": "mner.client.asynchronous",
    "Client": "mner.client.blocking",
    "Extractor": "mner.extractor",
}

if TYPE_CHECKING:
    from mner.client.asynchronous import AsyncClient
    from mner.client.blocking import Client
    from mner.extractor import Extractor
else:

    def __getattr__(name: str) -> type:
        if name not in _LAZY:
            raise AttributeError(f"module 'mner' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)
