"""Reads a plain text file as one record."""

from collections.abc import Iterator

from mner.errors import MnerError
from mner.files import explain_undecodable
from mner.inputs.source import Source, is_undecodable
from mner.records import ErrorCode, Record
from mner.requests import MAX_RECORD_CHARACTERS, UnreadableRecord


def read_text(source: Source) -> Iterator[Record]:
    """Yields the whole file, with its path as the id."""
    if source.own_entities:
        raise MnerError(f"{source.name} is plain text, and --own-entities needs JSON Lines")
    text = ""
    for line in source.lines():
        text += line
        if len(text) > MAX_RECORD_CHARACTERS:
            message = f"{source.name} is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
            yield UnreadableRecord.because(message, source.name, ErrorCode.RECORD_TOO_LARGE)
            return
    if is_undecodable(text):
        raise MnerError(explain_undecodable(source.name, source.encoding))
    yield Record(id=source.name, text=text)
