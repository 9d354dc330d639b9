"""Turns a corpus into each epoch's batches. The same seed and epoch always give the same ones."""

import random
from collections.abc import Sequence

from msgspec.structs import replace

from mner.batching import in_batches
from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.text.features import Featurizer
from mner.training.augmentation import Augmenter
from mner.training.examples import Example, passages, to_example
from mner.training.settings import TrainingSettings

# A small corpus gets small batches, or it would have too few updates to learn from.
_FEWEST_BATCHES = 8
# Passages are sorted by length only within so many batches' worth, so that batches still vary.
_BATCHES_IN_A_POOL = 16


class Batches:
    def __init__(
        self, documents: Sequence[Document], featurizer: Featurizer, settings: TrainingSettings
    ) -> None:
        self._settings = settings
        self._augmentation = settings.augmentation
        if featurizer.separates_lines:  # it would cut mentions in two
            self._augmentation = replace(settings.augmentation, hard_wrap=0)
        self._examples = _examples(documents, featurizer)
        tokens = sum(map(len, self._examples))
        pieces = sum(featurizer.count_pieces(example.tokens) for example in self._examples)
        # An eighth is left for longer mentions, and for passages with more pieces than most.
        self._longest = featurizer.capacity * tokens // pieces * 7 // 8

    def of_epoch(self, number: int) -> list[list[Example]]:
        """Returns the batches of that epoch: new passages, augmented and shuffled."""
        passes = self._settings.passes_per_epoch
        numbers = range((number - 1) * passes + 1, number * passes + 1)
        return [batch for each in numbers for batch in self._of_pass(each)]

    def _of_pass(self, number: int) -> list[list[Example]]:
        settings = self._settings
        rng = random.Random(f"{settings.seed} {number}")
        augmenter = Augmenter(self._augmentation, self._examples, rng)
        varied = [
            variant
            for example in self._examples
            for passage in passages(
                example, self._longest, settings.augmentation.short_passage, rng
            )
            for variant in augmenter.vary(passage)
        ]
        rng.shuffle(varied)
        budget = min(settings.batch_tokens, sum(map(len, varied)) // _FEWEST_BATCHES)
        if settings.length_buckets:
            pools = in_batches(varied, len, budget * _BATCHES_IN_A_POOL)
            varied = [passage for pool in pools for passage in sorted(pool, key=len)]
        batches = list(in_batches(varied, len, budget))
        rng.shuffle(batches)
        return batches


def _examples(documents: Sequence[Document], featurizer: Featurizer) -> list[Example]:
    lowercase, split_digits = featurizer.lowercase, featurizer.split_digits
    examples = [to_example(document, lowercase, split_digits) for document in documents]
    if not any(example.spans for example in examples):
        raise MnerError("the training data has no entities to learn from")
    return examples
