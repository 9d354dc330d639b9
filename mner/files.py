"""Finds and opens users' files. Each failure becomes a message that says what to do."""

import codecs
import contextlib
import io
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from mner.errors import MnerError

_log = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")
# These files are not text in any encoding.
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".doc", ".pdf", ".parquet", ".gz", ".zip")


def codec_for(encoding: str) -> str:
    """Returns Python's codec for reading `encoding`. Raises `MnerError` if there is none."""
    try:
        "".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
    except LookupError:
        raise MnerError(f"unknown encoding {encoding!r}; try utf-8, gb18030 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def explain_undecodable(place: object, encoding: str) -> str:
    """Returns the message for a file or row whose bytes are not text in `encoding`."""
    if str(place).lower().endswith(_NOT_TEXT):
        return f"{place} is not a text file; save or unpack it as text, CSV or JSON Lines"
    return f"{place} is not {encoding} text; name its encoding, as in --encoding gb18030"


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Opens a file for reading, or standard input if the path is `-`."""
    piped = path == STANDARD_INPUT
    try:
        with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as binary:
            yield binary
    except OSError as error:
        raise MnerError(f"cannot read {path}: {error.strerror}") from None


@contextlib.contextmanager
def decode(
    binary: io.BufferedReader, name: object, encoding: str, errors: str = "strict"
) -> Iterator[TextIO]:
    """Reads an open file as text, without its byte order mark.

    Line ends stay as they are, because offsets count them.
    """
    codec = codec_for(encoding)
    if (mark := _byte_order_mark(codec)) and binary.peek().startswith(mark):
        binary.read(len(mark))
    try:
        with io.TextIOWrapper(binary, codec, errors, newline="") as file:
            yield file
    except UnicodeError:
        raise MnerError(explain_undecodable(name, encoding)) from None


def _byte_order_mark(codec: str) -> bytes:
    """Returns the mark to drop. It is empty if the codec has none, or drops it by itself."""
    return b"" if "".encode(codec) else "\ufeff".encode(codec, errors="ignore")


@contextlib.contextmanager
def open_text(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Opens a file with `open_bytes`, and reads it with `decode`."""
    with open_bytes(path) as binary, decode(binary, path, encoding) as file:
        yield file


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yields the lines of a text file, with their line ends."""
    with open_text(path, encoding) as file:
        yield from file


def visible_files(folder: Path) -> list[Path]:
    """Lists a folder's files at any depth, sorted, without hidden ones.

    Links are followed, but no folder is read twice.
    """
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
