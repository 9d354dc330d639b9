"""Reads annotated JSON Lines, in mner's own shape or ChineseBLUE's."""

import json
import re
from pathlib import Path
from typing import Any

from mner.corpus.documents import Document, Span
from mner.errors import MnerError
from mner.files import read_lines

_SHAPE = 'an object with "text" and "entities" (or ChineseBLUE\'s "mention_data")'


def read_corpus(path: Path, encoding: str = "utf-8") -> list[Document]:
    documents = [
        _parse(line, f"{path}:{number}")
        for number, line in enumerate(read_lines(path, encoding), start=1)
        if line.strip()
    ]
    if not documents:
        raise MnerError(f"{path} holds no documents; each line must be {_SHAPE}")
    return documents


def _parse(line: str, origin: str) -> Document:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        raise MnerError(f"{origin}: not valid JSON; each line must be {_SHAPE}") from None
    match row:
        case {"text": str(text), "entities": list(entities)}:
            quoted = [_own_span(entity, origin) for entity in entities]
        case {"text": str(text), "mention_data": list(mentions)}:
            quoted = [_chinese_blue_span(mention, origin) for mention in mentions]
        case _:
            raise MnerError(f"{origin}: expected {_SHAPE}")
    if not isinstance(stretches := row.get("uncertain", []), list):
        raise MnerError(f'{origin}: "uncertain" must be a list of spans')
    uncertain = [_own_span(stretch, origin) for stretch in stretches]
    for span, quote in quoted + uncertain:
        # A quote that is too long for its place is misplaced like any other wrong quote.
        if not 0 <= span.start < span.end or (quote is None and span.end > len(text)):
            raise MnerError(
                f"{origin}: [{span.start}, {span.end}) is no span of {len(text)} characters"
            )
    misplaced = frozenset(
        span
        for span, quote in quoted
        if quote is not None and quote.lower() != text[span.start : span.end].lower()
    )
    spans = tuple(span for span, _ in quoted)
    return Document(text, spans, tuple(span for span, _ in uncertain), misplaced, origin)


def _own_span(entity: Any, origin: str) -> tuple[Span, str | None]:
    match entity:
        case {"start": start, "end": end, "label": str(label)}:
            quote = entity.get("text")
            span = Span(_offset(start, origin), _offset(end, origin), label)
            return span, quote if isinstance(quote, str) else None
    raise MnerError(f'{origin}: an entity needs "start", "end" and a string "label"')


def _chinese_blue_span(mention: Any, origin: str) -> tuple[Span, str | None]:
    match mention:
        case {"mention": str(quote), "offset": offset} if isinstance(
            label := mention.get("label", mention.get("type")), str
        ):
            start = _offset(offset, origin)
            return Span(start, start + len(quote), label), quote
    raise MnerError(f'{origin}: a mention needs "mention", "offset" and "label" or "type"')


def _offset(value: object, origin: str) -> int:
    """ChineseBLUE writes `"3"`, and pandas `3.0`."""
    if digits := re.fullmatch(r"(\d{1,9})(\.0)?", str(value)):
        return int(digits[1])
    raise MnerError(f"{origin}: offsets must be whole numbers from 0")
