"""Scores de-identifying: python -m benchmarks.identifiers [--corpora FOLDER] [--misses].

It gives the recall of each label on the held-out notes, and its time beside that of extracting.
With the public corpora it also scores ASQ-PHI, and counts the clinical entities that it touches.
"""

import argparse
import json
import re
import statistics
import time
from collections import Counter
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
# ASQ-PHI counts these words as parts of its identifiers.
_NOT_IDENTIFYING = re.compile(r"\b(?:dr|mr|mrs|ms|miss|in|at|of|on|the|and|mrn|id|s)\b", re.I)


def find_covered(extractor: mner.Extractor, notes: Sequence[MarkedText]) -> list[set[int]]:
    """Returns the offsets that are removed from each note."""
    results = list(extractor.deidentify_stream(note.text for note in notes))
    for result in results:
        result.raise_for_error()
    return [list_covered(result.identifiers) for result in results]


def report_recall(extractor: mner.Extractor, path: Path, show_misses: bool) -> None:
    """Prints the recall of each label, and how much other text went."""
    notes = read_marked_notes(path)
    marked: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    others = others_removed = 0
    for note, covered in zip(notes, find_covered(extractor, notes), strict=True):
        for span in note.spans:
            marked[span.label] += 1
            removed[span.label] += (is_gone := is_removed(note.text, span, covered))
            if show_misses and not is_gone:
                print(f"  missed {span.label}: {note.text[span.start : span.end]!r}")
        inside = {offset for span in note.spans for offset in range(span.start, span.end)}
        outside = {i for i, each in enumerate(note.text) if each.isalnum() and i not in inside}
        others, others_removed = others + len(outside), others_removed + len(outside & covered)
    print(f"{path.name}, {len(notes)} notes")
    for label in filter(marked.__contains__, LABELS):
        print(f"  {label:13} {_share(removed[label], marked[label])}")
    print(f"  {'all':13} {_share(removed.total(), marked.total())}")
    print(f"  other characters kept: {_share(others - others_removed, others)}")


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
    print(f"ASQ-PHI, identifiers removed: {_share(sum(removed), len(removed))}")
    print(f"ASQ-PHI, clean queries untouched: {_share(sum(clean), len(clean))}")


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
    print(f"cEHRNER dev and test, entities untouched: {_share(sum(kept), len(kept))}")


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


def _share(part: int, whole: int) -> str:
    return f"{100 * part / whole:5.1f}  ({part:,} of {whole:,})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, help="the folder with asq-phi and cehrner")
    parser.add_argument("--misses", action="store_true", help="print what was missed")
    arguments = parser.parse_args()
    extractor = mner.Extractor.load()
    for path in sorted(RECIPES.glob("identifiers/held-out/*.txt"), reverse=True):
        report_recall(extractor, path, arguments.misses)
    if arguments.corpora:
        report_asq(extractor, arguments.corpora / "asq-phi/dev.txt")
        report_entities_kept(extractor, arguments.corpora / "cehrner")
    for language in LANGUAGES:
        report_speed(extractor, language)


if __name__ == "__main__":
    main()
