"""Writes aligned columns for people to read."""

from rich.cells import cell_len

from mner.export.facts import list_date_and_metadata, list_details, list_qualifiers
from mner.export.layouts import Layout
from mner.records import Entity, Record, Result

# A longer text pushes its own facts to the right, but not those of the other rows.
_WIDEST_TEXT = 28


def to_table(record: Record, result: Result) -> str:
    """Returns a heading for the record, and then a line for each entity."""
    lines = [_printable("  ".join([result.id, *list_date_and_metadata(record)]))]
    if result.error:
        lines.append(f"  {result.error.code}: {_printable(result.error.message)}")
    elif not result.entities:
        lines.append("  no entities")
    else:
        lines += _entity_lines(result.entities)
    return "\n".join(lines) + "\n\n"


def _entity_lines(entities: tuple[Entity, ...]) -> list[str]:
    label_width = max(len("procedure"), *(len(entity.label) for entity in entities))
    text_width = min(_WIDEST_TEXT, max(cell_len(_printable(entity.text)) for entity in entities))

    def line(start: object, end: object, label: str, score: str, text: str, facts: str) -> str:
        padding = " " * (max(text_width, len("text")) - cell_len(text))
        cells = f"  {start:>6} {end:>6}  {label:{label_width}}  {score:>5}  {text}{padding}"
        return f"{cells}  {facts}".rstrip()

    lines = [line("start", "end", "label", "score", "text", "facts")]
    previous = ""
    for entity in entities:
        section = f"[{entity.section}]" if entity.section else ""
        place = " ".join(filter(None, [section, entity.heading]))
        if place and place != previous:
            lines.append(f"  {_printable(place)}")
        previous = place
        facts = ", ".join([*list_qualifiers(entity), *map(" ".join, list_details(entity))])
        lines.append(
            line(
                start=entity.start,
                end=entity.end,
                label=_printable(entity.label),
                score=f"{entity.score:.2f}",
                text=_printable(entity.text),
                facts=_printable(facts),
            )
        )
    return lines


def _printable(text: str) -> str:
    """Spells out control characters, which a terminal would otherwise obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


LAYOUT: Layout = Layout(name="table", render=lambda record, result, _: to_table(record, result))
