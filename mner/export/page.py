"""Writes one HTML page that loads nothing from elsewhere. `page.html` holds all of its markup."""

import base64
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import jinja2

from mner.export.facts import (
    assertion_fields,
    list_date_and_metadata,
    list_details,
    list_qualifiers,
)
from mner.export.layouts import Layout, Tally
from mner.records import Entity, Record, Result

# How many spans may cover one piece of text. More would not show, and would swell the page.
_MAX_DEPTH = 8


class _Highlight(NamedTuple):
    """A span to draw. `role` is `cue`, `attribute` or `entity`, and an entity has a `number`."""

    start: int
    end: int
    role: str
    number: int | None = None


def _render(record: Record, result: Result, tally: Tally) -> str:
    card = str(_MACROS.card(record, result))
    # A browser would turn a bare carriage return into a line feed, and drop NUL.
    return card.replace("\r", "&#13;").replace("\0", "\ufffd")


def _cut_at_highlights(
    text: str, entities: tuple[Entity, ...]
) -> Iterator[tuple[str, list[_Highlight]]]:
    """Yields each piece of the text with the highlights that cover it, innermost first.

    Highlights may overlap and HTML elements may not, so the text is cut at every edge.
    """
    cues = {cue for each in entities if each.assertion for cue in each.assertion.cues}
    attributes = {attribute for each in entities for attribute in each.attributes or ()}
    highlights = [
        *(_Highlight(start=cue.start, end=cue.end, role="cue") for cue in cues),
        *(_Highlight(start=each.start, end=each.end, role="attribute") for each in attributes),
        *(
            _Highlight(start=each.start, end=each.end, role="entity", number=number)
            for number, each in enumerate(entities)
        ),
    ]
    edges: defaultdict[int, set[int]] = defaultdict(set, {0: set(), len(text): set()})
    for index, highlight in enumerate(highlights):
        edges[highlight.start] ^= {index}
        edges[highlight.end] ^= {index}
    covering: set[int] = set()
    for start, end in itertools.pairwise(sorted(edges)):
        covering ^= edges[start]
        yield text[start:end], [highlights[index] for index in sorted(covering)[-_MAX_DEPTH:]]


def _digest(script: str) -> str:
    """Returns the digest by which the content security policy allows a script."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _load_macros() -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(
        assertion_fields=assertion_fields,
        cut_at_highlights=_cut_at_highlights,
        digest=_digest,
        list_date_and_metadata=list_date_and_metadata,
        list_details=list_details,
        list_qualifiers=list_qualifiers,
    )
    return environment.get_template("page.html").module


_MACROS = _load_macros()
LAYOUT = Layout(name="html", render=_render, head=str(_MACROS.head()), tail=str(_MACROS.tail()))
