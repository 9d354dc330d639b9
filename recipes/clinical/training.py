"""Trains all heads of a model on right tags and on a teacher's soft ones."""

import logging
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mner.batching import in_batches
from mner.layers.packing import offsets_of
from mner.models.catalogue import CHECKPOINT_FILE
from mner.models.model import Model
from mner.ops.devices import fastest_precision
from mner.text.features import Features, WordFeatures
from mner.training.checkpoints import Checkpoint, Progress
from mner.training.optimizer import Optimizer
from mner.training.process_group import ProcessGroup
from mner.training.settings import TrainingSettings
from recipes.clinical.corpus import HEADS
from recipes.clinical.examples import OPEN, Example, join

_log = logging.getLogger(__name__)

# Soft tags are the softmax of the emissions divided by this.
TEMPERATURE = 2.0

_HEAD_WEIGHTS = (1.0, 0.5, 0.5, 0.5)
_SECONDS_BETWEEN_CHECKPOINTS = 120

# Gives the passages of one epoch. It takes all its random choices from its argument.
EpochSource = Callable[[random.Random], Iterable[Example]]


def train(
    model: Model,
    source: EpochSource,
    settings: TrainingSettings,
    folder: Path,
    word_dropout: NDArray[np.float64] | None = None,
) -> None:
    """Trains `model`, from the checkpoint in `folder` if there is one. It keeps the last weights.

    `word_dropout` has, for each lexicon word, the chance that a match of it is hidden.
    """
    optimizer = Optimizer(model, settings, ProcessGroup())
    path, losses = folder / CHECKPOINT_FILE, list[float]()
    if path.exists():
        saved = Checkpoint.load(path)
        model.load_state_dict(saved.weights)
        optimizer.restore(saved.moments)
        losses = saved.progress.losses
    model.train()
    model.backbone.precision = fastest_precision(model.device)
    saved_at = time.monotonic()
    for step, (progress, batch) in enumerate(_batches(source, settings)):
        if step < len(losses):
            continue
        torch.manual_seed(step)
        losses.append(optimizer.step(_loss(model, batch, word_dropout), progress))
        if time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            Checkpoint(
                run={},
                progress=Progress(losses=losses),
                model_files={},
                weights=model.state_dict(),
                best_weights={},
                moments=optimizer.moments,
            ).save(path)
            saved_at = time.monotonic()
            _log.info("%.0f%% done, loss %.4f", 100 * progress, statistics.fmean(losses[-50:]))
    model.eval()
    model.backbone.precision = torch.float32
    path.unlink(missing_ok=True)


def _batches(
    source: EpochSource, settings: TrainingSettings
) -> Iterator[tuple[float, list[Example]]]:
    """Yields each batch of each epoch, after the share of the run that is done by then."""
    for epoch in range(settings.epochs):
        rng = random.Random(f"{settings.seed} {epoch}")
        passages = list(source(rng))
        rng.shuffle(passages)
        batches = list(in_batches(passages, len, settings.batch_tokens))
        for index, batch in enumerate(batches):
            yield (epoch + (index + 0.5) / len(batches)) / settings.epochs, batch


def _loss(
    model: Model, batch: Sequence[Example], word_dropout: NDArray[np.float64] | None
) -> Tensor:
    """Returns the loss per token: each head's CRF loss, and its cross-entropy to the soft tags."""
    whole, offsets = join(batch), offsets_of(map(len, batch))
    (features,) = model.featurizer.batches([each.tokens for each in batch], 2 * len(whole) + 1)
    emissions = model(features if word_dropout is None else drop_words(features, word_dropout))
    crfs = [model.head(head).crf for head in HEADS]
    soft_tags = torch.from_numpy(whole.soft_tags).float().split([crf.tags for crf in crfs], dim=1)
    total = torch.zeros(())
    for column, (head, crf) in enumerate(zip(HEADS, crfs, strict=True)):
        tags = torch.from_numpy(whole.tags[:, column, None])
        allowed = (tags == torch.arange(crf.tags)) | (tags == OPEN)
        hard = crf.loss(emissions[head], offsets, allowed).sum()
        soft = -(soft_tags[column] * (emissions[head] / TEMPERATURE).log_softmax(dim=1)).sum()
        total = total + _HEAD_WEIGHTS[column] * (hard + TEMPERATURE * soft)
    return total / len(whole)


def drop_words(features: Features, word_dropout: NDArray[np.float64]) -> Features:
    """Hides each lexicon match by the chance that `word_dropout` gives its word."""
    words = features.words
    kept = np.flatnonzero(torch.rand(len(words.ids)).numpy() >= word_dropout[words.ids])
    remaining = WordFeatures(
        ids=words.ids[kept],
        offsets=np.searchsorted(kept, words.offsets),
        starts=words.starts[kept],
        lengths=words.lengths[kept],
    )
    return replace(features, words=remaining)
