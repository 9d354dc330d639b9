"""Lists the formats in which entities can be written."""

import enum
import logging

from mner.errors import MnerError
from mner.export import brat, json_lines, omop, spreadsheet, table
from mner.export.layouts import Layout
from mner.export.options import BundleType, FormatOptions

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
    XLSX = "xlsx"
    PARQUET = "parquet"


# The formats that take no options and cost nothing to load. `choose_layout` makes the others.
_LAYOUTS = {
    Format.TABLE: table.LAYOUT,
    Format.JSONL: json_lines.LAYOUT,
    Format.CSV: spreadsheet.ROWS.as_csv(),
    Format.BRAT: brat.LAYOUT,
}
_CAN_HOLD_TEXT = (Format.JSONL, Format.BRAT, Format.HTML)


def choose_layout(
    output_format: Format, *, with_text: bool = False, options: FormatOptions | None = None
) -> Layout:
    """Returns a format's layout. `with_text` asks for each record's whole text too."""
    options = options or FormatOptions()
    _check_options(output_format, options)
    if with_text and output_format not in _CAN_HOLD_TEXT:
        _log.warning("%s has no place for a record's text; --with-text is for jsonl", output_format)
    match output_format:
        case Format.JSONL if with_text:
            return json_lines.LAYOUT_WITH_TEXT
        case Format.XLSX:
            return spreadsheet.ROWS.as_excel()
        case Format.PARQUET:
            return spreadsheet.ROWS.as_parquet()
        case Format.OMOP:
            return omop.make_layout(options)
        case Format.FHIR:
            from mner.export.fhir import bundles

            return bundles.make_layout(options)
        case Format.HTML:
            from mner.export import page

            return page.LAYOUT
    return _LAYOUTS[output_format]


def _check_options(output_format: Format, options: FormatOptions) -> None:
    """Raises `MnerError` for a flag of another format, and warns of an unsafe transaction."""
    is_transaction = options.bundle == BundleType.TRANSACTION
    if (options.patient_system or is_transaction) and output_format != Format.FHIR:
        raise MnerError("--patient-system and --bundle need --format fhir")
    if options.bigint and output_format != Format.OMOP:
        raise MnerError("--bigint needs --format omop")
    if is_transaction and not options.patient_system:
        _log.warning(
            "a server reads Patient/ID as its own id for a patient; "
            "if your patient ids are not those, name their system with --patient-system"
        )
