"""Reads MACCROBAT with the polarity and the relations that mner's corpus reader leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mner.files import read_lines
from mner.spans import Span

FINDINGS = ("Disease_disorder", "Sign_symptom")
CARE = ("Medication", "Therapeutic_procedure", "Diagnostic_procedure")
LABELS = (*FINDINGS, *CARE, "Biological_structure")


@dataclass(frozen=True)
class Report:
    text: str
    mentions: list[Span]  # of `LABELS`, in order
    negated: set[Span]
    modifiers: set[tuple[Span, Span]]  # a modifier, and what it modifies


def read_reports(folder: Path) -> Iterator[Report]:
    for path in sorted(folder.glob("*.ann")):
        rows = [line.rstrip("\n").split("\t") for line in read_lines(path)]
        fields = {row[0]: row[1].replace(";", " ").replace(":", " ").split() for row in rows}
        spans = {
            name: Span(int(each[1]), int(each[-1]), each[0])
            for name, each in fields.items()
            if name[0] == "T"
        }
        spans |= {name: spans[each[1]] for name, each in fields.items() if name[0] == "E"}
        yield Report(
            "".join(read_lines(path.with_suffix(".txt"))),
            sorted({span for span in spans.values() if span.label in LABELS}),
            {spans[each[1]] for each in fields.values() if each[::2] == ["POLARITY", "NEG"]},
            {(spans[each[2]], spans[each[4]]) for each in fields.values() if each[0] == "MODIFY"},
        )


def scores(precision: float, recall: float) -> str:
    """Precision, recall and F1, as cells of a table."""
    shares = precision, recall, 2 * precision * recall / (precision + recall or 1)
    return " | ".join(f"{100 * share:.1f}" for share in shares)
