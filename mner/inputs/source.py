"""Where records come from, as a reader gets it."""

import contextlib
import functools
import gzip
import io
import itertools
import logging
import zlib
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

from mner.errors import MnerError
from mner.files import (
    MAX_LINE_CHARACTERS,
    MEGABYTE,
    STANDARD_INPUT,
    LongLine,
    check_size,
    check_unpacking,
    decode,
    explain_undecodable,
    is_misread_utf8,
    open_bytes,
)
from mner.inputs.options import ReadOptions
from mner.records import ErrorCode, Record
from mner.requests import UnreadableRecord, has_surrogate

_log = logging.getLogger(__name__)

_GZIP = b"\x1f\x8b"
_GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)
_TRIED_BYTES = 300_000
# A workbook or a document that comes through a pipe or gzip is held in memory, to be sought in.
_MAX_HELD_BYTES = 500 * MEGABYTE
_MAX_PEEKED_LINES = 1000


class RowWarnings:
    """Counts the problems that do not cost a record, so that each is reported once."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}

    def count(self, problem: str, place: str) -> None:
        self._counts[problem] += 1
        self._first_places.setdefault(problem, place)

    def report(self) -> None:
        for problem, count in self._counts.items():
            records = "1 record," if count == 1 else f"{count:,} records, first"
            _log.warning("in %s at %s: %s", records, self._first_places[problem], problem)


class Origin:
    """A file, a sheet or a query, with the choices by which its rows become records."""

    def __init__(self, name: str, options: ReadOptions, warnings: RowWarnings) -> None:
        self.name = name
        self.options = options
        self.warnings = warnings

    def refuse(
        self,
        line: int | str,
        problem: str,
        record_id: str = "",
        code: ErrorCode = ErrorCode.INVALID_RECORD,
    ) -> Record:
        """Returns the error that takes a row's place."""
        place = f"{self.name}:{line}"
        return UnreadableRecord.because(f"{place}: {problem}", record_id or place, code)

    def refuse_long_row(self, line: int, record_id: str = "") -> Record:
        problem = f"the row is over the limit of {MAX_LINE_CHARACTERS:,} characters"
        return self.refuse(line, problem, record_id, ErrorCode.RECORD_TOO_LARGE)


