"""Scores facts end to end on a set of whole notes: `python -m benchmarks.blind_notes FILE`.

The notes in `blind-notes/` are invented and model-labelled. Each line is a note, with `\\n` for a
line break, and may start with `@DATE`. A fact is `{name|wants}`, and is right if one entity over
the name has every want, and none has a want that follows `!`.

    absent, other, past    a value of the assertion      label=drug    the label
    taken                  a present, current drug       dose          it has such an attribute
    dose:5, range:1~3      with this number or range     value=阳性    with this text
    date:2024-03           an attribute has this date    unit:mg       or this unit
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import mner
from mner.spans import Span

_FACT = re.compile(r"\{(.+?)\|(.+?)\}")
_TAKEN = {"label=drug", "present", "patient", "current"}


def read_notes(file: Path) -> Iterator[tuple[mner.Record, list[Span]]]:
    """Yields each note with its facts. A fact's label holds its wants."""
    for line in file.read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        date, _, marked = line[1:].partition(" ") if line.startswith("@") else ("", "", line)
        text, *parts = _FACT.split(marked.replace("\\n", "\n"))
        facts = []
        for name, wants, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            facts.append(Span(len(text), len(text) + len(name), wants))
            text += name + after
        yield mner.Record(id="", text=text, date=date), facts


def describe(entity: mner.Entity) -> set[str]:
    """Returns every want that holds of an entity."""
    assertion = entity.assertion or mner.Assertion()
    holds = {f"label={entity.label}", assertion.certainty, assertion.experiencer}
    holds.add(assertion.temporality)
    if holds >= _TAKEN:
        holds.add("taken")
    for each in entity.attributes or ():
        holds |= {each.kind, f"{each.kind}={each.text.replace(' ', '_')}"}
        holds |= {f"date:{each.date}", f"unit:{each.unit}"}
        if each.value is not None:
            holds.add(f"{each.kind}:{each.value:.10g}")
        if each.low is not None:
            holds.add(f"{each.kind}:{each.low:.10g}~{each.high:.10g}")
    return holds


def is_right(fact: Span, result: mner.Result) -> bool:
    over = [describe(e) for e in result.entities if e.start < fact.end and fact.start < e.end]
    banned = {want[1:] for want in fact.label.split() if want.startswith("!")}
    needed = {want for want in fact.label.split() if not want.startswith("!")}
    is_found = not needed or any(needed <= holds for holds in over)
    return is_found and not any(banned & holds for holds in over)


def main(file: Path) -> None:
    extractor, right, total = mner.Extractor.load(), 0, 0
    for record, facts in read_notes(file):
        result = extractor.annotate(record)
        wrong = [fact for fact in facts if not is_right(fact, result)]
        for fact in wrong:
            print(f"wrong: {record.text[fact.start : fact.end]}: {fact.label}")
        right, total = right + len(facts) - len(wrong), total + len(facts)
    print(f"{right:,} of {total:,} facts are right: {100 * right / total:.1f}%")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
