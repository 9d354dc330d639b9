"""Finds the files and databases that a user named, and chooses a reader for each."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mner.errors import MnerError
from mner.files import STANDARD_INPUT, visible_files
from mner.inputs.contents import identify_binary, identify_text
from mner.inputs.database import Database, read_database
from mner.inputs.delimited import read_delimited
from mner.inputs.documents.html import read_html
from mner.inputs.documents.pdf import read_pdf
from mner.inputs.documents.word import read_word
from mner.inputs.documents.xml import read_xml
from mner.inputs.json_objects import read_json, read_json_lines
from mner.inputs.options import ReadOptions
from mner.inputs.parquet import read_parquet
from mner.inputs.sheets import read_workbook
from mner.inputs.source import Origin, RowWarnings, Source, find_suffix
from mner.inputs.text import read_text
from mner.records import ErrorCode, Record
from mner.requests import UnreadableRecord

_log = logging.getLogger(__name__)

# A path that does not exist may be a database, named in its own client's way.
_PASSWORD = re.compile(r"[:/].*@|(?:(?<=password=)|(?<=pwd=)).*", re.I)

# A reader raises `MnerError` if the rest of its file cannot be read.
Reader = Callable[[Source], Iterator[Record]]

_READERS: dict[str, Reader] = {
    ".txt": read_text,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".xls": read_workbook,
    ".docx": read_word,
    ".pdf": read_pdf,
    ".html": read_html,
    ".htm": read_html,
    ".xml": read_xml,
}
# Many systems export text or a web page under these suffixes, so the contents decide.
_UNSETTLED = (".txt", ".xls", ".xlsx")


class EmptyPipeError(MnerError):
    """A pipe held nothing. Its writer has probably failed, so the whole job must stop."""


def read_records(
    inputs: Iterable[Path | Database], encoding: str, options: ReadOptions | None = None
) -> Iterator[Record]:
    """Yields the records of each input in turn, and then logs the counted warnings.

    A file that cannot be read becomes an error in its place. A database raises `MnerError`.
    """
    options, warnings = options or ReadOptions(), RowWarnings()
    for each in inputs:
        if isinstance(each, Database):
            yield from read_database(each, Origin(each.name, options, warnings), encoding)
        else:
            yield from _read_file(
                Source(each, encoding=encoding, options=options, warnings=warnings)
            )
    warnings.report()


def _read_file(source: Source) -> Iterator[Record]:
    try:
        with source:
            yield from _choose_reader(source)(source)
    except EmptyPipeError:
        raise
    except MnerError as error:
        yield UnreadableRecord.because(str(error), source.name)
    except MemoryError:
        message = f"{source.name} needs more memory than there is; split it"
        yield UnreadableRecord.because(message, source.name, ErrorCode.RECORD_TOO_LARGE)


def is_pipe(path: Path) -> bool:
    """Whether a path can be read only once. `/dev/stdin` and `/dev/fd/3` always count."""
    return path == STANDARD_INPUT or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def _choose_reader(source: Source) -> Reader:
    suffix, piped = source.suffix, is_pipe(source.path)
    if piped and not source.peek_bytes():
        raise EmptyPipeError(f"{source.name} is empty; check the command that should feed it")
    if binary_format := identify_binary(source):
        return _READERS[binary_format]
    if suffix in _READERS and suffix not in _UNSETTLED:
        return _READERS[suffix]
    text_format = identify_text(source, is_pipe=piped)
    if text_format == ".txt" and piped and not source.peek():
        raise EmptyPipeError(f"{source.name} is empty; check the command that should feed it")
    is_workbook = suffix in (".xls", ".xlsx")
    return read_delimited if is_workbook and text_format == ".txt" else _READERS[text_format]


def find_files(paths: Iterable[Path], *, prefer_parquet: bool = False) -> list[Path]:
    """Replaces each folder with its files. Raises `MnerError` if a path does not exist.

    Parquet beside other formats is often a copy of the same records, so a folder gives only one
    or the other. `prefer_parquet` says which.
    """
    files = []
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise MnerError(f"{_PASSWORD.sub('***', str(path))} does not exist")
        is_folder = path != STANDARD_INPUT and path.is_dir()
        files += _find_in_folder(path, prefer_parquet) if is_folder else [path]
    return files


def _find_in_folder(folder: Path, prefer_parquet: bool) -> list[Path]:
    # Office keeps a lock such as ~$notes.docx beside a file that is open.
    visible = [path for path in visible_files(folder) if not path.name.startswith("~$")]
    parquet = [path for path in visible if find_suffix(path) == ".parquet"]
    others = [path for path in visible if find_suffix(path) != ".parquet"]
    readable = [path for path in others if find_suffix(path) in _READERS]
    if parquet and (prefer_parquet or not readable):
        # Spark leaves _SUCCESS and similar files beside a table.
        if skipped := sum(not path.name.startswith("_") for path in others):
            _log.warning("%s holds Parquet; skipping %d other files", folder, skipped)
        return parquet
    if not readable:
        raise MnerError(f"{folder} holds no file that ends in {', '.join(_READERS)}")
    if parquet:
        _log.warning("%s: skipping %d Parquet files; name them to read them", folder, len(parquet))
    if unread := Counter(each for each in map(find_suffix, others) if each not in _READERS):
        suffixes = ", ".join(suffix or "no suffix" for suffix, _ in unread.most_common(10))
        message = "%s: skipping %d files (%s); name them to read them"
        _log.warning(message, folder, unread.total(), suffixes)
    return readable
