"""Writes a table as Parquet, a row group at a time."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from mner.export.layouts import escape_surrogates
from mner.export.permissions import EVERYONE, Permissions
from mner.export.tables import Table, replacing
from mner.extras import import_extra

_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool", datetime.date: "date32"}
# A row group is held in memory, and ends at either limit.
_GROUP_CELLS = 1_000_000
_GROUP_CHARACTERS = 16_000_000


def import_pyarrow() -> ModuleType:
    """Returns pyarrow with its Parquet module, or raises `MnerError` with what to install."""
    import_extra("pyarrow.parquet", needed_for="writing Parquet")
    return import_extra("pyarrow", needed_for="writing Parquet")


def write_parquet(path: Path, table: Table, permissions: Permissions = EVERYONE) -> None:
    """Writes a table in flat memory."""
    pyarrow = import_pyarrow()
    schema = pyarrow.schema([(name, _TYPES[kind]) for name, kind in table.columns.items()])
    with (
        replacing(path, permissions) as partial,
        partial.open("wb") as file,
        pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        for rows in _group_rows(table.rows):
            columns = zip(zip(*rows, strict=True), schema.types, strict=True)
            arrays = [_to_array(pyarrow, cells, kind) for cells, kind in columns]
            writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


def _group_rows(rows: Iterable[Sequence[object]]) -> Iterator[list[Sequence[object]]]:
    group: list[Sequence[object]] = []
    characters = 0
    for row in rows:
        group.append(row)
        characters += sum(len(cell) for cell in row if isinstance(cell, str))
        if len(group) * len(row) >= _GROUP_CELLS or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def _to_array(pyarrow: ModuleType, cells: Sequence[Any], kind: object) -> object:
    try:
        return pyarrow.array(cells, kind)
    except UnicodeEncodeError:
        return pyarrow.array([cell and escape_surrogates(cell) for cell in cells], kind)
