"""The settings with which an extractor is loaded."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that `Extractor.load` takes. It can be pickled, to load in another process."""

    # Bundled names or folders. With none, every bundled model is loaded.
    models: tuple[str | os.PathLike[str], ...] = ()
    device: str = "auto"
    terms: Path | None = None
    cues: Path | None = None
    encoding: str = "utf-8"
