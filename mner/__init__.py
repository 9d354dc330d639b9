"""Medical named entity recognition for hospital records.

The names below and the stubs in `mner.v1` are the public interface. Other modules may change.
"""

import importlib
from typing import TYPE_CHECKING

from mner.credentials import Tls
from mner.errors import AnnotationError, MnerError, ServerError
from mner.records import (
    Assertion,
    Attribute,
    Certainty,
    Code,
    Cue,
    DeidentifyMode,
    DeidentifyOptions,
    DeidentifyResult,
    Entity,
    ErrorCode,
    Experiencer,
    Identifier,
    Kind,
    ModelInfo,
    OffsetUnit,
    Options,
    Record,
    RecordError,
    Result,
    Temporality,
)

__version__ = "0.1.0"

__all__ = [
    "AnnotationError",
    "Assertion",
    "AsyncClient",
    "Attribute",
    "Certainty",
    "Client",
    "Code",
    "Cue",
    "DeidentifyMode",
    "DeidentifyOptions",
    "DeidentifyResult",
    "Entity",
    "ErrorCode",
    "Experiencer",
    "Extractor",
    "Identifier",
    "Kind",
    "MnerError",
    "ModelInfo",
    "OffsetUnit",
    "Options",
    "Record",
    "RecordError",
    "Result",
    "ServerError",
    "Temporality",
    "Tls",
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
