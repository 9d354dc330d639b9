"""The `Tagger` that the native engine computes."""

import itertools
import threading
from collections.abc import Sequence

import numpy as np

from mner import _native
from mner.batching import TOKEN_BUDGET
from mner.cancellation import checkpoint
from mner.hardware import count_threads
from mner.models.config import ModelConfig
from mner.spans import Span
from mner.text.features import Featurizer


class _Threads(threading.local):
    """Each calling thread's own count."""

    def __init__(self, count: int) -> None:
        self.count = count


class EngineTagger:
    """Tags a batch of texts in one native call, which does not hold the interpreter's lock."""

    def __init__(self, config: ModelConfig, featurizer: Featurizer, engine: _native.Engine) -> None:
        self._heads = config.heads
        self._featurizer = featurizer
        self._engine = engine
        self._threads = _Threads(count_threads())
        self.kinds = {label: config.kinds[label] for label in config.labels}
        self.language = config.language
        self.batch_characters = TOKEN_BUDGET

    @property
    def threads(self) -> int:
        return self._threads.count

    def use_threads(self, count: int) -> None:
        self._threads.count = count

    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        found: list[dict[str, list[Span]]] = [{name: [] for name in self._heads} for _ in texts]
        tokenized = [self._featurizer.tokenize(text) for text in texts]
        text_offsets = np.cumsum([0, *(len(tokens) for tokens, _ in tokenized)])
        if not text_offsets[-1]:
            return found
        checkpoint()
        features = self._featurizer.whole_batch([tokens for tokens, _ in tokenized])
        by_head = self._engine.tag(features, text_offsets, self.threads, checkpoint)

        token_starts = np.concatenate([places.starts for _, places in tokenized])
        token_ends = np.concatenate([places.ends for _, places in tokenized])
        for (name, head), (places, probabilities) in zip(self._heads.items(), by_head, strict=True):
            first_tokens, end_tokens, labels = places.T
            spans = [
                Span(start, end, head.labels[label], score)
                for start, end, label, score in zip(
                    token_starts[first_tokens].tolist(),
                    token_ends[end_tokens - 1].tolist(),
                    labels.tolist(),
                    head.calibration(probabilities).tolist(),
                    strict=True,
                )
            ]
            bounds = itertools.pairwise(first_tokens.searchsorted(text_offsets).tolist())
            for of_text, (first, last) in zip(found, bounds, strict=True):
                of_text[name] = spans[first:last]
        return found