class Source(Origin):
    """A file or a pipe, unpacked if it is gzip. It is opened when first read, and read once.

    A reader calls `open_bytes`, or for a text format `lines` or `pieces`.
    """

    def __init__(
        self, path: Path, *, encoding: str, options: ReadOptions, warnings: RowWarnings
    ) -> None:
        # The name becomes part of ids, so it must be valid Unicode even if the path is not.
        printable = str(path).encode(errors="backslashreplace").decode()
        super().__init__("stdin" if path == STANDARD_INPUT else printable, options, warnings)
        self.path = path
        self.suffix = find_suffix(path)
        self.encoding = encoding
        self._open_files = contextlib.ExitStack()
        self._unread = self._decode_pieces()
        self._peeked: list[str] = []

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *failure: Any) -> None:
        """Closes the file. An `OSError` from reading it becomes an `MnerError`."""
        self._unread.close()
        self._open_files.__exit__(*failure)

    @functools.cached_property
    def _binary(self) -> io.BufferedReader:
        binary = self._open_files.enter_context(open_bytes(self.path))
        if not binary.peek().startswith(_GZIP):
            return binary
        if binary.seekable():
            start = binary.tell()
            _Unpacked(binary, self.name).try_start()
            binary.seek(start)
        return io.BufferedReader(_Unpacked(binary, self.name))

    def peek_bytes(self) -> bytes:
        """Returns the first few thousand bytes, or those that a pipe holds so far."""
        return self._start

    @functools.cached_property
    def _start(self) -> bytes:
        return self._binary.peek()

    def open_bytes(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Returns the bytes from their start, in a file that can seek."""
        if not self._binary.seekable():
            content = self._binary.read(_MAX_HELD_BYTES + 1)
            check_size(len(content), _MAX_HELD_BYTES, self.name)
            self._binary = io.BufferedReader(io.BytesIO(content))
        self._binary.seek(0)
        return contextlib.nullcontext(self._binary)

    def read_bytes(self, limit: int) -> bytes:
        """Returns all the bytes. Raises `MnerError` if they are more than `limit`."""
        content = self._binary.read(limit + 1)
        check_size(len(content), limit, self.name)
        return content

    def pieces(self) -> Iterator[str]:
        """Returns the text a line at a time, and a very long line in several pieces.

        Bytes that do not decode become lone surrogates, so that they spoil only their own row.
        """
        return itertools.chain(self._peeked, self._unread)

    def lines(self) -> Iterator[str]:
        """Yields the lines as `pieces` does, but of a very long one only a `LongLine`."""
        pieces = self.pieces()
        for piece in pieces:
            yield piece if len(piece) <= MAX_LINE_CHARACTERS else _skip_long_line(piece, pieces)

    def peek_lines(self) -> Iterator[str]:
        """Yields the first lines, each read when it is asked for. `lines` will yield them again."""
        for index in range(_MAX_PEEKED_LINES):
            if index == len(self._peeked):
                self._peeked.extend(itertools.islice(self._unread, 1))
            if index == len(self._peeked):
                return
            yield self._peeked[index]
            if len(self._peeked[index]) > MEGABYTE:
                return

    def peek(self) -> str:
        """Returns the first line that is not blank."""
        return next((line for line in self.peek_lines() if line.strip()), "")

    def _decode_pieces(self) -> Generator[str, None, None]:
        sample = self.peek_bytes().rpartition(b"\n")[0] or self.peek_bytes()
        with contextlib.suppress(UnicodeError):
            if is_misread_utf8(sample.decode(self.encoding, "surrogateescape"), self.encoding):
                _log.warning("%s seems to be UTF-8, and is read as %s", self.name, self.encoding)
        with decode(self._binary, self.name, self.encoding, errors="surrogateescape") as file:
            yield from iter(functools.partial(file.readline, MAX_LINE_CHARACTERS + 1), "")

    def refuse_undecodable(self, line: int) -> Record:
        return self.refuse(line, explain_undecodable("this", self.encoding))


def find_suffix(path: Path) -> str:
    """Returns the suffix that names a file's format: `.csv` for `NOTES.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _skip_long_line(start: str, rest: Iterator[str]) -> LongLine:
    line = LongLine(start[:MEGABYTE])
    for piece in itertools.chain([start], rest):
        line.full_length += len(piece)
        line.quotes += piece.count('"')
        if piece.endswith(("\n", "\r")):
            break
    return line


class _Unpacked(io.RawIOBase):
    """The contents of a gzip stream, as long as they do not swell too much."""

    def __init__(self, packed: io.BufferedReader, name: str) -> None:
        self._packed = _Counted(packed)
        self._gzip = gzip.GzipFile(fileobj=self._packed)
        self._name = name
        self._count = 0

    def readable(self) -> bool:
        return True

    def try_start(self) -> None:
        """Unpacks the start, so that a file which swells is refused before any row is parsed."""
        with contextlib.suppress(*_GZIP_ERRORS):  # the rows before the damage are still read
            while self._packed.count < _TRIED_BYTES and self._unpack(bytearray(MEGABYTE)):
                pass

    def readinto(self, buffer: Any) -> int:
        try:
            return self._unpack(buffer)
        except _GZIP_ERRORS:
            raise MnerError(f"{self._name} is gzip that is damaged or cut short") from None

    def _unpack(self, buffer: Any) -> int:
        count = self._gzip.readinto1(buffer)
        self._count += count
        check_unpacking(packed=self._packed.count, unpacked=self._count, name=self._name)
        return count


class _Counted(io.RawIOBase):
    """Counts the bytes that are read, because a pipe cannot tell its position."""

    def __init__(self, binary: io.BufferedReader) -> None:
        self._binary = binary
        self.count = 0

    def readinto(self, buffer: Any) -> int:
        count = self._binary.readinto(buffer)
        self.count += count
        return count


def is_undecodable(text: str) -> bool:
    """Whether text from `Source.lines` is in another encoding. UTF-16 shows as NULs."""
    return has_surrogate(text) or "\0" in text[:2]
