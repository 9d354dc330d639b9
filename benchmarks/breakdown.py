"""Shows where the extractor's time goes on one thread: `python -m benchmarks.breakdown CORPUS`."""

import contextlib
import functools
import pkgutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import mner
from mner.allocator import keep_freed_memory
from mner.corpus.reading import read_corpus

# A step's time leaves out that of the steps inside it.
STEPS = {
    "Tokens and folding": ["mner.text.features:tokenize"],
    "Pieces and windows": ["mner.text.features:Featurizer.whole_batch"],
    "Lexicon matching": ["mner.text.features:Featurizer._words"],
    "The engine": ["mner._native:Engine.tag"],
    "Spans": ["mner.engine.tagger:EngineTagger.tag"],
    "The stages, and entities": ["mner.extractor:Extractor.answer_batch"],
}


class Stopwatch:
    def __init__(self) -> None:
        self.nanoseconds = Counter[str]()
        self._running = [""]

    def timing(self, step: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def timed(*arguments: Any, **options: Any) -> Any:
            self._running.append(step)
            began = time.perf_counter_ns()
            result = function(*arguments, **options)
            spent = time.perf_counter_ns() - began
            self.nanoseconds[self._running.pop()] += spent
            self.nanoseconds[self._running[-1]] -= spent
            return result

        return timed


def main(corpus: Path) -> None:
    keep_freed_memory()
    texts = [document.text for document in read_corpus(corpus)]
    extractor, stopwatch = mner.Extractor.load(device="cpu"), Stopwatch()
    extractor.use_threads(1)
    list(extractor.annotate_stream(texts[:100]))
    with contextlib.ExitStack() as patches:
        for step, names in STEPS.items():
            for name in names:
                timed = stopwatch.timing(step, pkgutil.resolve_name(name))
                patches.enter_context(mock.patch(name.replace(":", "."), timed))
        list(extractor.annotate_stream(texts))
    total, characters = sum(stopwatch.nanoseconds[step] for step in STEPS), sum(map(len, texts))
    print("| Step | µs a character | Share |\n|---|--:|--:|")
    for step, spent in [*((step, stopwatch.nanoseconds[step]) for step in STEPS), ("All", total)]:
        print(f"| {step} | {spent / 1000 / characters:.2f} | {spent / total:.0%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
