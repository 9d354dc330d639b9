"""Describes an output format, for any type of result."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple

from mner.export.permissions import Permissions
from mner.operations import ResultT
from mner.records import Record


class Tally(NamedTuple):
    """How much has been written. `rows` is counted only for a layout that numbers its rows."""

    records: int = 0
    rows: int = 0
    refused: int = 0


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """How to write a format that cannot be appended to.

    The layout's text goes to a spool file, which resumes like any other output. When every record
    is answered, the spool is converted and removed. Whatever a step makes, it restricts to the
    `Permissions` that it is given.

    Attributes:
        locate_spool: Takes the output's path and returns the spool's.
        prepare: Runs before any work is done, and raises `MnerError` if the output must not be
            written.
        convert: Writes the output from the spool's lines. It puts each file in place by renaming
            it, and must work again after it was killed.
    """

    locate_spool: Callable[[Path], Path]
    prepare: Callable[[Path, Permissions], None]
    convert: Callable[[Iterator[bytes], Path, Permissions], None]


@dataclass(frozen=True, kw_only=True)
class Layout(Generic[ResultT]):
    """A format, as one stream of text: a head, a part for each record, and a tail.

    Attributes:
        name: Tells this layout from all others, so that a run never resumes in another one.
        render: Returns a record's part. It also gets the tally of the records before.
        count_rows: Returns how much a result adds to `Tally.rows`.
        conversion: Turns the text into the real output, if the text is only a spool.
    """

    name: str
    render: Callable[[Record, ResultT, Tally], str]
    head: str = ""
    tail: str = ""
    count_rows: Callable[[ResultT], int] | None = None
    conversion: Conversion | None = None


def encode(text: str) -> bytes:
    """Encodes text as UTF-8. A lone surrogate, as in a refused record, becomes its JSON escape."""
    return text.encode(errors="backslashreplace")


def escape_surrogates(text: str) -> str:
    """Returns text as `encode` writes it, for a library that takes strings."""
    return encode(text).decode()


def to_csv_header(columns: Sequence[str]) -> str:
    return ",".join(columns) + "\r\n"


def to_csv_rows(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Returns rows as RFC 4180 text. A cell that a row lacks, or has as `None`, is empty."""
    text = io.StringIO(newline="")
    csv.DictWriter(text, columns).writerows(rows)
    return text.getvalue()
