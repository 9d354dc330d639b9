"""Times serving on a GPU against the native engine on the same machine's CPUs.

It runs in one process, with no gRPC and no network, on the invented notes in recipes/notes.
"""

import argparse
import copy
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import torch

from benchmarks.measure import Work, seconds_each
from mner.batching import TOKEN_BUDGET, in_batches
from mner.extractor import Extractor
from mner.hardware import count_threads
from mner.loading import load_tagger
from mner.models.catalogue import locate
from mner.models.serving import load_torch_tagger
from mner.ops.devices import choose_device
from mner.records import ModelInfo
from mner.tagger import MENTIONS, Tagger
from recipes.notes.marks import read_notes

NOTES = Path(__file__).parents[1] / "recipes/notes"
LONE_CHARACTERS = 400
# Rounding changes a few doubtful mentions. Far fewer in common means a fault.
LEAST_AGREEMENT = 0.97

Mentions = set[tuple[int, int, int, str]]


def read_texts(language: str, characters: int) -> list[str]:
    paths = sorted(NOTES.glob(f"{language}/*/*.txt"))
    texts = (note.text for path in paths for note in read_notes(path))
    return next(in_batches(texts, len, characters))


def load_contenders(folder: Path, device: str) -> dict[str, tuple[Tagger, int]]:
    """Returns each contender's tagger and its characters in a batch. The first is the peer."""
    with mock.patch.dict(os.environ, MNER_PRECISION="fp32"):
        exact = load_torch_tagger(folder, device)
    usual = load_torch_tagger(folder, device)
    small = copy.copy(usual)
    small.batch_characters = TOKEN_BUDGET
    return {
        f"Native engine, {count_threads()} threads": (load_tagger(folder, "cpu"), TOKEN_BUDGET),
        f"torch on {device}": (usual, usual.batch_characters),
        f"torch on {device}, a CPU's batches": (small, TOKEN_BUDGET),
        f"torch on {device}, float32": (exact, exact.batch_characters),
    }


def tag_all(tagger: Tagger, texts: Sequence[str], batch_characters: int) -> Mentions:
    batches = in_batches(texts, len, batch_characters)
    found = (of_text for batch in batches for of_text in tagger.tag(batch))
    return {
        (number, span.start, span.end, span.label)
        for number, of_text in enumerate(found)
        for span in of_text[MENTIONS]
    }


def extract_all(extractor: Extractor, texts: Sequence[str]) -> None:
    for result in extractor.annotate_stream(texts):
        result.raise_for_error()


def measure(language: str, device: str, characters: int, seconds: float) -> float:
    """Prints a model's rows, and returns the lowest F1 of a contender against the peer."""
    name, texts = f"{language}-clinical", read_texts(language, characters)
    contenders = load_contenders(locate(name), device)
    taggers = [tagger for tagger, _ in contenders.values()]
    tagging = [functools.partial(tag_all, each, texts, size) for each, size in contenders.values()]
    extractors = [Extractor([(ModelInfo(name, tuple(each.kinds), ""), each)]) for each in taggers]
    lone = "\n".join(texts)[:LONE_CHARACTERS]

    def time_each(works: Sequence[Work]) -> list[float]:
        return seconds_each(works, choose_device(device), seconds)

    found = [tag() for tag in tagging]
    agreements = [2 * len(each & found[0]) / (len(each) + len(found[0])) for each in found]
    model_times = time_each(tagging)
    whole_times = time_each([functools.partial(extract_all, each, texts) for each in extractors])
    latencies = time_each([functools.partial(each.annotate, lone) for each in extractors])
    total = sum(map(len, texts))
    for row, contender in enumerate(contenders):
        rates = [
            f"{total / times[row]:,.0f} ({times[0] / times[row]:.2f}×)"
            for times in (model_times, whole_times)
        ]
        cells = [name, contender, *rates, f"{1000 * latencies[row]:.1f}", f"{agreements[row]:.3f}"]
        print(f"| {' | '.join(cells)} |")
    return min(agreements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--characters", type=int, default=65_536, help="in each language")
    parser.add_argument("--seconds", type=float, default=0.3, help="at least, for each figure")
    options = parser.parse_args()
    if choose_device(options.device).type == "cuda":
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("Rates are in characters a second. F1 is against the native engine's mentions.\n")
    print(f"| Model | Served by | Model alone | All stages | ms for {LONE_CHARACTERS} | F1 |")
    print("|---|---|--:|--:|--:|--:|")
    agreements = [
        measure(language, options.device, options.characters, options.seconds)
        for language in ("zh", "en")
    ]
    if min(agreements) < LEAST_AGREEMENT:
        raise SystemExit("torch and the native engine find different mentions")


if __name__ == "__main__":
    main()
