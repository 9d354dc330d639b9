"""How often codes are right on NCBI-disease and found in ICD-10, and how long a table takes.

python -m benchmarks.codes DATA [--split dev] [--names 100000]
"""

import argparse
import csv
import difflib
import functools
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mner.clinical.codes import Terms
from mner.corpus.reading import read_corpus
from mner.records import Kind

Mention = tuple[str, str]  # its text and its concept


def read_mentions(path: Path) -> list[Mention]:
    """A mention of several concepts has them all as its concept, so all must be right."""
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    return [(row[3], "|".join(sorted(row[5].strip().split("|")))) for row in rows if len(row) == 6]


def timed_load(names: Iterable[Mention]) -> tuple[Terms, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "terms.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("name", "code"), *names])
        start = time.perf_counter()
        return Terms.load(path), time.perf_counter() - start


def report_accuracy(folder: Path, split: str) -> None:
    train = Counter(read_mentions(folder / "train.txt"))
    table = [mention for mention, _ in train.most_common()]
    # Every name is a synonym, so that ties go to the commonest concept, as they do for the peers.
    terms, _ = timed_load([*((concept, concept) for _, concept in table), *table])
    concepts = {text.lower(): concept for text, concept in reversed(table)}

    @functools.cache
    def most_alike(text: str) -> str | None:
        names = difflib.get_close_matches(text.lower(), concepts, n=1, cutoff=0.8)
        return concepts[names[0]] if names else None

    linkers: dict[str, Callable[[str], str | None]] = {
        "Look-up in lower case": lambda text: concepts.get(text.lower()),
        "Most alike by `difflib`, from 0.8": most_alike,
        "mner": lambda text: next(
            (code.code for code in terms.candidates(text, Kind.DISEASE)), None
        ),
    }
    gold = read_mentions(folder / f"{split}.txt")
    print(f"{len(gold):,} mentions of {split}, against {len(table):,} names of train\n")
    print("| Method | Top-1 accuracy | Precision | Coverage |\n|---|---|---|---|")
    for method, link in linkers.items():
        right = sum(link(text) == concept for text, concept in gold)
        coded = sum(link(text) is not None for text, _ in gold)
        figures = (right / len(gold), right / coded, coded / len(gold))
        print(f"| {method} | {' | '.join(f'{100 * figure:.1f}' for figure in figures)} |")


def report_icd_coverage(data: Path, split: str) -> None:
    """cehrner has no gold codes, so this cannot say how many are right."""
    terms = Terms.load(data / "terms/icd10-cn.tsv")
    found = [
        terms.candidates(document.text[span.start : span.end], Kind.DISEASE)
        for document in read_corpus(data / f"cehrner/{split}.jsonl")
        for span in document.spans
        if span.label == "疾病和诊断"
    ]
    scores = [codes[0].score for codes in found if codes]
    print(f"\nOf cehrner's {len(found)} diseases, {len(scores)} get a code in ICD-10", end=", ")
    print(f"{scores.count(1)} of them by an exact match")


def invented_names(count: int, words: Sequence[str], seed: int) -> list[str]:
    """Half Chinese and half English."""
    rng = random.Random(seed)
    characters = [chr(point) for point in range(0x4E00, 0x5600)]
    return [
        " ".join(rng.choices(words, k=rng.randint(2, 5)))
        if index % 2
        else "".join(rng.choices(characters, k=rng.randint(4, 12)))
        for index in range(count)
    ]


def report_speed(folder: Path, count: int) -> None:
    words = sorted(
        {word for text, _ in read_mentions(folder / "train.txt") for word in text.split()}
    )
    names = invented_names(count, words, seed=0)
    terms, seconds = timed_load((name, f"C{index}") for index, name in enumerate(names))
    print(f"\n{count:,} names load in {seconds:.1f} s")
    # Words spelt backwards are unknown, so each is also tried as a misspelling.
    misses = invented_names(5000, [word[::-1] for word in words], seed=1)
    for kind, mentions in (("exact", names[:5000]), ("missing", misses), ("repeated", misses)):
        start = time.perf_counter()
        for mention in mentions:
            terms.candidates(mention, Kind.DISEASE)
        print(f"{kind} mention: {1e6 * (time.perf_counter() - start) / len(mentions):.1f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ncbi-disease, cehrner and terms")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--names", type=int, default=100_000, help="the size of the large table")
    arguments = parser.parse_args()
    abstracts = arguments.data / "ncbi-disease/pubtator"
    report_accuracy(abstracts, arguments.split)
    report_icd_coverage(arguments.data, arguments.split)
    report_speed(abstracts, arguments.names)


if __name__ == "__main__":
    main()
