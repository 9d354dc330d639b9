"""A file being read, and the records that its rows become."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mner.files import undecodable
from mner.records import Record
from mner.requests import UnreadableRecord, has_surrogate


@dataclass(frozen=True)
class Source:
    """Bytes that do not decode reach `lines` as lone surrogates, and spoil only their row."""

    name: str
    encoding: str
    lines: Iterator[str]

    def unreadable(self, line: int, problem: str, record_id: str = "") -> Record:
        place = f"{self.name}:{line}"
        return UnreadableRecord.because(f"{place}: {problem}", record_id or place)

    def undecodable(self, line: int, raw: str) -> Record | None:
        """NUL is how UTF-16 looks when it is read as anything else."""
        if not has_surrogate(raw) and "\0" not in raw[:2]:
            return None
        return self.unreadable(line, undecodable("this", self.encoding))

    def record(self, line: int, fields: Mapping[str, object]) -> Record:
        """A row without an id is named by its file and line."""
        names = [fields.get("id"), fields.get("patient_id")]
        if not all(name is None or type(name) in (str, int) for name in names):
            return self.unreadable(line, "an id must be a string or a whole number")
        record_id, patient_id = ("" if name is None else str(name) for name in names)
        if not isinstance(text := fields.get("text"), str):
            return self.unreadable(line, 'there is no "text", or it is not a string', record_id)
        return Record(record_id or f"{self.name}:{line}", text, patient_id)
