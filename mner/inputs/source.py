"""One input file, as a reader gets it."""

import contextlib
import io
import itertools
import logging
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path

from mner.files import STANDARD_INPUT, decode, explain_undecodable, open_bytes
from mner.records import Record
from mner.requests import UnreadableRecord, has_surrogate

_log = logging.getLogger(__name__)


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


class Source:
    """A file that is not yet open. A reader calls `open_bytes`, or for a text format `lines`."""

    def __init__(
        self, path: Path, *, encoding: str, own_entities: bool, warnings: RowWarnings
    ) -> None:
        self.path = path
        # The name becomes part of ids, so it must be valid Unicode even if the path is not.
        printable = str(path).encode(errors="backslashreplace").decode()
        self.name = "stdin" if path == STANDARD_INPUT else printable
        self.encoding = encoding
        self.own_entities = own_entities
        self.warnings = warnings
        self._unread = self._decode_lines()
        self._peeked: list[str] = []

    def open_bytes(self) -> contextlib.AbstractContextManager[io.BufferedReader]:
        """Opens the file. An `OSError` while it is open becomes an `MnerError`."""
        return open_bytes(self.path)

    def lines(self) -> Iterator[str]:
        """Returns the file's lines, once.

        Bytes that do not decode become lone surrogates, so that they spoil only their own row.
        """
        return itertools.chain(self._peeked, self._unread)

    def peek(self) -> str:
        """Returns the first line that is not blank. `lines` will still start from the top."""
        for line in self._unread:
            self._peeked.append(line)
            if line.strip():
                return line
        return ""

    def close(self) -> None:
        """Closes the file, if a reader stopped before its last line."""
        self._unread.close()

    def _decode_lines(self) -> Generator[str, None, None]:
        with (
            self.open_bytes() as binary,
            decode(binary, self.path, self.encoding, errors="surrogateescape") as file,
        ):
            yield from file

    def refuse(self, line: int | str, problem: str, record_id: str = "") -> Record:
        """Returns the error that takes a row's place."""
        place = f"{self.name}:{line}"
        return UnreadableRecord.because(f"{place}: {problem}", record_id or place)

    def refuse_undecodable(self, line: int) -> Record:
        return self.refuse(line, explain_undecodable("this", self.encoding))


def is_undecodable(text: str) -> bool:
    """Whether text from `Source.lines` is in another encoding. UTF-16 shows as NULs."""
    return has_surrogate(text) or "\0" in text[:2]
