"""The training loop."""

import copy
import math
import random
import statistics
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.models.config import dump_model_files
from mner.models.model import Model, Target
from mner.ops.devices import fastest_precision
from mner.tagger import MENTIONS
from mner.training.batches import Batches
from mner.training.checkpoints import Checkpoint, Epoch, Progress, Tensors
from mner.training.examples import Example
from mner.training.metrics import evaluate
from mner.training.optimizer import Optimizer
from mner.training.process_group import ProcessGroup
from mner.training.settings import TrainingSettings


class Trainer:
    """Trains a model step by step, and keeps the weights of its best epoch."""

    def __init__(
        self,
        model: Model,
        train: Sequence[Document],
        dev: Sequence[Document],
        settings: TrainingSettings,
        processes: ProcessGroup,
    ) -> None:
        self._model = model
        self._dev = dev
        self._settings = settings
        self._processes = processes
        self._batches = Batches(train, model.featurizer, settings)
        self._optimizer = Optimizer(model, settings, processes)
        self._best_weights: Tensors = {}
        self.progress = Progress()

    def checkpoint(self, run: dict[str, object]) -> Checkpoint:
        """Returns the state of the run that `run` describes."""
        return Checkpoint(
            run=run,
            progress=self.progress,
            model_files=dump_model_files(self._model.config, self._model.featurizer),
            weights=self._model.state_dict(),
            best_weights=self._best_weights,
            moments=self._optimizer.moments,
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        self._model.load_state_dict(checkpoint.weights)
        self._optimizer.restore(checkpoint.moments)
        self.progress, self._best_weights = checkpoint.progress, checkpoint.best_weights

    def steps(self) -> Iterator[float | Epoch]:
        """Yields the epochs done after each step, and each `Epoch` once it is scored.

        A checkpoint may be taken at any yield. At the end the model is as after its best epoch.
        """
        history = self.progress.history
        self._model.backbone.precision = fastest_precision(self._model.device)
        while not self._is_finished():
            yield from self._train_epoch(len(history) + 1)
            f1 = self._processes.from_leader(
                lambda: evaluate(self._model.eval(), self._dev).micro.f1
            )
            loss = statistics.fmean(self.progress.losses)
            history.append(Epoch(epoch=len(history) + 1, loss=loss, dev_f1=f1))
            self.progress.losses = []
            if self.progress.best is history[-1]:
                self._best_weights = copy.deepcopy(self._model.state_dict())
            yield history[-1]
        self._model.eval().load_state_dict(self._best_weights)
        self._model.backbone.precision = torch.float32

    def _is_finished(self) -> bool:
        done = len(self.progress.history)
        stale = done - self.progress.best.epoch if done else 0
        return done >= self._settings.epochs or stale >= self._settings.patience

    def _train_epoch(self, number: int) -> Iterator[float]:
        self._model.train()
        batches = self._batches.of_epoch(number)
        for index in range(len(self.progress.losses), len(batches)):
            position = f"{self._settings.seed} {number} {index} {self._processes.rank}"
            torch.manual_seed(random.Random(position).getrandbits(63))
            midway = (number - 1 + (index + 0.5) / len(batches)) / self._settings.epochs
            loss = self._optimizer.step(self._loss(batches[index]), midway)
            if not math.isfinite(loss):
                raise MnerError("training diverged; lower training.learning_rate")
            self.progress.losses.append(loss)
            yield number - 1 + (index + 1) / len(batches)

    def _loss(self, batch: list[Example]) -> Tensor:
        """Returns this process's part of the batch's loss per token."""
        if not (ours := self._processes.share(batch)):
            return torch.zeros((), device=self._model.device)
        targets = [{MENTIONS: Target(spans=each.spans, uncertain=each.uncertain)} for each in ours]
        return self._model.loss([each.tokens for each in ours], targets) / sum(map(len, batch))
