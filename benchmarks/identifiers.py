"""Scores de-identifying: python -m benchmarks.identifiers [--corpora FOLDER] [--dev].

It prints the tables of docs/deidentification.md, and the speed beside that of extracting.
With the public corpora it also scores ASQ-PHI, and counts the clinical entities that it touches.
"""

import argparse
import json
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import mner
from mner.spans import Span
from recipes.identifiers.marks import (
    MarkedText,
    is_removed,
    is_untouched,
    list_covered,
    read_marked_notes,
)
from recipes.notes.marks import read_notes

RECIPES = Path(__file__).parents[1] / "recipes"
LANGUAGES = ("zh", "en")
LABELS = ("name", "id", "phone", "email", "url", "address", "organization", "date", "age")
_ALL, _OTHER_TEXT = "All", "Other letters and digits that stay"
# ASQ-PHI counts these words as parts of its identifiers.
_NOT_IDENTIFYING = re.compile(r"\b(?:dr|mr|mrs|ms|miss|in|at|of|on|the|and|mrn|id|s)\b", re.I)


def find_covered(extractor: mner.Extractor, notes: Sequence[MarkedText]) -> list[set[int]]:
    """Returns the offsets that are removed from each note."""
    results = list(extractor.deidentify_stream(note.text for note in notes))
    for result in results:
        result.raise_for_error()
    return [list_covered(result.identifiers) for result in results]


def score_notes(
    extractor: mner.Extractor, path: Path, *, show_misses: bool
) -> dict[str, list[bool]]:
    """Returns, for each row of the table, whether each of its items was treated rightly."""
    notes = read_marked_notes(path)
    rows: dict[str, list[bool]] = defaultdict(list)
    for note, covered in zip(notes, find_covered(extractor, notes), strict=True):
        for span in note.spans:
            is_gone = is_removed(note.text, span, covered)
            rows[f"`{span.label}`"].append(is_gone)
            rows[_ALL].append(is_gone)
            if show_misses and not is_gone:
                print(f"missed {span.label}: {note.text[span.start : span.end]!r}")
        inside = {offset for span in note.spans for offset in range(span.start, span.end)}
        outside = (i for i, each in enumerate(note.text) if each.isalnum() and i not in inside)
        rows[_OTHER_TEXT] += (offset not in covered for offset in outside)
    return rows


def report_recall(extractor: mner.Extractor, folder: Path, *, show_misses: bool) -> None:
    """Prints the recall of each label, and how much other text stays."""
    scores = [
        score_notes(extractor, folder / f"{language}.txt", show_misses=show_misses)
        for language in LANGUAGES
    ]
    print("| Label | Chinese | Out of | English | Out of |\n|---|--:|--:|--:|--:|")
    for name in (*(f"`{label}`" for label in LABELS), _ALL, _OTHER_TEXT):
        _print_row(name, *(rows[name] for rows in scores))


def read_asq(path: Path) -> Iterator[MarkedText]:
    """Yields ASQ-PHI's queries, each with the first place of each of its identifiers."""
    for block in path.read_text("utf-8").split("===QUERY===")[1:]:
        text, tags = (part.strip() for part in block.split("===PHI_TAGS==="))
        values = [json.loads(line)["value"] for line in tags.splitlines() if line.strip()]
        starts = {value: text.find(value) for value in values if value in text}
        yield MarkedText(text, tuple(Span(at, at + len(value)) for value, at in starts.items()))


def report_asq(extractor: mner.Extractor, path: Path) -> None:
    queries = list(read_asq(path))
    removed, clean = [], []
    for query, covered in zip(queries, find_covered(extractor, queries), strict=True):
        words = _NOT_IDENTIFYING.sub(lambda word: " " * len(word[0]), query.text)
        removed += [is_removed(words, span, covered) for span in query.spans]
        if not query.spans:
            clean.append(not covered)
    _print_row('ASQ-PHI: identifiers removed, not counting words such as "Dr"', removed)
    _print_row("ASQ-PHI: queries with no identifier that are untouched", clean)


def read_cehrner(path: Path) -> Iterator[MarkedText]:
    """Yields the records with their clinical entities. The corpus writes white space as 叒."""
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        starts = ((int(each["offset"]), each["mention"]) for each in row["mention_data"])
        spans = tuple(Span(start, start + len(mention)) for start, mention in starts)
        yield MarkedText(row["text"].replace("叒", " "), spans)


def report_entities_kept(extractor: mner.Extractor, folder: Path) -> None:
    notes = [note for split in ("dev", "test") for note in read_cehrner(folder / f"{split}.jsonl")]
    kept = [
        is_untouched(span, covered)
        for note, covered in zip(notes, find_covered(extractor, notes), strict=True)
        for span in note.spans
    ]
    _print_row("cEHRNER dev and test: clinical entities that are untouched", kept)


def report_speed(extractor: mner.Extractor, language: str) -> None:
    """Prints the CPU time of both operations on the same notes. They take turns."""
    paths = sorted(RECIPES.glob(f"notes/{language}/*/01.txt"))[:12]
    texts = [note.text for path in paths for note in read_notes(path)]
    seconds: dict[str, list[float]] = {"extract": [], "deidentify": []}
    streams: dict[str, Callable[[list[str]], Iterator[object]]] = {
        "extract": extractor.annotate_stream,
        "deidentify": extractor.deidentify_stream,
    }
    for _ in range(7):
        for name, stream in streams.items():
            start = time.process_time()
            for _ in stream(texts):
                pass
            seconds[name].append(time.process_time() - start)
    extracting, deidentifying = map(statistics.median, seconds.values())
    ratio = extracting / deidentifying
    rate = sum(map(len, texts)) / deidentifying
    print(f"{language}: {rate:,.0f} characters a CPU second, {ratio:.2f}× extract")


def _print_row(name: str, *columns: Sequence[bool]) -> None:
    cells = (f"{100 * statistics.mean(each):.1f} | {len(each):,}" for each in columns)
    print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, help="the folder with asq-phi and cehrner")
    parser.add_argument("--dev", action="store_true", help="score the dev notes, and list misses")
    arguments = parser.parse_args()
    extractor = mner.Extractor.load()
    folder = RECIPES / "identifiers" / ("dev" if arguments.dev else "held-out")
    report_recall(extractor, folder, show_misses=arguments.dev)
    if arguments.corpora:
        print("\n| Other people's text | Score | Out of |\n|---|--:|--:|")
        report_asq(extractor, arguments.corpora / "asq-phi/dev.txt")
        report_entities_kept(extractor, arguments.corpora / "cehrner")
    print()
    for language in LANGUAGES:
        report_speed(extractor, language)


if __name__ == "__main__":
    main()
