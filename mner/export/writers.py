"""Writes a layout's text to a stream, or to a file that a later run can resume.

A resumable file has a journal beside it. The journal holds a digest of the job, and then a line
for each chunk of records, with one digest of those records and the bytes written for them. A later
run keeps the chunks whose records and bytes are both unchanged. It trusts nothing else, so a kill
may cut any write short. The journal is removed last: a file without one is complete.
"""

import abc
import contextlib
import fcntl
import hashlib
import io
import itertools
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Generic

from mner.errors import MnerError
from mner.export.layouts import Layout, Tally, encode
from mner.export.permissions import EVERYONE, OWNER_ONLY, Permissions
from mner.operations import ResultT
from mner.records import Record

_log = logging.getLogger(__name__)

# A chunk ends at either limit. Its records are held in memory, and a kill loses their answers.
_CHUNK_RECORDS = 100
_CHUNK_SECONDS = 1.0
_JOURNAL_LINE = re.compile(rb"(\d+) (\d+) (\d+) (\d+) \w+\n")


class Writer(abc.ABC, Generic[ResultT]):
    """Writes results. Call `begin`, then `write` for each record that it returns, then `finish`."""

    def __init__(self, layout: Layout[ResultT]) -> None:
        self._layout = layout
        self.tally = Tally()

    def begin(self, records: Iterator[Record]) -> Iterator[Record]:
        """Starts the output, and returns the records that still need an answer."""
        self._put(self._layout.head)
        return records

    def write(self, record: Record, result: ResultT) -> None:
        """Writes one record's result."""
        layout, tally = self._layout, self.tally
        self._put(layout.render(record, result, tally))
        self.tally = Tally(
            records=tally.records + 1,
            rows=tally.rows + (layout.count_rows(result) if layout.count_rows else 0),
            refused=tally.refused + bool(result.error),
        )

    def finish(self) -> None:
        """Completes the output."""
        self._put(self._layout.tail)

    @abc.abstractmethod
    def _put(self, text: str) -> None: ...


@contextlib.contextmanager
def open_writer(
    layout: Layout[ResultT],
    output: Path | None,
    job_key: str = "",
    permissions: Permissions = EVERYONE,
) -> Iterator[Writer[ResultT]]:
    """Opens a writer for `output`, or for standard output if that is `None`.

    `job_key` stands for everything that decides the results, other than the records. A file is
    resumed if an unfinished run with the same key and layout left it. `permissions` says who may
    read the output.
    """
    if not output:
        if layout.conversion:
            raise MnerError(f"{layout.name} output cannot be printed; name it with --output")
        if isinstance(sys.stdout, io.TextIOWrapper):  # UTF-8 in every locale
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        # The progress bar may replace `sys.stdout`, so it is looked up at each write.
        yield _StreamWriter(layout, lambda text: sys.stdout.write(text))
    elif layout.conversion or _can_resume(output):
        try:
            with _open_resumable(layout, output, job_key, permissions) as writer:
                yield writer
        except OSError as error:
            if error.filename:  # it could not even be opened
                raise
            raise MnerError(
                f"cannot write {output}: {error.strerror}; the same command will resume it"
            ) from None
    else:
        with open(
            output,
            "w",
            buffering=1,
            encoding="utf-8",
            errors="backslashreplace",
            opener=permissions.create,
        ) as file:
            yield _StreamWriter(layout, file.write)


def journal_of(path: Path) -> Path:
    """Returns the path of the journal, which exists while the file is unfinished."""
    return Path(f"{path.resolve()}.unfinished")


def is_unfinished(layout: Layout[ResultT], output: Path) -> bool:
    """Whether a broken run has left answers for this output, in it or in its spool."""
    spools = [layout.conversion.locate_spool(output)] if layout.conversion else []
    return any(journal_of(path).exists() for path in [output, *spools])


def _can_resume(output: Path) -> bool:
    is_file = output.is_file() or not output.exists()
    return is_file and os.access(journal_of(output).parent, os.W_OK)


@contextlib.contextmanager
def _open_resumable(
    layout: Layout[ResultT], output: Path, job_key: str, permissions: Permissions
) -> Iterator[Writer[ResultT]]:
    path, opener = output, permissions.create
    if conversion := layout.conversion:
        conversion.prepare(output, permissions)
        path, opener = conversion.locate_spool(output), OWNER_ONLY.create  # it may hold records
    with open(path, "a+b", opener=opener) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MnerError(f"another process is writing {output}") from None
        with open(journal_of(path), "a+b", opener=opener) as journal:
            file.seek(0)
            journal.seek(0)
            yield _FileWriter(
                layout,
                output=output,
                file=file,
                journal=journal,
                job_key=job_key,
                permissions=permissions,
            )


