"""Aligned columns for people to read."""

from mner.records import Result


def to_table(result: Result) -> str:
    lines = [_printable(result.id)]
    if result.error:
        lines.append(f"  {result.error.code}: {_printable(result.error.message)}")
    elif not result.entities:
        lines.append("  no entities")
    else:
        width = max(len("procedure"), *(len(entity.label) for entity in result.entities))
        lines.append(f"  {'start':>6} {'end':>6}  {'label':{width}}  score  text")
        lines += [
            f"  {e.start:6} {e.end:6}  {_printable(e.label):{width}}  {e.score:5.2f}  "
            + _printable(e.text)
            for e in result.entities
        ]
    return "\n".join(lines) + "\n\n"


def _printable(text: str) -> str:
    """Spells out control characters, which a terminal would otherwise obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
