"""What `mner batch` reads: the files of `mner extract`, and Parquet."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mner.errors import MnerError
from mner.export.resumable import journal_of
from mner.inputs import paths


def find_files(inputs: Sequence[Path], output: Path) -> list[Path]:
    """An unfinished output is no input, even if it lies in a folder of them."""
    files = paths.find_files(inputs, prefer_parquet=True)
    if journal_of(output).exists():
        return [file for file in files if file in inputs or file.resolve() != output.resolve()]
    return files


def check_rereadable(files: Iterable[Path]) -> None:
    for file in files:
        if not file.is_file() or file.parent in (Path("/dev"), Path("/dev/fd")):
            raise MnerError(f"{file} is not a file; mner batch reads its files more than once")
