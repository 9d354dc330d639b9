"""Reads a plain text file as one record, as is the text of any document."""

from collections.abc import Iterator

from mner.errors import MnerError
from mner.files import explain_undecodable
from mner.inputs.source import Source, is_undecodable
from mner.records import ErrorCode, Record
from mner.requests import MAX_RECORD_CHARACTERS, UnreadableRecord


def read_text(source: Source) -> Iterator[Record]:
    """Yields the whole file, with its path as the id."""
    pieces, length = [], 0
    for piece in source.pieces():
        pieces.append(piece)
        if (length := length + len(piece)) > MAX_RECORD_CHARACTERS:
            break
    if is_undecodable(text := "".join(pieces)):
        raise MnerError(explain_undecodable(source.name, source.encoding))
    yield to_whole_record(source, text)


def to_whole_record(source: Source, text: str, name: str = "") -> Record:
    """Returns the record of a text that has no columns. Its id is `name`, or the file's."""
    name = name or source.name
    if source.options.own_entities:
        raise MnerError(f"{source.name} is plain text, and --own-entities needs JSON Lines")
    if len(text) > MAX_RECORD_CHARACTERS:
        message = f"{name} is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
        return UnreadableRecord.because(message, name, ErrorCode.RECORD_TOO_LARGE)
    if source.options.text_columns:
        source.warnings.count("the text is read whole, because it has no columns to name", name)
    return Record(id=name, text=text)
