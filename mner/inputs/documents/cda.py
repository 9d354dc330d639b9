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
# The elements that name a drug or an operation, each with how its parent's name starts.
_NAMES = {"name": "manufactured", "code": "procedure"}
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
    patient_id = _find_value(document, f"{_PATIENT}/{{*}}id")
    return replace(_read_document(source, document, name), patient_id=patient_id)


def _read_document(source: Source, document: Element, name: str) -> Record:
    body = document.find("{*}component/{*}nonXMLBody/{*}text")
    if body is None:
        text = "\n".join(_read_sections(document))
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


def _read_sections(document: Element) -> Iterator[str]:
    """Yields each title and text. A section's entries are read only if it has no narrative."""
    follows_title = False
    for section in document.iter("{*}section"):
        narrative = section.find("{*}text")
        text = "" if narrative is None else _read_words(narrative)
        text = text or "\n".join(_read_entries(section))
        if not text and section.find("{*}component") is None:
            continue
        title = _find_value(section, "{*}title") or _find_display(section)
        # With no title, it would pass for more of the section above, such as the family's history.
        if not title and follows_title and next(section.iterancestors("{*}section"), None) is None:
            title = "Untitled section" if text.isascii() else "其余记录"
        if title:
            follows_title = True
            yield to_label(title).rstrip()
        if text:
            yield text


def _read_entries(section: Element) -> Iterator[str]:
    """Yields the observations, drugs and operations, in which China's shared documents hold text.

    One that is negated, or only answers yes or no, is left out: its name would read as a finding.
    """
    for entry in section.iterfind("{*}entry"):
        for element in entry.iter("{*}value", "{*}text", "{*}name", "{*}code"):
            above = list(element.iterancestors())
            if any(map(_is_unreal, above)):
                continue
            if not name_of(above[0]).startswith(_NAMES.get(name_of(element), "")):
                continue
            if value := _read_words(element) or element.get("displayName") or _read_number(element):
                name = _find_display(above[0])
                yield to_label(name) + value if name and name != value else value


def _is_unreal(act: Element) -> bool:
    """Whether an act is negated, a goal or a risk, or is a procedure that is only planned."""
    mood = act.get("moodCode", "EVN")
    is_planned = name_of(act) == "procedure" and mood != "EVN"
    return act.get("negationInd") == "true" or mood in ("GOL", "RSK") or is_planned


def _read_words(element: Element) -> str:
    return lay_out(element, find_narrative_role, join_wrapped_lines)


def _read_number(element: Element) -> str:
    """Returns a value with its unit. The unit `1` stands for none."""
    value, unit = element.get("value", ""), element.get("unit", "1")
    if value in ("", "true", "false"):
        return ""
    return value if unit == "1" else f"{value} {unit}"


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
