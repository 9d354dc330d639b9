"""Scores assertion on gold spans: python -m benchmarks.assertion CORPORA [--medspacy PYTHON]."""

import argparse
import csv
import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.gold_spans import annotate_spans
from benchmarks.maccrobat import FINDINGS, LABELS, Report, read_reports, scores
from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from mner.files import read_lines
from mner.records import Assertion, Certainty
from mner.spans import Span

CHINESE_LABELS = Path(__file__).with_name("cehrner_assertion.csv")
ASPECTS = ("certainty", "experiencer", "temporality")

# cehrner was published with 上 and 下 exchanged, 双 and 两 exchanged, and 叒 for white space.
_CEHRNER_REPAIR = str.maketrans("上下双两叒", "下上两双 ")
# It also spells out control characters. Spaces of equal length keep the offsets.
_CEHRNER_ESCAPES = ("\\u0004", "\\u007f")


def repaired(document: Document) -> Document:
    """Returns a document of cehrner as it was before publication, with the same offsets."""
    text = document.text.translate(_CEHRNER_REPAIR).replace('\\"', ' "')
    for escape in _CEHRNER_ESCAPES:
        text = text.replace(escape, " " * len(escape))
    return replace(document, text=text)


def assertions(text: str, spans: Sequence[Span]) -> list[Assertion]:
    return [entity.assertion for entity in annotate_spans(text, spans) if entity.assertion]


def negated_by_mner(reports: Sequence[Report]) -> list[list[bool]]:
    found = (assertions(report.text, report.mentions) for report in reports)
    return [[each.certainty == Certainty.ABSENT for each in answers] for answers in found]


def negated_by_medspacy(reports: Sequence[Report], python: str) -> list[list[bool]]:
    texts = [(each.text, [(span.start, span.end) for span in each.mentions]) for each in reports]
    command = [python, str(Path(__file__).with_name("medspacy_peer.py"))]
    answers: list[list[bool]] = json.loads(
        subprocess.check_output(command, input=json.dumps(texts), text=True)
    )
    return answers


def print_english(reports: Sequence[Report], medspacy: str | None) -> None:
    systems = {"mner": negated_by_mner(reports)}
    if medspacy:
        systems["medspaCy"] = negated_by_medspacy(reports, medspacy)
    print("| Mentions | Negated | System | Precision | Recall | F1 |\n|---|---|---|---|---|---|")
    for name, labels in (("Diseases and symptoms", FINDINGS), ("All six labels", LABELS)):
        for system, answers in systems.items():
            pairs = Counter(
                (said, span in report.negated)
                for report, row in zip(reports, answers, strict=True)
                for span, said in zip(report.mentions, row, strict=True)
                if span.label in labels
            )
            right = pairs[True, True]
            found, wanted = right + pairs[True, False], right + pairs[False, True]
            cells = scores(right / max(found, 1), right / wanted)
            print(f"| {name} | {wanted} | {system} | {cells} |")


def print_chinese(folder: Path) -> None:
    rows = list(csv.DictReader(read_lines(CHINESE_LABELS)))
    found = {}
    for split in {row["split"] for row in rows}:
        for line, document in enumerate(read_corpus(folder / f"{split}.jsonl"), start=1):
            spans = sorted(document.spans)
            for span, each in zip(spans, assertions(repaired(document).text, spans), strict=True):
                found[split, line, span.start, span.end] = each
    answers = [
        found[row["split"], int(row["line"]), int(row["start"]), int(row["end"])] for row in rows
    ]
    print(f"| Of {len(rows)} mentions | Accuracy | Always the commonest |\n|---|---|---|")
    for name, aspects in [*((aspect, [aspect]) for aspect in ASPECTS), ("all three", ASPECTS)]:
        wanted = [tuple(row[aspect] for aspect in aspects) for row in rows]
        said = [tuple(getattr(each, aspect) for aspect in aspects) for each in answers]
        right = sum(ours == theirs for ours, theirs in zip(said, wanted, strict=True))
        commonest = max(Counter(wanted).values())
        print(f"| {name} | {100 * right / len(rows):.1f} | {100 * commonest / len(rows):.1f} |")
    print("\n| Value | Labelled | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for aspect in ASPECTS:
        pairs = [
            (getattr(each, aspect), row[aspect]) for each, row in zip(answers, rows, strict=True)
        ]
        ours, theirs = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
        for value, count in theirs.most_common()[1:]:
            right = pairs.count((value, value))
            print(f"| {value} | {count} | {scores(right / max(ours[value], 1), right / count)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder with maccrobat and cehrner")
    parser.add_argument("--split", default="test", help="of maccrobat")
    parser.add_argument("--medspacy", metavar="PYTHON", help="a Python that has medspaCy")
    arguments = parser.parse_args()
    reports = list(read_reports(arguments.corpora / "maccrobat" / arguments.split))
    print_english(reports, arguments.medspacy)
    print()
    print_chinese(arguments.corpora / "cehrner")


if __name__ == "__main__":
    main()
