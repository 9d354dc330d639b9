"""Opens users' text files, and turns what goes wrong into a message with a remedy."""

import codecs
import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from mner.errors import MnerError

STANDARD_INPUT = Path("-")


def codec_for(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
    except LookupError:
        raise MnerError(f"unknown encoding {encoding!r}; try utf-8, gb18030 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def undecodable(place: object, encoding: str) -> str:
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
