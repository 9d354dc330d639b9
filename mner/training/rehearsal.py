"""Keeps a model from forgetting while it is fine-tuned.

Each step also reads passages of notes from many wards, and pulls the model's tag probabilities
toward those of a fixed copy of its start. A few of the notes only measure the drift that remains,
so that it can be limited.
"""

import contextlib
import copy
import functools
import math
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn

from mner.layers.crf import OUTSIDE
from mner.layers.settings import Table
from mner.models.catalogue import REHEARSAL_FILE
from mner.models.config import reporting_damage
from mner.models.model import Model
from mner.models.storage import write_atomically
from mner.tagger import MENTIONS
from mner.text.tokens import Tokens
from mner.training.examples import Example, passages
from mner.training.process_group import ProcessGroup

# What each step reads of the notes. Fewer tokens would not measure the drift.
_TOKENS_IN_A_STEP = 512
_LONGEST_PASSAGE = 128
_SHORT_SHARE = 0.1

_TEMPERATURE = 2.0
# The weights of the divergence from the start, where the training data's loss has weight 1.
_OTHER_HEAD_WEIGHT = 3.0
_UNMARKED_LABEL_WEIGHT = 0.5
# That of the mentions in the notes grows with the square of their divergence per token. So it
# costs little to learn what the notes do not contradict. It is 1 at this divergence.
_UNIT_DIVERGENCE = 0.002
_LARGEST_WEIGHT = 30.0
# The divergence per token that a saved model may have, and one in how many notes measures it.
_LARGEST_DIVERGENCE = 0.007
_MEASURING_INTERVAL = 20
# One is usually enough. Rounding may keep a tiny limit out of reach.
_MOST_RETREATS = 8
# At the full learning rates, the noise of the steps alone would use up that divergence.
_RATE_SCALE = 0.3


class RehearsalNotes(Table, frozen=True, kw_only=True):
    """The contents of a model's `rehearsal.json`: unlabelled notes that it reads well."""

    # The labels of the mentions that it finds well in them. One that it learned elsewhere is not.
    labels: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()


def read_rehearsal_notes(folder: Path) -> RehearsalNotes:
    """Returns the notes in a model's folder. They are empty if it has none."""
    if not (folder / REHEARSAL_FILE).exists():
        return RehearsalNotes()
    with reporting_damage(folder / REHEARSAL_FILE):
        return msgspec.json.decode((folder / REHEARSAL_FILE).read_bytes(), type=RehearsalNotes)


def write_rehearsal_notes(notes: RehearsalNotes, folder: Path) -> None:
    """Replaces the notes in a model's folder. Empty ones leave no file."""
    if notes.texts:
        content = msgspec.json.format(msgspec.json.encode(notes), indent=1)
        write_atomically(folder / REHEARSAL_FILE, content + b"\n")
    else:
        (folder / REHEARSAL_FILE).unlink(missing_ok=True)


