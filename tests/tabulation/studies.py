"""Writes invented results with mner's own writer, and tabulates them."""

import csv
from pathlib import Path

from mner.cli.tabulate import tabulate
from mner.export.json_lines import to_json_line
from mner.records import (
    Assertion,
    Attribute,
    Code,
    Entity,
    ErrorCode,
    Record,
    RecordError,
    Result,
)

ASPECTS = {
    "certainty": ("absent", "possible", "hypothetical"),
    "experiencer": ("other",),
    "temporality": ("past",),
}


def fact(text, *marks, label="disease", code=None, system="ICD-10", **fields):
    """Each mark is an attribute, or a word of the assertion such as "absent"."""
    aspects = {name: mark for mark in marks for name in ASPECTS if mark in ASPECTS[name]}
    usual = {
        "section": "",
        "assertion": Assertion(**aspects),
        "attributes": tuple(mark for mark in marks if isinstance(mark, Attribute)),
        "codes": (Code(system, code, text, 1.0),) if code else (),
    }
    return Entity(start=0, end=len(text), text=text, label=label, **usual | fields)


def value(number, unit=None, comparator=None, kind="value"):
    if isinstance(number, str):
        return Attribute(kind, 5, 9, number)
    if isinstance(number, tuple):
        low, high = number
        return Attribute(kind, 5, 9, f"{low}-{high}", low=low, high=high, unit=unit)
    text = f"{comparator or ''}{number}"
    return Attribute(kind, 5, 9, text, value=number, comparator=comparator, unit=unit)


def on(date):
    return Attribute("time", 10, 12, "then", date=date)


def line(*facts, date="2024-03-05", patient="p", id="", failed=False, text=None):
    record = Record(id, text or "", patient_id=patient, date=date)
    error = RecordError(ErrorCode.RECORD_TOO_LARGE, "too large") if failed else None
    result = Result(id, "model", facts, error=error, model_version="1")
    return to_json_line(record, result, with_text=text is not None)


def run(lines, variables, output="study.csv"):
    """Tabulates in the current folder."""
    Path("results.jsonl").write_text("".join(lines), "utf-8")
    Path("variables.toml").write_text(variables, "utf-8")
    tabulate([Path("results.jsonl")], Path("variables.toml"), Path(output))


def read(path="study.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
