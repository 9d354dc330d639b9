"""Has the teacher label other people's text for the student."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from mner.batching import in_batches
from mner.corpus.documents import Document
from mner.layers.crf import OUTSIDE, SpanCRF
from mner.layers.packing import offsets_of
from mner.models.model import Model
from mner.models.storage import load_model
from mner.spans import Span
from mner.tagger import MENTIONS
from mner.text.features import Featurizer
from mner.text.tokens import Indices
from recipes.clinical.corpus import HEADS
from recipes.clinical.examples import OPEN, Example, covering_tokens
from recipes.clinical.training import TEMPERATURE

_FILE = "labels.safetensors"
# Added to the emissions of a hint's label. A teacher that is very sure can still overrule it.
_HINT_WEIGHT = 4.0
# A span with a lower score is as likely wrong as right, so only its soft tags are learned.
_LEAST_CERTAIN_SCORE = 0.5


@dataclass(frozen=True)
class UnlabelledText:
    """A text for the teacher. A hint is a stretch that its publishers say is about that label.

    Publishers draw boundaries by other rules than ours, so the teacher still decides those.
    """

    text: str
    hints: Sequence[Span] = ()


def label_texts(folder: Path, *, teacher: Path, texts: Sequence[UnlabelledText]) -> None:
    """Saves the teacher's tags and soft tags for every token of `texts` in `folder`."""
    model = load_model(teacher)
    model.prepare_for_serving()
    batches = in_batches(texts, lambda each: len(each.text))
    tags, soft_tags = zip(*(label_batch(model, batch) for batch in batches), strict=True)
    arrays = {"tags": np.concatenate(tags), "soft_tags": torch.cat(soft_tags).half().numpy()}
    safetensors.numpy.save_file(arrays, folder / _FILE)


def load_labels(
    folder: Path, texts: Sequence[UnlabelledText], featurizer: Featurizer
) -> list[Example]:
    """Returns each of the texts that `label_texts` was given, with its labels."""
    arrays = safetensors.numpy.load_file(folder / _FILE)
    tokenized = [featurizer.tokenize(each.text)[0] for each in texts]
    bounds = itertools.pairwise(offsets_of(map(len, tokenized)).tolist())
    return [
        Example(tokens, arrays["tags"][start:end], arrays["soft_tags"][start:end])
        for tokens, (start, end) in zip(tokenized, bounds, strict=True)
    ]


@torch.inference_mode()
def label_batch(model: Model, texts: Sequence[UnlabelledText]) -> tuple[Indices, Tensor]:
    """Returns the tags and the soft tags of the texts' tokens, end to end."""
    tokenized = [model.featurizer.tokenize(each.text) for each in texts]
    offsets = offsets_of(len(tokens) for tokens, _ in tokenized)
    emissions = model.emissions([tokens for tokens, _ in tokenized])
    is_hinted = torch.zeros_like(emissions[MENTIONS])
    for each, (_, places), first in zip(texts, tokenized, offsets[:-1].tolist(), strict=True):
        for hint in each.hints:
            begin = model.head(MENTIONS).crf.begin_tag(hint.label)
            is_hinted[first:][covering_tokens(hint, places), begin : begin + 2] = 1
    emissions[MENTIONS] += _HINT_WEIGHT * is_hinted
    tags = [_best_tags(model.head(head).crf, emissions[head], offsets) for head in HEADS]
    soft_tags = [(emissions[head] / TEMPERATURE).softmax(dim=1) for head in HEADS]
    return np.stack(tags, axis=1), torch.cat(soft_tags, dim=1)


def _best_tags(crf: SpanCRF, emissions: Tensor, offsets: Tensor) -> Indices:
    tags = np.full(len(emissions), OUTSIDE)
    for first, spans in zip(offsets[:-1].tolist(), crf.decode(emissions, offsets), strict=True):
        for span in spans:
            begin, rows = crf.begin_tag(span.label), tags[first + span.start : first + span.end]
            rows[0], rows[1:] = begin, begin + 1
            if span.score < _LEAST_CERTAIN_SCORE:
                rows[:] = OPEN
    return tags


def with_hints(document: Document, labels: Mapping[str, Sequence[str]]) -> UnlabelledText:
    """Turns a corpus's spans into hints. `labels` has our labels for each of the corpus's own."""
    hints = [
        Span(span.start, span.end, label)
        for span in sorted(set(document.spans) - document.misplaced)
        for label in labels.get(span.label, ())
    ]
    return UnlabelledText(document.text, hints)
