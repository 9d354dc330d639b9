"""Runs a job that reads records from files or a database and writes a result for each, of any type.

It shows progress, resumes an unfinished output and sets the exit status. A command supplies the
function that answers the records: in this process, through a server or on Ray.
"""

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import re
import stat
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TextIO, TypeVar

import typer

import mner
from mner.cli.options import Sources
from mner.cli.progress import progress
from mner.errors import MnerError
from mner.export.layouts import Layout
from mner.export.permissions import OWNER_ONLY, Permissions
from mner.export.writers import is_unfinished, journal_of, open_writer
from mner.files import STANDARD_INPUT, codec_for
from mner.inputs.database import Database, is_database_url
from mner.inputs.paths import find_files, read_records
from mner.operations import OptionsT, ResultT
from mner.records import ModelInfo, Record
from mner.requests import UnreadableRecord
from mner.settings import DeviceName, Settings

_log = logging.getLogger(__name__)

_EXIT_SOME_REFUSED = 3

_T = TypeVar("_T")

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
    def _inputs(self) -> list[Path | Database]:
        return _find_inputs(self.sources, self.output, prefer_parquet=self.prefer_parquet)

    @property
    def files(self) -> list[Path]:
        """The files and pipes that hold the records. A database on a server has none."""
        files = (each.file if isinstance(each, Database) else each for each in self._inputs)
        return [file for file in files if file]

    @property
    def read(self) -> Callable[[], Iterator[Record]]:
        """A function that reads the records from the start. It can be pickled."""
        options = replace(self.sources, inputs=(), own_entities=self.own_entities)
        return functools.partial(read_records, self._inputs, self.settings.encoding, options)

    def run(
        self, answer: AnswerRecords[ResultT], *, models: Sequence[ModelInfo], server: str = ""
    ) -> None:
        """Writes a result for every record. Exits with status 3 if some were refused.

        `models` and `server` say what answers the records. A run resumes only with the same ones.
        """
        # Whatever may fail at once comes before the output is opened, and so leaves it alone.
        if self.output and is_unfinished(self.layout, self.output):
            records, answers = self._read_to_resume(), None
        else:
            # Only `answer` reads, so one that reads in another process runs a query only once.
            records, answers = iter(()), _start(answer(self.read(), 0))
        key = self._make_resume_key(models, server)
        example = ""
        with (
            open_writer(self.layout, self.output, key, self._find_permissions()) as writer,
            progress() as update,
        ):
            unanswered = writer.begin(records)
            for record, result in answers or answer(unanswered, writer.tally.records):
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

    def _read_to_resume(self) -> Iterator[Record]:
        """Starts to read the records, or raises `MnerError` if there are none.

        An input with nothing to read, as after a mistyped column, must not wipe an unfinished run.
        """
        records = self.read()
        first = list(itertools.islice(records, 1))
        if not first:
            raise MnerError(f"the input holds no records, so {self.output} is left unfinished")
        if isinstance(failed := first[0], UnreadableRecord):
            first += itertools.islice(records, 1)
            if len(first) == 1:
                raise MnerError(f"{failed.error.message}; {self.output} is left unfinished")
        if self.sources.query and not re.search(r"(?i)order\s+by", self.sources.query):
            _log.warning("without ORDER BY, a database may give its rows in another order now")
        return itertools.chain(first, records)

    def _find_permissions(self) -> Permissions:
        """Returns who may read the output: only those who can read every input."""
        if any(isinstance(each, Database) and not each.file for each in self._inputs):
            return OWNER_ONLY
        paths = [Path(each) for each in self.sources.inputs if not is_database_url(each)]
        return Permissions.of_inputs([*self.files, *filter(Path.is_dir, paths)])

    def _make_resume_key(self, models: Sequence[ModelInfo], server: str) -> str:
        """Describes everything that decides the results, other than the records.

        Models and files count by their contents, so they may move. The device may change.
        """
        settings = replace(self.settings, models=(), device=DeviceName.AUTO).map_files(_digest)
        return repr((mner.__version__, server, list(models), settings, self.options))


def _start(items: Iterable[_T]) -> Iterator[_T]:
    """Returns the same items, of which the first has already been computed."""
    rest = iter(items)
    return itertools.chain(list(itertools.islice(rest, 1)), rest)


def _find_inputs(
    sources: Sources, output: Path | None, *, prefer_parquet: bool
) -> list[Path | Database]:
    """Lists what to read. An unfinished output in a folder of inputs is left out."""
    has_database = any(map(is_database_url, sources.inputs))
    if sources.query and not has_database:
        raise MnerError("--query needs a database's URL as an input, such as sqlite:///notes.db")
    unfinished = output.resolve() if output and journal_of(output).exists() else None
    inputs: list[Path | Database] = []
    for argument in sources.inputs:
        if is_database_url(argument):
            inputs.append(database := Database.parse(argument))
            if database.file and not database.file.is_file():  # SQLite would create it
                raise MnerError(f"{database.file} does not exist")
        else:
            files = find_files([path := Path(argument)], prefer_parquet=prefer_parquet)
            inputs += [file for file in files if file == path or file.resolve() != unfinished]
    if has_database and not sources.query.strip():
        raise MnerError('a database needs a query, as in --query "SELECT id, text FROM notes"')
    return inputs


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
