"""Scores attributes against MACCROBAT's MODIFY relations: python -m benchmarks.attributes CORPORA.

A link is right if it joins the same gold mention to text that overlaps the gold modifier.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.gold_spans import annotate_spans
from benchmarks.maccrobat import FINDINGS, Report, read_reports, scores
from mner.spans import Span

# Mention labels, gold modifier labels, and our kinds. A gold Dosage often holds its frequency.
GROUPS = {
    "Dose and frequency": (("Medication",), ("Dosage", "Frequency"), ("dose", "frequency")),
    "Route": (("Medication",), ("Administration",), ("route",)),
    "Value": (("Diagnostic_procedure",), ("Lab_value",), ("value",)),
    "Duration": (("Medication", *FINDINGS), ("Duration",), ("duration",)),
}
NUMERIC = "Value, with a digit"

Link = tuple[Span, Span]


def links_of(report: Report) -> Iterator[Link]:
    entities = annotate_spans(report.text, report.mentions)
    for span, entity in zip(report.mentions, entities, strict=True):
        yield from ((Span(a.start, a.end, a.kind), span) for a in entity.attributes or ())


def meets(link: Link, others: list[Link]) -> bool:
    detail, mention = link
    return any(m == mention and d.start < detail.end and detail.start < d.end for d, m in others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder with maccrobat")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    groups = GROUPS | {NUMERIC: GROUPS["Value"]}
    counts: dict[str, Counter[str]] = {name: Counter() for name in groups}
    for report in read_reports(arguments.corpora / "maccrobat" / arguments.split):
        links = [*links_of(report), *report.modifiers]
        for name, (labels, modifiers, kinds) in groups.items():
            kept = [
                (detail, mention)
                for detail, mention in links
                if mention.label in labels
                and (
                    name != NUMERIC or any(map(str.isdigit, report.text[detail.start : detail.end]))
                )
            ]
            ours = [link for link in kept if link[0].label in kinds]
            gold = [link for link in kept if link[0].label in modifiers]
            counts[name].update(found=len(ours), right=sum(meets(link, gold) for link in ours))
            counts[name].update(wanted=len(gold), met=sum(meets(link, ours) for link in gold))
    print("| Attribute | Gold links | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for name, count in counts.items():
        precision = count["right"] / max(count["found"], 1)
        recall = count["met"] / max(count["wanted"], 1)
        print(f"| {name} | {count['wanted']} | {scores(precision, recall)} |")


if __name__ == "__main__":
    main()
