"""The training loop."""

import copy
import logging
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mner.batching import in_batches
from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.layers.packing import offsets_of
from mner.models.abs_hdl import AbsHdl
from mner.ops.devices import fastest_precision
from mner.training.augmentation import Augmenter
from mner.training.examples import Example, Misfit, passages, to_example
from mner.training.metrics import Report, evaluate
from mner.training.settings import TrainingSettings

_log = logging.getLogger(__name__)

_WARM_UP = 0.04
# A small corpus gets small batches, or it would have too few updates to learn from.
_FEWEST_BATCHES = 8


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float  # per token
    dev: Report
    is_best: bool

    def __str__(self) -> str:
        mark = " (best)" if self.is_best else ""
        return f"epoch {self.number}: loss {self.loss:.4f}, dev F1 {self.dev.micro.f1:.2%}{mark}"


class Trainer:
    def __init__(
        self,
        model: AbsHdl,
        train: Sequence[Document],
        dev: Sequence[Document],
        settings: TrainingSettings,
    ) -> None:
        self._model = model
        self._dev = dev
        self._settings = settings
        self._rng = random.Random(settings.seed)
        self._examples = _examples(train, model.lowercase)
        self._augmenter = Augmenter(settings.augmentation, self._examples, self._rng)
        self._optimizer = _optimizer(model, settings)

    def run(
        self,
        on_progress: Callable[[float], None] = lambda epochs_done: None,
        on_epoch: Callable[[Epoch], None] = lambda epoch: None,
    ) -> Epoch:
        """Leaves the model as it was after its best epoch, and returns that epoch."""
        torch.manual_seed(self._settings.seed)
        best = None
        for number in range(1, self._settings.epochs + 1):
            loss = self._train_epoch(number, on_progress)
            dev = evaluate(self._model.eval(), self._dev)
            epoch = Epoch(number, loss, dev, best is None or dev.micro.f1 >= best.dev.micro.f1)
            if best is None or epoch.is_best:
                best, weights = epoch, copy.deepcopy(self._model.state_dict())
            on_epoch(epoch)
            if number - best.number >= self._settings.patience:
                break
        if best is None:
            raise MnerError("training needs at least one epoch")
        self._model.load_state_dict(weights)
        if best.dev.micro.predicted == 0:
            _log.warning("training collapsed to all O: the model finds no entity in the dev set")
        return best

    def _train_epoch(self, number: int, on_progress: Callable[[float], None]) -> float:
        self._model.train()
        self._model.precision = fastest_precision(self._model.device)
        batches = self._batches()
        losses = []
        for index, batch in enumerate(batches):
            self._set_learning_rates(
                (number - 1 + (index + 0.5) / len(batches)) / self._settings.epochs
            )
            losses.append(self._step(batch))
            on_progress(number - 1 + (index + 1) / len(batches))
        self._model.precision = torch.float32
        return math.fsum(losses) / len(losses)

    def _batches(self) -> list[list[Example]]:
        """Packed batches have no padding, so passages of any lengths may share one."""
        longest = self._model.capacity * 7 // 8  # leaves room for longer mentions and extra pieces
        varied = [
            variant
            for example in self._examples
            for passage in passages(example, longest, self._rng)
            for variant in self._augmenter.vary(passage)
        ]
        self._rng.shuffle(varied)
        budget = min(self._settings.batch_tokens, sum(map(len, varied)) // _FEWEST_BATCHES)
        return list(in_batches(varied, len, budget))

    def _set_learning_rates(self, progress: float) -> None:
        share = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        for group in self._optimizer.param_groups:
            group["lr"] = share * group["peak_lr"]

    def _step(self, batch: list[Example]) -> float:
        loss = self._loss(batch)
        if not loss.isfinite():
            raise MnerError("training diverged: the loss is no longer a finite number")
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
        self._optimizer.step()
        return loss.item()

    def _loss(self, batch: list[Example]) -> Tensor:
        crf = self._model.crf
        emissions = self._model.emissions([example.tokens for example in batch])
        allowed = torch.cat(
            [crf.allowed_tags(len(each), each.spans, each.uncertain) for each in batch]
        )
        return crf.loss(emissions, offsets_of(map(len, batch)), allowed).sum() / len(emissions)


def _examples(documents: Sequence[Document], lowercase: bool) -> list[Example]:
    examples = []
    by_cause: defaultdict[str, list[Misfit]] = defaultdict(list)
    for document in documents:
        example, misfits = to_example(document, lowercase)
        examples.append(example)
        for misfit in misfits:
            by_cause[misfit.cause].append(misfit)
    for cause, (first, *others) in by_cause.items():
        place = f"{first.origin} [{first.span.start}, {first.span.end})"
        _log.warning("%d training spans %s; the first is at %s", 1 + len(others), cause, place)
    if not any(example.spans for example in examples):
        raise MnerError("the training data has no entities to learn from")
    return examples


def _optimizer(model: AbsHdl, settings: TrainingSettings) -> torch.optim.Optimizer:
    groups: defaultdict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        rate = (
            settings.encoder_learning_rate
            if name.startswith("encoder.")
            else settings.learning_rate
        )
        if parameter.requires_grad:
            groups[rate, settings.weight_decay if parameter.dim() == 2 else 0].append(parameter)
    return torch.optim.AdamW(
        [
            {"params": parameters, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), parameters in groups.items()
        ],
        fused=True,
    )
