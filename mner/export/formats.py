"""Chooses a writer by format and destination."""

import contextlib
import enum
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mner.errors import MnerError
from mner.export import fhir, omop, page, spreadsheet
from mner.export.brat import BratFolder
from mner.export.json_lines import to_json_line
from mner.export.resumable import journal_of, resumable_file
from mner.export.table import to_table
from mner.export.writers import Layout, StreamWriter, Writer


class Format(enum.StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    BRAT = "brat"
    FHIR = "fhir"
    OMOP = "omop"
    HTML = "html"


_LAYOUTS = {
    Format.TABLE: Layout(lambda record, result, tally: to_table(result)),
    Format.JSONL: Layout(lambda record, result, tally: to_json_line(result)),
    Format.CSV: spreadsheet.LAYOUT,
    Format.FHIR: fhir.LAYOUT,
    Format.OMOP: omop.LAYOUT,
    Format.HTML: page.LAYOUT,
}


@contextlib.contextmanager
def open_writer(output_format: Format, output: Path | None, job: str = "") -> Iterator[Writer]:
    """A file resumes if an unfinished run of the same `job` left it."""
    if output_format == Format.BRAT:
        if not output:
            raise MnerError("brat is a folder of files; name it with --output")
        yield BratFolder(output)
        return
    layout = _LAYOUTS[output_format]
    if not output:  # UTF-8 whatever the locale
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        # Looked up late: the progress bar may replace it.
        yield StreamWriter(lambda text: sys.stdout.write(text), layout)
    elif _can_resume(output):
        try:
            with resumable_file(output, layout, f"{output_format} {job}") as writer:
                yield writer
        except OSError as error:
            if error.filename:  # it could not even be opened
                raise
            raise MnerError(
                f"cannot write {output}: {error.strerror}; the same command will resume it"
            ) from None
    else:
        with output.open("w", buffering=1, encoding="utf-8", errors="backslashreplace") as file:
            yield StreamWriter(file.write, layout)


def _can_resume(output: Path) -> bool:
    is_file = output.is_file() or not output.exists()
    return is_file and os.access(journal_of(output).parent, os.W_OK)
