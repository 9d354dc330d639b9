"""An output file that a later run can go on with.

A journal beside it holds the job's digest, and then a line for each stretch of records, with one
digest over those records and the bytes written for them. A later run keeps the stretches whose
records and bytes are both still the same. It trusts nothing else, so no write has to be atomic.
"""

import contextlib
import fcntl
import hashlib
import itertools
import logging
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from mner.errors import MnerError
from mner.export.writers import Layout, Tally, Writer, encoded
from mner.records import Record, Result

_log = logging.getLogger(__name__)

# A stretch ends at either limit. Its records are held in memory, and are what a kill costs.
_STRETCH_RECORDS = 100
_STRETCH_SECONDS = 1.0
_JOURNAL_LINE = re.compile(rb"(\d+) (\d+) (\d+) (\d+) \w+\n")


def journal_of(output: Path) -> Path:
    return Path(f"{output.resolve()}.unfinished")


def _journal_line(tally: Tally, records: Iterable[Record], written: bytes) -> bytes:
    digest = hashlib.sha256(encoded(repr((tally, *records))) + written).hexdigest()[:32]
    return f"{tally.records} {tally.entities} {tally.refused} {len(written)} {digest}\n".encode()


class ResumableFile(Writer):
    """`job` stands for everything, other than the records, that decides the results."""

    def __init__(self, file: BinaryIO, journal: BinaryIO, layout: Layout, job: str) -> None:
        self._file, self._journal, self._layout = file, journal, layout
        self._job_line = hashlib.sha256(encoded(job + layout.head)).hexdigest().encode() + b"\n"
        self._records: list[Record] = []
        self._written = bytearray()
        self._began = time.monotonic()

    def begin(self, records: Iterator[Record]) -> Iterator[Record]:
        name, earlier_job = self._file.name, self._journal.readline()
        if earlier_job == self._job_line:
            records = self._pass_answered(records)
        elif earlier_job:
            _log.warning("%s: starting again, because the model or options have changed", name)
        if self.tally.records:
            _log.warning("%s: resuming after %s records", name, f"{self.tally.records:,}")
        else:
            self._cut(0, 0)
            self._note(self._job_line)
            self._put(self._layout.head)
        return records

    def _pass_answered(self, records: Iterator[Record]) -> Iterator[Record]:
        """Never goes back in `records`, which may come from a pipe."""
        while True:
            ends = self._file.tell(), self._journal.tell()
            if not (line := _JOURNAL_LINE.fullmatch(self._journal.readline())):
                break
            *counts, size = map(int, line.groups())
            tally = Tally(*counts)
            stretch = list(itertools.islice(records, abs(tally.records - self.tally.records)))
            if line[0] != _journal_line(tally, stretch, self._file.read(size)):
                message = "%s: from record %s on, it or the input has changed, so those are redone"
                _log.warning(message, self._file.name, f"{self.tally.records + 1:,}")
                records = itertools.chain(stretch, records)
                break
            self.tally = tally
        self._cut(*ends)
        return records

    def _write(self, record: Record, result: Result) -> None:
        self._put(self._layout.render(record, result, self.tally))
        self._records.append(record)
        now = time.monotonic()
        if len(self._records) >= _STRETCH_RECORDS or now - self._began >= _STRETCH_SECONDS:
            self._note(_journal_line(self.tally.plus(result), self._records, bytes(self._written)))
            self._records, self._written, self._began = [], bytearray(), now

    def finish(self) -> None:
        self._put(self._layout.tail)
        os.fsync(self._file.fileno())
        os.unlink(self._journal.name)

    def _put(self, text: str) -> None:
        data = encoded(text)
        self._written += data
        self._file.write(data)
        self._file.flush()

    def _note(self, line: bytes) -> None:
        self._journal.write(line)
        self._journal.flush()

    def _cut(self, file_end: int, journal_end: int) -> None:
        self._file.truncate(self._file.seek(file_end))
        self._journal.truncate(self._journal.seek(journal_end))


@contextlib.contextmanager
def resumable_file(path: Path, layout: Layout, job: str) -> Iterator[ResumableFile]:
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MnerError(f"another process is writing {path}") from None
        with journal_of(path).open("a+b") as journal:
            file.seek(0)
            journal.seek(0)
            yield ResumableFile(file, journal, layout, job)
