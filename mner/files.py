"""Finds and opens users' text files, and turns what goes wrong into a message with a remedy."""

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
# No encoding makes text of these.
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".doc", ".pdf", ".parquet", ".gz", ".zip")


def codec_for(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
    except LookupError:
        raise MnerError(f"unknown encoding {encoding!r}; try utf-8, gb18030 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def undecodable(place: object, encoding: str) -> str:
    if str(place).lower().endswith(_NOT_TEXT):
        return f"{place} is not a text file; save or unpack it as text, CSV or JSON Lines"
    return f"{place} is not {encoding} text; name its encoding, as in --encoding gb18030"


def _byte_order_mark(codec: str) -> bytes:
    """Empty if the codec has none, or drops it by itself."""
    return b"" if "".encode(codec) else "\ufeff".encode(codec, errors="ignore")


@contextlib.contextmanager
def open_text(path: Path, encoding: str = "utf-8", errors: str = "strict") -> Iterator[TextIO]:
    """Drops a byte order mark. Line ends stay as they are, because offsets count them."""
    piped = path == STANDARD_INPUT
    source = sys.stdin.fileno() if piped else path
    try:
        with open(source, "rb", closefd=not piped) as binary:
            codec = codec_for(encoding)
            if (mark := _byte_order_mark(codec)) and binary.peek().startswith(mark):
                binary.read(len(mark))
            with io.TextIOWrapper(binary, codec, errors, newline="") as file:
                yield file
    except UnicodeError:
        raise MnerError(undecodable(path, encoding)) from None
    except OSError as error:
        raise MnerError(f"cannot read {path}: {error.strerror}") from None


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    with open_text(path, encoding) as file:
        yield from file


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