class _StreamWriter(Writer[ResultT]):
    """Writes where nothing can be read back, as to standard output or a pipe."""

    def __init__(self, layout: Layout[ResultT], write: Callable[[str], object]) -> None:
        super().__init__(layout)
        self._write = write

    def _put(self, text: str) -> None:
        self._write(text)


class _FileWriter(Writer[ResultT]):
    """Appends to a file with a journal. The file is the output, or the output's spool."""

    def __init__(
        self,
        layout: Layout[ResultT],
        *,
        output: Path,
        file: BinaryIO,
        journal: BinaryIO,
        job_key: str,
        permissions: Permissions,
    ) -> None:
        super().__init__(layout)
        self._output = output
        self._permissions = permissions
        self._file = file
        self._journal = journal
        job_digest = hashlib.sha256(encode(layout.name + job_key + layout.head)).hexdigest()
        self._job_line = f"{job_digest}\n".encode()
        self._start_chunk()

    def begin(self, records: Iterator[Record]) -> Iterator[Record]:
        earlier_job = self._journal.readline()
        if earlier_job == self._job_line:
            records = self._skip_answered(records)
        elif earlier_job:
            message = "%s: starting again, because the model or options have changed"
            _log.warning(message, self._output)
        if self.tally.records:
            _log.warning("%s: resuming after %s records", self._output, f"{self.tally.records:,}")
            return records
        self._truncate(file_end=0, journal_end=0)
        self._add_to_journal(self._job_line)
        return super().begin(records)

    def write(self, record: Record, result: ResultT) -> None:
        super().write(record, result)
        self._chunk_records.append(record)
        is_old = time.monotonic() - self._chunk_began >= _CHUNK_SECONDS
        if is_old or len(self._chunk_records) >= _CHUNK_RECORDS:
            self._end_chunk()

    def finish(self) -> None:
        if self._chunk_records:  # so that a failed conversion loses no answer
            self._end_chunk()
        super().finish()
        os.fsync(self._file.fileno())
        if conversion := self._layout.conversion:
            self._file.seek(0)
            conversion.convert(iter(self._file), self._output, self._permissions)
            os.unlink(self._file.name)
        os.unlink(self._journal.name)

    def _skip_answered(self, records: Iterator[Record]) -> Iterator[Record]:
        """Skips the chunks that are unchanged. It reads `records` once, as they may be a pipe."""
        while True:
            file_end, journal_end = self._file.tell(), self._journal.tell()
            if not (line := _JOURNAL_LINE.fullmatch(self._journal.readline())):
                break
            *counts, size = map(int, line.groups())
            tally = Tally(*counts)
            chunk = list(itertools.islice(records, abs(tally.records - self.tally.records)))
            if line[0] != _journal_line(tally, chunk, self._file.read(size)):
                message = "%s: from record %s on, it or the input has changed, so those are redone"
                _log.warning(message, self._output, f"{self.tally.records + 1:,}")
                records = itertools.chain(chunk, records)
                break
            self.tally = tally
        self._truncate(file_end=file_end, journal_end=journal_end)
        return records

    def _start_chunk(self) -> None:
        self._chunk_records: list[Record] = []
        self._chunk_bytes = bytearray()
        self._chunk_began = time.monotonic()

    def _end_chunk(self) -> None:
        written = bytes(self._chunk_bytes)
        self._add_to_journal(_journal_line(self.tally, self._chunk_records, written))
        self._start_chunk()

    def _put(self, text: str) -> None:
        data = encode(text)
        self._chunk_bytes += data
        self._file.write(data)
        self._file.flush()

    def _add_to_journal(self, line: bytes) -> None:
        self._journal.write(line)
        self._journal.flush()

    def _truncate(self, *, file_end: int, journal_end: int) -> None:
        self._file.truncate(self._file.seek(file_end))
        self._journal.truncate(self._journal.seek(journal_end))


def _journal_line(tally: Tally, records: Iterable[Record], written: bytes) -> bytes:
    digest = hashlib.sha256(encode(repr((tally, *records))) + written).hexdigest()[:32]
    return f"{tally.records} {tally.rows} {tally.refused} {len(written)} {digest}\n".encode()
