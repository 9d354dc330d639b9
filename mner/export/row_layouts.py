"""Makes the CSV, Excel and Parquet layouts of any result that can be put as rows."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from mner.export.excel import import_xlsxwriter, write_excel
from mner.export.json_lines import one_line
from mner.export.layouts import Conversion, Layout, Tally, to_csv_header, to_csv_rows
from mner.export.parquet import import_pyarrow, write_parquet
from mner.export.permissions import Permissions
from mner.export.tables import Columns, Table, check_replaceable, hidden_beside
from mner.operations import ResultT
from mner.records import Record

# Excel in much of Europe splits at semicolons, and then also ignores quotes around line breaks.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[^\S\t\r\n]*"*[-+=@－＋＝＠])|^(?=[\t\r])""")


@dataclass(frozen=True, kw_only=True)
class RowLayouts(Generic[ResultT]):
    """The rows of one type of result, from which each tabular layout is made.

    Attributes:
        name: Names the sheet in Excel, and tells these layouts from others.
        columns: Of the types `str`, `int`, `float` and `bool`.
        list_rows: Returns a record's rows. A cell that a row lacks, or has as `None`, is empty.
    """

    name: str
    columns: Columns
    list_rows: Callable[[Record, ResultT], Iterable[Mapping[str, object]]]

    def as_csv(self) -> Layout[ResultT]:
        """Returns CSV for a spreadsheet, in which no text is a formula."""
        columns = list(self.columns)

        def render(record: Record, result: ResultT, _: Tally) -> str:
            rows = self.list_rows(record, result)
            escaped = ({name: escape_formula(cell) for name, cell in row.items()} for row in rows)
            return to_csv_rows(columns, escaped)

        # Without the byte order mark, Excel reads UTF-8 in the system's code page.
        head = "\ufeff" + to_csv_header(columns)
        return Layout(name=f"csv ({self.name})", render=render, head=head)

    def as_excel(self) -> Layout[ResultT]:
        """Returns an Excel workbook. Raises `MnerError` if its library is missing."""
        import_xlsxwriter()
        return self._spooled("xlsx", lambda path, table, who: write_excel(path, [table], who))

    def as_parquet(self) -> Layout[ResultT]:
        """Returns a Parquet file. Raises `MnerError` if its library is missing."""
        import_pyarrow()
        return self._spooled("parquet", write_parquet)

    def _spooled(
        self, name: str, write: Callable[[Path, Table, Permissions], None]
    ) -> Layout[ResultT]:
        """Returns a layout that spools a JSON line for each row, and then calls `write`."""
        columns = list(self.columns)

        def render(record: Record, result: ResultT, _: Tally) -> str:
            return "".join(map(one_line, self.list_rows(record, result)))

        def convert(spool: Iterator[bytes], output: Path, permissions: Permissions) -> None:
            rows = (list(map(json.loads(line).get, columns)) for line in spool)
            write(output, Table(name=self.name, columns=self.columns, rows=rows), permissions)

        conversion = Conversion(
            locate_spool=lambda output: hidden_beside(output, "spool"),
            prepare=lambda output, _: check_replaceable(output),
            convert=convert,
        )
        return Layout(name=f"{name} ({self.name})", render=render, conversion=conversion)


def escape_formula(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would read from CSV as a formula."""
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell
