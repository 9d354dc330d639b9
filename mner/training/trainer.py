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
from mner.layers.packing import offsets_of
from mner.models.paper import PaperTagger
from mner.ops.devices import fastest_precision
from mner.training.batches import Batches
from mner.training.checkpoints import Checkpoint, Epoch, Progress, Tensors
from mner.training.examples import Example
from mner.training.metrics import evaluate
from mner.training.optimizer import Optimizer
from mner.training.settings import TrainingSettings
from mner.training.team import Team


class Trainer:
    def __init__(
        self,
        model: PaperTagger,
        train: Sequence[Document],
        dev: Sequence[Document],
        settings: TrainingSettings,
        team: Team,
    ) -> None:
        self._model = model
        self._dev = dev
        self._settings = settings
        self._team = team
        self._batches = Batches(train, model, settings)
        self._optimizer = Optimizer(model, settings, team)
        self._best_weights: Tensors = {}
        self.progress = Progress()

    def checkpoint(self, run: dict[str, object]) -> Checkpoint:
        weights = self._model.state_dict()
        return Checkpoint(run, self.progress, weights, self._best_weights, self._optimizer.moments)

    def restore(self, checkpoint: Checkpoint) -> None:
        self._model.load_state_dict(checkpoint.weights)
        self._optimizer.restore(checkpoint.moments)
        self.progress, self._best_weights = checkpoint.progress, checkpoint.best_weights

    def steps(self) -> Iterator[float | Epoch]:
        """Yields the epochs done after each step, and each `Epoch` once it is scored.

        A checkpoint may be taken at any yield. At the end the model is as after its best epoch.
        """
        history = self.progress.history
        self._model.precision = fastest_precision(self._model.device)
        while not self._is_finished():
            yield from self._train_epoch(len(history) + 1)
            f1 = self._team.from_leader(lambda: evaluate(self._model.eval(), self._dev).micro.f1)
            history.append(Epoch(len(history) + 1, statistics.fmean(self.progress.losses), f1))
            self.progress.losses = []
            if self.progress.best is history[-1]:
                self._best_weights = copy.deepcopy(self._model.state_dict())
            yield history[-1]
        self._model.eval().load_state_dict(self._best_weights)
        self._model.precision = torch.float32

    def _is_finished(self) -> bool:
        done = len(self.progress.history)
        stale = done - self.progress.best.epoch if done else 0
        return done >= self._settings.epochs or stale >= self._settings.patience

    def _train_epoch(self, number: int) -> Iterator[float]:
        self._model.train()
        batches = self._batches.of_epoch(number)
        for index in range(len(self.progress.losses), len(batches)):
            position = f"{self._settings.seed} {number} {index} {self._team.rank}"
            torch.manual_seed(random.Random(position).getrandbits(63))
            midway = (number - 1 + (index + 0.5) / len(batches)) / self._settings.epochs
            loss = self._optimizer.step(self._loss(batches[index]), midway)
            if not math.isfinite(loss):
                raise MnerError("training diverged; lower training.learning_rate")
            self.progress.losses.append(loss)
            yield number - 1 + (index + 1) / len(batches)

    def _loss(self, batch: list[Example]) -> Tensor:
        crf = self._model.crf
        if not (ours := self._team.share(batch)):
            return crf.scores.new_zeros(())
        emissions = self._model.emissions([example.tokens for example in ours])
        allowed = torch.cat(
            [crf.allowed_tags(len(each), each.spans, each.uncertain) for each in ours]
        )
        return crf.loss(emissions, offsets_of(map(len, ours)), allowed).sum() / sum(map(len, batch))
