"""One HTML page that needs nothing else. `page.html` is its head, and records are appended."""

import base64
import hashlib
import html
import itertools
from collections import defaultdict
from collections.abc import Iterator
from importlib import resources

from mner.export.wording import aspects, details, qualifiers
from mner.export.writers import Layout, Tally
from mner.records import Entity, Record, Result

# Of spans that cover one another. More would not show, and would swell the page.
_DEEPEST = 8


def _head() -> str:
    """Its policy lets no script run but its own, and nothing load."""
    head = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    script = head.partition("<script>")[2].partition("</script>")[0]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return head.replace("SCRIPT_DIGEST", digest)


def _render(record: Record, result: Result, tally: Tally) -> str:
    about = [record.patient_id and f"patient {record.patient_id}", result.model]
    if result.error:
        body = f'<p class="error">{result.error.code}: {_escaped(result.error.message)}</p>'
    else:
        text = "".join(_highlighted(record.text, result.entities))
        rows = "".join(_row(record, *each) for each in enumerate(result.entities))
        body = f'<p class="text">{text}</p><ol>{rows}</ol>'
    return (
        f"<article><header><h2>{_escaped(result.id)}</h2>"
        f"<span>{_escaped(' · '.join(filter(None, about)))}</span></header>{body}</article>\n"
    )


def _highlighted(text: str, entities: tuple[Entity, ...]) -> Iterator[str]:
    """Spans may overlap, so the text is cut at every edge, and each piece is wrapped anew."""
    cues = {cue for each in entities if each.assertion for cue in each.assertion.cues}
    attributes = {attribute for each in entities for attribute in each.attributes or ()}
    wrappers = [
        *((cue.start, cue.end, "<u>", "</u>") for cue in cues),
        *((each.start, each.end, "<i>", "</i>") for each in attributes),
        *((e.start, e.end, f"<mark {_data(n, e)}>", "</mark>") for n, e in enumerate(entities)),
    ]
    edges: defaultdict[int, set[int]] = defaultdict(set, {0: set(), len(text): set()})
    for index, (start, end, _, _) in enumerate(wrappers):
        edges[start] ^= {index}
        edges[end] ^= {index}
    covering: set[int] = set()
    for start, end in itertools.pairwise(sorted(edges)):
        covering ^= edges[start]
        piece = _escaped(text[start:end])
        for _, _, opening, closing in (wrappers[i] for i in sorted(covering)[-_DEEPEST:]):
            piece = opening + piece + closing
        yield piece


def _data(number: int, entity: Entity) -> str:
    classes = " ".join(aspects(entity.assertion).values())
    return f'data-entity="{number}" data-label="{_escaped(entity.label)}" class="{classes}"'


def _row(record: Record, number: int, entity: Entity) -> str:
    cues = entity.assertion.cues if entity.assertion else ()
    facts = [
        *(f"<em>{each}</em>" for each in qualifiers(entity)),
        *(f"<u>{_escaped(record.text[cue.start : cue.end])}</u>" for cue in cues),
        *(
            f"<span><small>{_escaped(kind)}</small> {_escaped(text)}</span>"
            for kind, text in details(entity)
        ),
    ]
    hint = f"[{entity.start}, {entity.end}), score {entity.score:.2f} {entity.section or ''}"
    return (
        f'<li {_data(number, entity)} title="{_escaped(hint.strip())}">'
        f"<small>{_escaped(entity.label)}</small>"
        f"<div><b>{_escaped(entity.text)}</b> {' '.join(facts)}</div></li>"
    )


def _escaped(text: str) -> str:
    """A browser would turn a bare carriage return into a line feed, and drop NUL."""
    return html.escape(text).replace("\r", "&#13;").replace("\0", "\ufffd")


LAYOUT = Layout(_render, head=_head(), tail="</main>\n</body>\n</html>\n")
