"""Finds the files behind the paths that a user gave, and chooses a reader for each."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mner.errors import MnerError
from mner.files import STANDARD_INPUT, visible_files
from mner.inputs.delimited import is_header, read_delimited
from mner.inputs.json_objects import read_json, read_json_lines
from mner.inputs.parquet import read_parquet
from mner.inputs.source import RowWarnings, Source
from mner.inputs.text import read_text
from mner.records import Record
from mner.requests import UnreadableRecord
from mner.tables.delimited import split_line

_log = logging.getLogger(__name__)

# A reader raises `MnerError` if the rest of its file cannot be read.
Reader = Callable[[Source], Iterator[Record]]

_READERS: dict[str, Reader] = {
    ".txt": read_text,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": read_parquet,
}


class EmptyPipeError(MnerError):
    """A pipe held nothing. Its writer has probably failed, so the whole job must stop."""


def read_records(
    files: Iterable[Path], encoding: str, *, own_entities: bool = False
) -> Iterator[Record]:
    """Yields the records of each file in turn, and then logs the counted warnings."""
    warnings = RowWarnings()
    for path in files:
        read = _READERS.get(path.suffix.lower(), _read_pipe if is_pipe(path) else read_text)
        source = Source(path, encoding=encoding, own_entities=own_entities, warnings=warnings)
        try:
            with contextlib.closing(source):
                yield from read(source)
        except EmptyPipeError:
            raise
        except MnerError as error:
            yield UnreadableRecord.because(str(error), source.name)
    warnings.report()


def is_pipe(path: Path) -> bool:
    """Whether a path can be read only once. `/dev/stdin` and `/dev/fd/3` always count."""
    return path == STANDARD_INPUT or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def _read_pipe(source: Source) -> Iterator[Record]:
    """Chooses a reader by the first line that is not blank, because a pipe has no suffix."""
    first = source.peek()
    if not first:
        raise EmptyPipeError(f"{source.name} is empty; check the command that should feed it")
    if first.lstrip().startswith("{"):
        return read_json_lines(source)
    header = next(filter(is_header, split_line(first)), None)
    return read_delimited(source) if header and len(header.cells) > 1 else read_text(source)


def find_files(paths: Iterable[Path], *, prefer_parquet: bool = False) -> list[Path]:
    """Replaces each folder with its files. Raises `MnerError` if a path does not exist.

    Parquet beside other formats is often a copy of the same records, so a folder gives only one
    or the other. `prefer_parquet` says which.
    """
    files = []
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise MnerError(f"{path} does not exist")
        is_folder = path != STANDARD_INPUT and path.is_dir()
        files += _find_in_folder(path, prefer_parquet) if is_folder else [path]
    return files


def _find_in_folder(folder: Path, prefer_parquet: bool) -> list[Path]:
    visible = visible_files(folder)
    parquet = [path for path in visible if path.suffix.lower() == ".parquet"]
    others = [path for path in visible if path.suffix.lower() != ".parquet"]
    readable = [path for path in others if path.suffix.lower() in _READERS]
    if parquet and (prefer_parquet or not readable):
        # Spark leaves _SUCCESS and similar files beside a table.
        if skipped := sum(not path.name.startswith("_") for path in others):
            _log.warning("%s holds Parquet; skipping %d other files", folder, skipped)
        return parquet
    suffixes = ", ".join(_READERS)
    if not readable:
        raise MnerError(f"{folder} holds no file that ends in {suffixes}")
    if parquet:
        _log.warning("%s: skipping %d Parquet files; name them to read them", folder, len(parquet))
    if skipped := len(others) - len(readable):
        _log.warning("%s: skipping %d files that do not end in %s", folder, skipped, suffixes)
    return readable
