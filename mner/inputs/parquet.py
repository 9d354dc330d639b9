"""Reads records from Parquet. pyarrow is optional, so it is imported only when needed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mner.extras import import_extra
from mner.files import MEGABYTE, blame_file
from mner.inputs.columns import find_columns
from mner.inputs.rows import read_row
from mner.inputs.source import Source
from mner.records import Record
from mner.tables.cells import format_decimal

if TYPE_CHECKING:
    import pyarrow

_ROWS_AT_ONCE = 256
# Stands for a value that Python cannot hold. It is valid in no field.
_UNREADABLE = object()


def read_parquet(source: Source) -> Iterator[Record]:
    """Yields a record for each row, and reads only the columns that a record needs."""
    import_extra("pyarrow", needed_for=f"reading {source.name}")
    from pyarrow import parquet

    with (
        source.open_bytes() as binary,
        blame_file(source.name, "Parquet"),
        # Without these options, each column of a row group is read whole.
        parquet.ParquetFile(binary, pre_buffer=False, buffer_size=MEGABYTE) as file,
    ):
        columns = find_columns(source, file.schema_arrow.names)
        wanted = [columns.headings[index] for index in columns.used]
        cells: list[object] = [None] * len(columns.headings)
        number = 0
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
            values = [_read_column(batch[heading], source.encoding) for heading in wanted]
            for row in zip(*values, strict=True):
                number += 1
                for index, value in zip(columns.used, row, strict=True):
                    cells[index] = value
                yield read_row(source, number, columns, cells)


def _read_column(column: "pyarrow.Array", encoding: str) -> list[object]:
    """Returns a column's values. One that cannot be converted spoils only itself."""
    import pyarrow

    try:
        return _convert(column, encoding)
    except (pyarrow.ArrowException, ValueError, OverflowError, TypeError):
        if len(column) == 1:
            return [_UNREADABLE]
        return [_read_column(column.slice(row, 1), encoding)[0] for row in range(len(column))]


def _convert(column: "pyarrow.Array", encoding: str) -> list[object]:
    """Converts values to the types that JSON has. Bytes that do not decode become surrogates."""
    import pyarrow
    from pyarrow import types

    if types.is_map(column.type):
        return [dict(pairs or ()) for pairs in column.to_pylist()]
    if types.is_decimal(column.type):
        return [None if each is None else format_decimal(each) for each in column.to_pylist()]
    if types.is_date(column.type) or types.is_timestamp(column.type):
        column = column.cast(pyarrow.string())
    if types.is_string(column.type) or types.is_large_string(column.type):
        column, encoding = column.cast(pyarrow.large_binary()), "utf-8"
    return [
        value.decode(encoding, "surrogateescape") if isinstance(value, bytes) else value
        for value in column.to_pylist()
    ]
