"""Runs a job that reads records from files and writes a result for each, of any type.

It shows progress, resumes an unfinished output and sets the exit status. A command supplies the
function that answers the records: in this process, through a server or on Ray.
"""

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import stat
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TextIO

import typer

import mner
from mner.cli.options import Sources
from mner.cli.progress import progress
from mner.errors import MnerError
from mner.export.layouts import Layout
from mner.export.writers import journal_of, open_writer
from mner.files import STANDARD_INPUT, codec_for
from mner.inputs.paths import find_files, read_records
from mner.operations import OptionsT, ResultT
from mner.records import ModelInfo, Record
from mner.settings import DeviceName, Settings

_log = logging.getLogger(__name__)

_EXIT_SOME_REFUSED = 3

# Takes the unanswered records, and how many an earlier run answered before them. Yields each
# record with its result, in order.
AnswerRecords = Callable[[Iterator[Record], int], Iterable[tuple[Record, ResultT]]]


@dataclass(frozen=True, kw_only=True)
class RecordJob(Generic[OptionsT, ResultT]):
    """What a command reads, how it is answered, and where it goes.

    Making one raises `MnerError` if an input is missing, the encoding is unknown or the output is
    also an input.

    Attributes:
        output: `None` is standard output.
        own_entities: Whether each record brings its entities.
        prefer_parquet: Whether a folder that holds Parquet and other formats gives the Parquet.
    """

    sources: Sources
    settings: Settings
    options: OptionsT
    layout: Layout[ResultT]
    output: Path | None
    own_entities: bool = False
    prefer_parquet: bool = False

    def __post_init__(self) -> None:
        codec_for(self.settings.encoding)
        _check_not_output([*self.files, *self.settings.list_files()], self.output)

    @functools.cached_property
    def files(self) -> list[Path]:
        """The files and pipes that hold the records."""
        paths = [Path(each) for each in self.sources.inputs]
        return _find_inputs(paths, self.output, prefer_parquet=self.prefer_parquet)

    @property
    def read(self) -> Callable[[], Iterator[Record]]:
        """A function that reads the records from the start. It can be pickled."""
        return functools.partial(
            read_records, self.files, self.settings.encoding, own_entities=self.own_entities
        )

    def run(
        self, answer: AnswerRecords[ResultT], *, models: Sequence[ModelInfo], server: str = ""
    ) -> None:
        """Writes a result for every record. Exits with status 3 if some were refused.

        `models` and `server` say what answers the records. A run resumes only with the same ones.
        """
        records = self.read()
        # Read before the output is opened, so that an empty pipe leaves that as it was.
        records = itertools.chain(list(itertools.islice(records, 1)), records)
        key = self._make_resume_key(models, server)
        example = ""
        with open_writer(self.layout, self.output, key) as writer, progress() as update:
            unanswered = writer.begin(records)
            for record, result in answer(unanswered, writer.tally.records):
                writer.write(record, result)
                if result.error and not example:
                    example = f", such as: {result.error.message}"
                update(writer.tally.records, f"{writer.tally.records:,} records")
            writer.finish()
        tally = writer.tally
        if not tally.records:
            _log.warning("the input holds no records")
        if tally.refused:
            summary = f"{tally.refused:,} of {tally.records:,} records refused{example}"
            print(f"mner: {summary}", file=sys.stderr)
            raise typer.Exit(_EXIT_SOME_REFUSED)

    def _make_resume_key(self, models: Sequence[ModelInfo], server: str) -> str:
        """Describes everything that decides the results, other than the records.

        Models and files count by their contents, so they may move. The device may change.
        """
        settings = replace(self.settings, models=(), device=DeviceName.AUTO).map_files(_digest)
        return repr((mner.__version__, server, list(models), settings, self.options))


def _find_inputs(paths: Sequence[Path], output: Path | None, *, prefer_parquet: bool) -> list[Path]:
    """Lists the files to read. An unfinished output in a folder of inputs is left out."""
    files = find_files(paths, prefer_parquet=prefer_parquet)
    if output and journal_of(output).exists():
        unfinished = output.resolve()
        return [file for file in files if file in paths or file.resolve() != unfinished]
    return files


def answer_from_stream(
    stream: Callable[[Iterator[Record]], Iterable[ResultT]],
) -> AnswerRecords[ResultT]:
    """Makes a job's `answer` from a function such as `annotate_stream`, which yields in order."""

    def answer(records: Iterator[Record], _: int) -> Iterator[tuple[Record, ResultT]]:
        waiting: deque[Record] = deque()  # as long as the stream reads ahead, which is bounded

        def remember() -> Iterator[Record]:
            for record in records:
                waiting.append(record)
                yield record

        for result in stream(remember()):
            yield waiting.popleft(), result

    return answer


def _digest(file: Path) -> str:
    """Identifies a file by its name and contents. A pipe cannot be read again, so it is new."""
    if not file.is_file():
        return uuid.uuid4().hex
    with file.open("rb") as binary:
        return f"{file.name} {hashlib.file_digest(binary, 'sha256').hexdigest()}"


def _check_not_output(inputs: Iterable[Path], output: Path | None) -> None:
    """Raises `MnerError` if an input is the output or lies in it, even through the shell's `>`."""
    written = _identify(output or sys.stdout)
    folder = output.resolve() if output and output.is_dir() else None
    for path in inputs:
        is_same = written and written == _identify(sys.stdin if path == STANDARD_INPUT else path)
        if is_same or (folder and path.resolve().parent == folder):
            raise MnerError(f"{path} is output and also an input; write somewhere else")


def _identify(file: Path | TextIO) -> tuple[int, int] | None:
    """Returns a regular file's device and inode. A terminal may be both input and output."""
    with contextlib.suppress(OSError):
        status = os.stat(file if isinstance(file, Path) else file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
