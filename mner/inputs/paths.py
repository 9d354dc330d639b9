"""Finds the files behind the paths that a user gave, and reads each by its kind."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mner.errors import MnerError
from mner.files import STANDARD_INPUT, open_text, undecodable, visible_files
from mner.inputs.delimited import as_header, read_delimited
from mner.inputs.json_lines import read_json, read_json_lines
from mner.inputs.source import Source
from mner.records import ErrorCode, Record
from mner.requests import MAX_RECORD_CHARACTERS, UnreadableRecord, has_surrogate

_log = logging.getLogger(__name__)


def _read_text(source: Source) -> Iterator[Record]:
    if source.own_entities:
        raise MnerError(f"{source.name} is plain text, and --own-entities needs JSON Lines")
    text = ""
    for line in source.lines:
        text += line
        if len(text) > MAX_RECORD_CHARACTERS:
            message = f"{source.name} is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
            yield UnreadableRecord.because(message, source.name, ErrorCode.RECORD_TOO_LARGE)
            return
    if has_surrogate(text) or "\0" in text[:2]:
        raise MnerError(undecodable(source.name, source.encoding))
    yield Record(source.name, text)


def _read_piped(source: Source) -> Iterator[Record]:
    """A pipe has no suffix, so its first line that is not blank says what it holds."""
    first, source = source.peeked()
    if first.lstrip().startswith("{"):
        return read_json_lines(source)
    header = as_header(first)
    return read_delimited(source) if header and len(header.columns) > 1 else _read_text(source)


_READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    ".txt": _read_text,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
}


def find_files(paths: Iterable[Path]) -> list[Path]:
    """Fails before any work is done if a path is wrong."""
    files = []
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise MnerError(f"{path} does not exist")
        files += _files_in(path) if path != STANDARD_INPUT and path.is_dir() else [path]
    return files


def _files_in(folder: Path) -> list[Path]:
    visible = visible_files(folder)
    files = [path for path in visible if path.suffix.lower() in _READERS]
    suffixes = ", ".join(_READERS)
    if not files:
        raise MnerError(f"{folder} holds no file that ends in {suffixes}")
    if skipped := len(visible) - len(files):
        _log.warning("%s: skipping %d files that do not end in %s", folder, skipped, suffixes)
    return files


def _is_pipe(path: Path) -> bool:
    """Also `/dev/stdin` and `/dev/fd/3`, whatever they lead to."""
    return path == STANDARD_INPUT or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def read_records(
    files: Iterable[Path], encoding: str, *, own_entities: bool = False
) -> Iterator[Record]:
    for path in files:
        read = _READERS.get(path.suffix.lower(), _read_piped if _is_pipe(path) else _read_text)
        # A file's name becomes an id, so it must be valid Unicode even where the disk's is not.
        name = str(path).encode(errors="backslashreplace").decode()
        name = "stdin" if path == STANDARD_INPUT else name
        try:
            with open_text(path, encoding, errors="surrogateescape") as file:
                yield from read(Source(name, encoding, file, own_entities))
        except MnerError as error:
            yield UnreadableRecord.because(str(error), name)
