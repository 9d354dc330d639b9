"""Lists the formats in which entities can be written."""

import enum
import logging

from mner.export import brat, fhir, json_lines, omop, page, spreadsheet, table
from mner.export.layouts import Layout

_log = logging.getLogger(__name__)


class Format(enum.StrEnum):
    """The values of `--format`."""

    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    BRAT = "brat"
    FHIR = "fhir"
    OMOP = "omop"
    HTML = "html"


_LAYOUTS = {
    Format.TABLE: table.LAYOUT,
    Format.JSONL: json_lines.LAYOUT,
    Format.CSV: spreadsheet.ROWS.as_csv(),
    Format.BRAT: brat.LAYOUT,
    Format.FHIR: fhir.LAYOUT,
    Format.OMOP: omop.LAYOUT,
    Format.HTML: page.LAYOUT,
}
_LAYOUTS_WITH_TEXT = {
    Format.JSONL: json_lines.LAYOUT_WITH_TEXT,
    Format.BRAT: brat.LAYOUT,
    Format.HTML: page.LAYOUT,
}


def choose_layout(output_format: Format, *, with_text: bool = False) -> Layout:
    """Returns a format's layout. `with_text` asks for each record's whole text too."""
    if with_text and output_format in _LAYOUTS_WITH_TEXT:
        return _LAYOUTS_WITH_TEXT[output_format]
    if with_text:
        _log.warning("%s has no place for a record's text; --with-text is for jsonl", output_format)
    return _LAYOUTS[output_format]
