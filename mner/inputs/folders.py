"""Lists a folder's files."""

import logging
from collections.abc import Iterator
from pathlib import Path

_log = logging.getLogger(__name__)


def visible_files(folder: Path) -> list[Path]:
    """At any depth, sorted. Links are followed, but no folder is read twice."""
    seen: set[Path] = set()

    def walk(here: Path) -> Iterator[Path]:
        if (real := here.resolve()) in seen:
            _log.warning("%s: skipping a second way into %s", here, real)
            return
        seen.add(real)
        for path in sorted(here.iterdir()):
            if not path.name.startswith("."):
                yield from walk(path) if path.is_dir() else [path]

    return list(walk(folder))
