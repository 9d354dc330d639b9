"""Writes a study's table and its evidence, in the format that the path's suffix names."""

import csv
import functools
from pathlib import Path

from mner.errors import MnerError
from mner.export.excel import import_xlsxwriter, write_excel
from mner.export.parquet import import_pyarrow, write_parquet
from mner.export.permissions import Permissions
from mner.export.row_layouts import escape_formula
from mner.export.tables import Table, check_replaceable, replacing


class Output:
    """Where the tables go. Making one raises `MnerError` if they could not be written.

    Attributes:
        evidence_path: The same workbook, or a file beside the table, as in `study.evidence.csv`.
    """

    def __init__(self, path: Path) -> None:
        self._suffix = path.suffix.lower()
        if self._suffix not in (".csv", ".parquet", ".xlsx"):
            raise MnerError(f"cannot tell the format of {path}; end it in .csv, .parquet or .xlsx")
        self.path = path
        self.evidence_path = path.with_suffix(f".evidence{path.suffix}")
        if self._suffix == ".xlsx":
            import_xlsxwriter()
            self.evidence_path = path
        elif self._suffix == ".parquet":
            import_pyarrow()
        check_replaceable(self.path)
        check_replaceable(self.evidence_path)

    def write(self, table: Table, evidence: Table, permissions: Permissions) -> None:
        if self._suffix == ".xlsx":
            write_excel(self.path, [table, evidence], permissions)
            return
        write = write_parquet if self._suffix == ".parquet" else _write_csv
        # The table goes last, so a new table never stands beside old evidence.
        write(self.evidence_path, evidence, permissions)
        write(self.path, table, permissions)


def _write_csv(path: Path, table: Table, permissions: Permissions) -> None:
    # Most cells repeat, and looking one up is several times faster than checking it.
    escape = functools.lru_cache(maxsize=4096, typed=True)(escape_formula)
    # Without the byte order mark, Excel reads UTF-8 in the system's code page.
    with (
        replacing(path, permissions) as partial,
        partial.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(escape, table.columns))
        writer.writerows(map(escape, row) for row in table.rows)
