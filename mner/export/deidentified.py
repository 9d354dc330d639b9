"""Writes de-identified records and their facts. No layout here is ever given an original record."""

import enum
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from mner.export.json_lines import one_line
from mner.export.layouts import Layout, Tally
from mner.export.row_layouts import RowLayouts
from mner.records import DeidentifyResult, Identifier, Record, RecordError, Result
from mner.requests import UnreadableRecord

Answer = TypeVar("Answer", Result, DeidentifyResult)


class TextFormat(enum.StrEnum):
    """The values of `--format` for `mner deidentify`."""

    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    XLSX = "xlsx"
    PARQUET = "parquet"
    HTML = "html"


def choose_text_layout(text_format: TextFormat, *, replace_ids: bool) -> Layout[DeidentifyResult]:
    """Returns the layout of de-identified records in a format."""
    return hide_originals(_LAYOUTS[text_format](), replace_ids=replace_ids)


def hide_originals(layout: Layout[Answer], *, replace_ids: bool) -> Layout[Answer]:
    """Returns a layout that writes the record in each result, instead of the one that was sent.

    A record that failed has only its id, or its position if ids are to be replaced. A reader's
    message is left out: it names the file, and may list a first row that it took for a header.
    """

    def render(original: Record, result: Answer, tally: Tally) -> str:
        if error := result.error:
            if isinstance(original, UnreadableRecord):
                error = RecordError(error.code, "the record could not be read")
            record_id = f"record {tally.records + 1}" if replace_ids else result.id
            result = replace(result, id=record_id, error=error)
            return layout.render(UnreadableRecord(result.id, "", error=error), result, tally)
        assert result.text is not None
        record = Record(
            id=result.id,
            text=result.text,
            patient_id=result.patient_id,
            date=result.date,
            metadata=result.metadata,
        )
        return layout.render(record, result, tally)

    return replace(layout, name=f"{layout.name}, de-identified", render=render)


def _to_json_line(record: Record, result: DeidentifyResult, _: Tally) -> str:
    if error := result.error:
        return one_line({"id": result.id, "error": {"code": error.code, "message": error.message}})
    identifiers = [
        {"start": each.start, "end": each.end, "label": each.label} for each in result.identifiers
    ]
    row: dict[str, Any] = {"id": result.id, "text": result.text, "identifiers": identifiers}
    fields = {
        "patient_id": record.patient_id,
        "date": record.date,
        "metadata": dict(record.metadata),
    }
    return one_line(row | {name: value for name, value in fields.items() if value})


def _list_rows(record: Record, result: DeidentifyResult) -> list[dict[str, object]]:
    if error := result.error:
        return [{"id": result.id, "error": f"{error.code}: {error.message}"}]
    metadata = json.dumps(dict(record.metadata), ensure_ascii=False) if record.metadata else None
    row: dict[str, object] = {
        "id": record.id,
        "patient_id": record.patient_id or None,
        "date": record.date or None,
        "text": record.text,
        "metadata": metadata,
    }
    return [row]


def _to_table(record: Record, result: DeidentifyResult, _: Tally) -> str:
    text = f"{result.error.code}: {result.error.message}" if result.error else result.text
    lines = ["  ".join(filter(None, [result.id, record.date]))]
    lines += (f"  {line}" for line in text.splitlines())
    return "".join(f"{_printable(line)}\n" for line in lines) + "\n"


def _printable(text: str) -> str:
    return "".join(
        each if each.isprintable() or each in "\t\u3000" else ascii(each)[1:-1] for each in text
    )


def _cut_at_replacements(result: DeidentifyResult) -> list[tuple[str, Identifier | None]]:
    """Returns the pieces of the new text, each with the identifier that it replaces, if any."""
    pieces: list[tuple[str, Identifier | None]] = []
    position = 0
    for each in result.identifiers:
        pieces.append((result.text[position : each.new_start], None))
        pieces.append((result.text[each.new_start : each.new_end], each))
        position = each.new_end
    return [*pieces, (result.text[position:], None)]


def _make_page_layout() -> Layout[DeidentifyResult]:
    import jinja2  # here, so that no other format waits for it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    macros: Any = environment.get_template("deidentified.html").module

    def render(_: Record, result: DeidentifyResult, tally: Tally) -> str:
        card = str(macros.card(result, _cut_at_replacements(result)))
        return card.replace("\0", "\ufffd")  # a browser would drop NUL

    return Layout(name="html", render=render, head=str(macros.head()), tail=str(macros.tail()))


# Every command reads these columns back as records.
_COLUMNS: dict[str, type] = dict.fromkeys(
    ("id", "patient_id", "date", "text", "metadata", "error"), str
)
_ROWS = RowLayouts(name="records", columns=_COLUMNS, list_rows=_list_rows)
_LAYOUTS: dict[TextFormat, Callable[[], Layout[DeidentifyResult]]] = {
    TextFormat.TABLE: lambda: Layout(name="table", render=_to_table),
    TextFormat.JSONL: lambda: Layout(name="jsonl", render=_to_json_line),
    TextFormat.CSV: _ROWS.as_csv,
    TextFormat.XLSX: _ROWS.as_excel,
    TextFormat.PARQUET: _ROWS.as_parquet,
    TextFormat.HTML: _make_page_layout,
}
