"""What `mner batch` reads: the files of `mner extract`, and Parquet."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow
from pyarrow import parquet

from mner.errors import MnerError
from mner.export.resumable import journal_of
from mner.inputs import paths
from mner.inputs.folders import visible_files
from mner.inputs.source import Source
from mner.records import Record
from mner.requests import UnreadableRecord

_log = logging.getLogger(__name__)

_COLUMNS = ("id", "text", "patient_id")
_ROWS_AT_ONCE = 256


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def find_files(inputs: Sequence[Path], output: Path) -> list[Path]:
    """An unfinished output is no input, even if it lies in a folder of them."""
    files = [file for path in inputs for file in _parquet_in(path) or paths.find_files([path])]
    if journal_of(output).exists():
        return [file for file in files if file in inputs or file.resolve() != output.resolve()]
    return files


def check_rereadable(files: Iterable[Path]) -> None:
    for file in files:
        if not file.is_file() or file.parent in (Path("/dev"), Path("/dev/fd")):
            raise MnerError(f"{file} is not a file; mner batch reads its files more than once")


def _parquet_in(path: Path) -> list[Path]:
    visible = visible_files(path) if path.is_dir() else []
    files = list(filter(_is_parquet, visible))
    # Spark leaves _SUCCESS and the like beside a table.
    skipped = sum(not _is_parquet(file) and not file.name.startswith("_") for file in visible)
    if files and skipped:
        _log.warning("%s holds Parquet; skipping %d other files", path, skipped)
    return files


def read_records(files: Iterable[Path], encoding: str) -> Iterator[Record]:
    for path in files:
        if _is_parquet(path):
            yield from _read_parquet(path, encoding)
        else:
            yield from paths.read_records([path], encoding)


def _read_parquet(path: Path, encoding: str) -> Iterator[Record]:
    source = Source(str(path), encoding, lines=iter(()))
    try:
        with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
            names = [name for name in file.schema_arrow.names if name.strip().lower() in _COLUMNS]
            keys = [name.strip().lower() for name in names]
            if "text" not in keys or len(set(keys)) < len(keys):
                raise MnerError(f"{path} needs one column named text, and at most one named id")
            batches = file.iter_batches(_ROWS_AT_ONCE, columns=names)
            rows = itertools.chain.from_iterable(
                zip(*(_values(batch[name], encoding) for name in names), strict=True)
                for batch in batches
            )
            for number, row in enumerate(rows, start=1):
                yield source.record(number, dict(zip(keys, row, strict=True)))
    except MnerError as error:
        yield UnreadableRecord.because(str(error), source.name)
    except (pyarrow.ArrowException, OSError):
        yield UnreadableRecord.because(f"{path} is damaged, or is not Parquet", source.name)


def _values(column: pyarrow.Array, encoding: str) -> list[object]:
    """Bytes that do not decode spoil only their row. Databases export whole numbers as decimals."""
    if pyarrow.types.is_decimal(column.type):
        column = column.cast(pyarrow.string())
    if pyarrow.types.is_string(column.type) or pyarrow.types.is_large_string(column.type):
        column, encoding = column.cast(pyarrow.large_binary()), "utf-8"
    return [
        value.decode(encoding, "surrogateescape") if isinstance(value, bytes) else value
        for value in column.to_pylist()
    ]
