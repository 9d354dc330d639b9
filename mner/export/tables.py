"""Describes a table of typed columns, and puts a finished file in its place."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mner.errors import MnerError
from mner.export.permissions import Permissions

# Each column's name and type: `str`, `int`, `float`, `bool` or `datetime.date`.
Columns = Mapping[str, type]


@dataclass(frozen=True, kw_only=True)
class Table:
    """Rows to write. They are read once, so they may come from a generator.

    Attributes:
        name: The name of its sheet in Excel, of at most 25 characters.
        rows: A cell for each column, in order. `None` is an empty cell.
    """

    name: str
    columns: Columns
    rows: Iterable[Sequence[object]]


def check_replaceable(path: Path) -> None:
    """Raises `MnerError` unless a file can be renamed to this path."""
    if path.exists() and not path.is_file():
        raise MnerError(f"{path} is not a file; this format cannot go to a folder or a pipe")
    if not path.resolve().parent.is_dir():
        raise MnerError(f"cannot write {path}: there is no such folder")
    if not all(os.access(p, os.W_OK) for p in (path, path.resolve().parent) if p.exists()):
        raise MnerError(f"cannot write {path}: it or its folder is read-only")


def hidden_beside(path: Path, suffix: str) -> Path:
    """Returns the path of a working file. It is hidden, so it is never taken for an input."""
    target = path.resolve()
    return target.with_name(f".{target.name}.{suffix}")


@contextlib.contextmanager
def replacing(path: Path, permissions: Permissions) -> Iterator[Path]:
    """Yields a path in a private folder, and then renames the file written there to `path`.

    `path` is never half written. The folder may hold temporary files too, and if a kill leaves it
    behind, the next run removes it.
    """
    check_replaceable(path)
    folder = hidden_beside(path, "partial")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        partial = folder / path.name
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        permissions.restrict(partial)
        partial.replace(path.resolve())
    finally:
        shutil.rmtree(folder, ignore_errors=True)