class Rehearsal:
    """Computes the losses that hold `model` close to what it is now."""

    def __init__(
        self, model: Model, notes: RehearsalNotes, unmarked: Collection[str], drift: float
    ) -> None:
        """`unmarked` are the model's labels that the training data never uses."""
        self._model = model
        self._drift = drift
        self._held_tags = _tags_of(model, notes.labels)
        self._unmarked_tags = _tags_of(model, unmarked)
        texts = [tokens for tokens, _ in map(model.featurizer.tokenize, notes.texts) if len(tokens)]
        self._measured = texts[::_MEASURING_INTERVAL]
        others = [tokens for index, tokens in enumerate(texts) if index % _MEASURING_INTERVAL]
        self._notes = list(map(Example, others or texts))
        # What the learning rates are multiplied by. A label that is not held needs them whole.
        is_all_held = set(model.config.labels) <= set(notes.labels)
        self.rate_scale = min(_RATE_SCALE * math.sqrt(drift), 1.0) if is_all_held else 1.0
        # The divergence is of emissions, and so could not hold the scores of transitions.
        for name in model.heads:
            if name != MENTIONS or is_all_held:
                model.head(name).crf.requires_grad_(False)
        self.start = copy.deepcopy(model, {id(model.featurizer): model.featurizer})
        self.start.eval().requires_grad_(False)

    def loss_on_batch(self, texts: Sequence[Tokens], emissions: Mapping[str, Tensor]) -> Tensor:
        """Returns the loss, summed over tokens, for all that the training data does not mark."""
        return self._unmarked_loss(emissions, self._start_emissions(texts))

    def loss_on_notes(self, rng: random.Random) -> Tensor:
        """Returns the loss per token on new passages of the notes."""
        if not self._notes:
            return torch.zeros((), device=self._model.device)
        texts = list(self._draw_passages(rng))
        tokens = sum(map(len, texts))
        with _without_dropout(self._model):  # whose noise would count as drift
            now = self._model.emissions(texts)
        start = self._start_emissions(texts)
        divergence = _divergence(now[MENTIONS], start[MENTIONS], self._held_tags) / tokens
        weight = (divergence.detach() / (_UNIT_DIVERGENCE * self._drift)).square()
        held = weight.clamp(max=_LARGEST_WEIGHT) * divergence
        return held + self._unmarked_loss(now, start) / tokens

    @torch.no_grad()
    def limit_drift(self, processes: ProcessGroup) -> None:
        """Moves the weights back toward the start, until the mentions are within the limit."""
        if len(self._held_tags) == 1 or not self._measured or math.isinf(self._drift):
            return
        limit = _LARGEST_DIVERGENCE * self._drift
        for _ in range(_MOST_RETREATS):
            if (divergence := processes.from_leader(self._measure_divergence)) <= limit:
                return
            # Near the start, it grows with the square of the distance.
            share = 0.98 * math.sqrt(limit / divergence)
            for now, start in zip(self._model.parameters(), self.start.parameters(), strict=True):
                now.lerp_(start, 1 - share)

    def _measure_divergence(self) -> float:
        now = self._model.eval().emissions(self._measured)[MENTIONS]
        return _divergence(now, self._measured_start, self._held_tags).item() / len(now)

    @functools.cached_property
    def _measured_start(self) -> Tensor:
        return self._start_emissions(self._measured)[MENTIONS]

    def _unmarked_loss(self, now: Mapping[str, Tensor], start: Mapping[str, Tensor]) -> Tensor:
        labels = _divergence(now[MENTIONS], start[MENTIONS], self._unmarked_tags)
        heads = sum(_divergence(now[name], start[name]) for name in now if name != MENTIONS)
        return _UNMARKED_LABEL_WEIGHT * labels + _OTHER_HEAD_WEIGHT * heads

    @torch.no_grad()
    def _start_emissions(self, texts: Sequence[Tokens]) -> dict[str, Tensor]:
        self.start.backbone.precision = self._model.backbone.precision
        return self.start.emissions(texts)

    def _draw_passages(self, rng: random.Random) -> Iterator[Tokens]:
        tokens = 0
        while tokens < _TOKENS_IN_A_STEP:
            note = rng.choice(self._notes)
            passage = rng.choice(list(passages(note, _LONGEST_PASSAGE, _SHORT_SHARE, rng)))
            tokens += len(passage)
            yield passage.tokens


def _tags_of(model: Model, labels: Collection[str]) -> list[int]:
    """Returns O, and the B and I tags of these labels of the mentions."""
    crf = model.head(MENTIONS).crf
    begins = [crf.begin_tag(label) for label in crf.labels if label in labels]
    return [OUTSIDE, *begins, *(begin + 1 for begin in begins)]


def _divergence(now: Tensor, start: Tensor, tags: list[int] | slice = slice(None)) -> Tensor:
    """Returns the KL divergence of the choice among `tags`, summed over tokens."""
    ours, theirs = ((each[:, tags] / _TEMPERATURE).log_softmax(dim=1) for each in (now, start))
    return _TEMPERATURE**2 * nn.functional.kl_div(ours, theirs, reduction="sum", log_target=True)


@contextlib.contextmanager
def _without_dropout(model: Model) -> Iterator[None]:
    for module in model.modules():
        # cuDNN has no gradient for an LSTM in evaluation mode, and ours has no dropout inside.
        module.training = isinstance(module, nn.LSTM)
    try:
        yield
    finally:
        model.train()
