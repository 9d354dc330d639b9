"""Aligned columns for people to read."""

from rich.cells import cell_len

from mner.export.wording import details, qualifiers
from mner.records import Entity, Result

# A longer text pushes its own facts to the right, but not those of the other rows.
_WIDEST_TEXT = 28


def to_table(result: Result) -> str:
    lines = [_printable(result.id)]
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
    section = ""
    for e in entities:
        if e.section and e.section != section:
            lines.append(f"  [{_printable(e.section)}]")
        section = e.section or ""
        facts = ", ".join([*qualifiers(e), *map(" ".join, details(e))])
        label, text, facts = map(_printable, (e.label, e.text, facts))
        lines.append(line(e.start, e.end, label, f"{e.score:.2f}", text, facts))
    return lines


def _printable(text: str) -> str:
    """Spells out control characters, which a terminal would otherwise obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
