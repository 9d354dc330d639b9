"""Reads an HL7 CDA document, or one of China's shared documents that follow it, as one record."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mner.inputs.columns import to_label
from mner.inputs.dates import parse_date
from mner.inputs.documents.markup import Element, Role, lay_out, name_of
from mner.inputs.source import Source
from mner.inputs.text import to_whole_record
from mner.records import Record
from mner.requests import UnreadableRecord

_ROLES: dict[str, Role | str] = {
    **dict.fromkeys(("paragraph", "list", "table", "caption", "footnote"), Role.BLOCK),
    "item": Role.LIST_ITEM,
    "tr": Role.ROW,
    "td": Role.CELL,
    "th": Role.CELL,
    "sup": Role.SUPERSCRIPT,
    "br": "\n",
}
_PATIENT = "{*}recordTarget/{*}patientRole"
# What `--other-columns` passes on.
_DETAILS = {
    "name": f"{_PATIENT}/{{*}}patient/{{*}}name",
    "id number": f"{_PATIENT}/{{*}}patient/{{*}}id",
    "birth date": f"{_PATIENT}/{{*}}patient/{{*}}birthTime",
    "phone": f"{_PATIENT}/{{*}}telecom",
    "address": f"{_PATIENT}/{{*}}addr",
}


def read_cda(source: Source, document: Element, name: str) -> Record:
    """Returns each section's narrative under its title, with the patient's id and the date."""
    body = document.find("{*}component/{*}nonXMLBody/{*}text")
    if body is None:
        text = "\n".join(filter(None, map(_read_section, document.iter("{*}section"))))
    elif body.get("representation", "TXT") == "TXT" and _holds_plain_text(body):
        text = (body.text or "").strip()
    else:
        problem = "is CDA whose body is an attached file; save that file, and read it"
        return UnreadableRecord.because(f"{name} {problem}", name)
    record = to_whole_record(source, text, name)
    if isinstance(record, UnreadableRecord):
        return record
    written = _find_value(document, "{*}effectiveTime")
    if not (date := parse_date(written) or "") and written:
        source.warnings.count("the date is left out, because it is not a date", name)
    details = {key: _find_value(document, path) for key, path in sorted(_DETAILS.items())}
    return replace(
        record,
        patient_id=_find_value(document, f"{_PATIENT}/{{*}}id"),
        date=date,
        metadata={
            key: each for key, each in details.items() if each and source.options.other_columns
        },
    )


def _holds_plain_text(body: Element) -> bool:
    return body.get("mediaType", "text/plain") == "text/plain" and bool((body.text or "").strip())


def _find_value(document: Element, path: str) -> str:
    """Returns the first value at a path, whether it is an identifier, a time or a text."""
    for element in document.iterfind(path):
        words = " ".join(" ".join(element.itertext()).split())
        if value := element.get("extension") or element.get("value") or words:
            return value.strip().removeprefix("tel:")
    return ""


def _read_section(section: Element) -> str:
    """Returns a section without those inside it. Its entries are read only if it has no text."""
    narrative = section.find("{*}text")
    text = "" if narrative is None else lay_out(narrative, find_narrative_role, join_wrapped_lines)
    text = text or "\n".join(_read_entries(section))
    title = _find_value(section, "{*}title") or _find_display(section)
    if not text and section.find("{*}component") is None:
        return ""
    return f"{to_label(title).rstrip()}\n{text}".rstrip() if title else text


def _read_entries(section: Element) -> Iterator[str]:
    """Yields each observation's name and value, as China's shared documents hold their text.

    One that is negated, or only answers yes or no, is left out: its name would read as a finding.
    """
    for entry in section.iterfind("{*}entry"):
        for element in entry.iter("{*}value", "{*}text", "{*}name"):
            above = list(element.iterancestors())
            if any(each.get("negationInd") == "true" for each in above):
                continue
            if name_of(element) == "name" and not name_of(above[0]).startswith("manufactured"):
                continue
            amount = element.get("unit") and f"{element.get('value', '')} {element.get('unit')}"
            words = lay_out(element, find_narrative_role, join_wrapped_lines)
            if value := words or element.get("displayName") or amount:
                name = _find_display(above[0])
                yield to_label(name) + value if name and name != value else value


def _find_display(element: Element) -> str:
    code = element.find("{*}code")
    return "" if code is None else code.get("displayName", "").strip()


def find_narrative_role(element: Element) -> Role | str:
    if element.get("revised") == "delete":
        return Role.HIDDEN
    return _ROLES.get(name_of(element), Role.INLINE)


def join_wrapped_lines(text: str, parent: Element) -> str:
    """Turns a line break that is followed by an indent into a space: it only lays the XML out."""
    if name_of(parent) == "tr":
        return text.strip()
    return re.sub(r"\s+", lambda gap: gap[0] if gap[0].endswith("\n") else " ", text, flags=re.A)
