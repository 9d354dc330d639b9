"""Reads records from Parquet. pyarrow is optional, so it is imported only when needed."""

import importlib.util
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from mner.errors import MnerError
from mner.inputs.rows import find_columns, to_record
from mner.inputs.source import Source
from mner.records import Record

if TYPE_CHECKING:
    import pyarrow

_ROWS_AT_ONCE = 256
# Stands for a value that Python cannot hold. It is valid in no field.
_UNREADABLE = object()


def read_parquet(source: Source) -> Iterator[Record]:
    """Yields a record for each row, and reads only the columns that a record needs."""
    if not importlib.util.find_spec("pyarrow"):
        raise MnerError(f"{source.name} is Parquet, which needs pyarrow; pip install pyarrow")
    import pyarrow

    with source.open_bytes() as binary:
        try:
            for number, fields in enumerate(_read_rows(source, binary), start=1):
                yield to_record(source, number, fields)
        except (pyarrow.ArrowException, OSError):
            raise MnerError(f"{source.name} is damaged, or is not Parquet") from None


def _read_rows(source: Source, binary: BinaryIO) -> Iterator[dict[str, object]]:
    from pyarrow import parquet

    with parquet.ParquetFile(binary) as file:
        headings = file.schema_arrow.names
        columns = find_columns(source, headings)
        wanted = [headings[index] for index in columns.values()]
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted):
            values = [_read_column(batch[heading], source.encoding) for heading in wanted]
            for row in zip(*values, strict=True):
                yield dict(zip(columns, row, strict=True))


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
    # Databases export whole numbers as decimals.
    if (
        types.is_decimal(column.type)
        or types.is_date(column.type)
        or types.is_timestamp(column.type)
    ):
        column = column.cast(pyarrow.string())
    if types.is_string(column.type) or types.is_large_string(column.type):
        column, encoding = column.cast(pyarrow.large_binary()), "utf-8"
    return [
        value.decode(encoding, "surrogateescape") if isinstance(value, bytes) else value
        for value in column.to_pylist()
    ]
