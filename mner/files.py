"""Finds and opens users' files. Each failure becomes a message that says what to do."""

import codecs
import contextlib
import io
import logging
import re
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TextIO

from mner.errors import MnerError

_log = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")
ENCODING_FLAG = "--encoding"
TABLE_ENCODING_FLAG = "--table-encoding"

MEGABYTE = 1_000_000
# Room for the longest record, even if JSON escapes each of its characters.
MAX_LINE_CHARACTERS = 16_000_000
# Past this size, nothing may unpack to more than so many times what it was. Deflate reaches 1,032
# on one repeated byte, and records reach about 10.
_ALWAYS_UNPACKED_BYTES = 32 * MEGABYTE
_MAX_UNPACKING_RATIO = 500

_USUAL_ENCODINGS = ("utf-8", "gb18030", "utf-16")
_HAN_IN_UTF8 = re.compile(rb"(?:[\xe4-\xe9][\x80-\xbf]{2}){2}")
# These files are not text in any encoding.
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".doc", ".pdf", ".parquet", ".gz", ".zip")


def codec_for(encoding: str) -> str:
    """Returns Python's codec for reading `encoding`. Raises `MnerError` if there is none."""
    try:
        "".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
    except LookupError:
        raise MnerError(f"unknown encoding {encoding!r}; try utf-8, gb18030 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def explain_undecodable(place: object, encoding: str, flag: str = ENCODING_FLAG) -> str:
    """Returns the message for a file or row whose bytes are not text in `encoding`."""
    if str(place).lower().endswith(_NOT_TEXT):
        return f"{place} is not a text file; save or unpack it as text, CSV or JSON Lines"
    tried = codecs.lookup(encoding).name.removesuffix("-sig")
    first, second, *_ = (each for each in _USUAL_ENCODINGS if each != tried)
    advice = f"{place} is not {encoding} text; name its encoding, as in {flag} {first} or {second}"
    return advice if flag == ENCODING_FLAG else f"{advice} ({ENCODING_FLAG} is for all files)"


def is_misread_utf8(text: str, encoding: str) -> bool:
    """Whether a text that was decoded with `encoding` is really Chinese in UTF-8, now garbled."""
    if text.isascii() or codecs.lookup(encoding).name.startswith("utf"):
        return False
    try:
        original = text.encode(encoding, "surrogateescape")
        original.decode()
    except UnicodeError:
        return False
    return _HAN_IN_UTF8.search(original) is not None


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
    binary: io.BufferedReader,
    name: object,
    encoding: str,
    errors: str = "strict",
    *,
    flag: str = ENCODING_FLAG,
) -> Iterator[TextIO]:
    """Reads an open file as text, without its byte order mark.

    Line ends stay as they are, because offsets count them. A message advises `flag`.
    """
    codec = codec_for(encoding)
    if (mark := _byte_order_mark(codec)) and binary.peek().startswith(mark):
        binary.read(len(mark))
    try:
        with io.TextIOWrapper(binary, codec, errors, newline="") as file:
            yield file
    except UnicodeError:
        raise MnerError(explain_undecodable(name, encoding, flag)) from None


def _byte_order_mark(codec: str) -> bytes:
    """Returns the mark to drop. It is empty if the codec has none, or drops it by itself."""
    return b"" if "".encode(codec) else "\ufeff".encode(codec, errors="ignore")


@contextlib.contextmanager
def open_text(
    path: Path, encoding: str = "utf-8", *, flag: str = ENCODING_FLAG
) -> Iterator[TextIO]:
    """Opens a file with `open_bytes`, and reads it with `decode`."""
    with open_bytes(path) as binary, decode(binary, path, encoding, flag=flag) as file:
        yield file


def read_lines(path: Path, encoding: str = "utf-8", *, flag: str = ENCODING_FLAG) -> Iterator[str]:
    """Yields the lines of a text file, with their line ends."""
    with open_text(path, encoding, flag=flag) as file:
        yield from file


def read_toml(path: Path, encoding: str = "utf-8") -> dict[str, Any]:
    """Reads a TOML file. It is UTF-8, as its standard says, or else in `encoding`."""
    with open_bytes(path) as binary:
        content = binary.read()
    try:
        text = content.decode()
    except UnicodeError:
        with decode(io.BufferedReader(io.BytesIO(content)), path, encoding) as file:
            text = file.read()
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise MnerError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise MnerError(f"{path} is not valid TOML: it is nested too deeply") from None


class LongLine(str):
    """The start of a line that is over `MAX_LINE_CHARACTERS`, with counts for the whole of it."""

    full_length = 0
    quotes = 0


def check_size(size: int, limit: int, name: str) -> None:
    """Raises `MnerError` if a file, or a part of one, has more bytes than `limit`."""
    if size > limit:
        raise MnerError(f"{name} holds more than the limit of {limit // MEGABYTE:,} MB; split it")


def check_unpacking(*, packed: int, unpacked: int, name: str) -> None:
    """Raises `MnerError` if a file swells as no real records do."""
    if unpacked > max(_ALWAYS_UNPACKED_BYTES, packed * _MAX_UNPACKING_RATIO):
        raise MnerError(
            f"{name} unpacks to over the limit of {_MAX_UNPACKING_RATIO} times its size"
        )


@contextlib.contextmanager
def open_archive(binary: IO[bytes], name: str) -> Iterator[zipfile.ZipFile]:
    """Opens a ZIP archive, such as an Office file, unless one of its parts would swell too much."""
    with zipfile.ZipFile(binary) as archive:
        for part in archive.infolist():
            if part.flag_bits & 1:
                raise MnerError(f"{name} is encrypted; save a copy without its password")
            # Python stops only these two at the size that the archive states.
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise MnerError(f"{name} is a ZIP archive; unpack it")
            check_unpacking(packed=part.compress_size, unpacked=part.file_size, name=name)
        yield archive


@contextlib.contextmanager
def blame_file(name: str, kind: str) -> Iterator[None]:
    """Turns whatever a library raises over a damaged file into an `MnerError` that quotes nothing.

    Libraries raise many types for damage, and their messages may hold a record's text.
    """
    try:
        yield
    except (MnerError, MemoryError):
        raise
    except Exception:
        raise MnerError(f"{name} is damaged, or is not {kind}") from None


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
