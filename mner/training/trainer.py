"""The training loop."""

import contextlib
import copy
import math
import random
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.models.config import dump_model_files
from mner.models.model import Model, Target
from mner.models.storage import save_model
from mner.ops.devices import fastest_precision
from mner.spans import Span
from mner.tagger import MENTIONS
from mner.training.batches import Batches
from mner.training.checkpoints import Checkpoint, Epoch, Progress, Tensors
from mner.training.examples import Example
from mner.training.fine_tuning import FineTuning
from mner.training.metrics import Answer, predict, score
from mner.training.optimizer import Optimizer
from mner.training.process_group import ProcessGroup
from mner.training.recipes import Recipe
from mner.training.rehearsal import Rehearsal


class Trainer:
    """Trains a model step by step, and keeps the weights of its best epoch."""

    def __init__(
        self,
        model: Model,
        train: Sequence[Document],
        dev: Sequence[Document],
        recipe: Recipe,
        processes: ProcessGroup,
        fine_tuning: FineTuning | None = None,
    ) -> None:
        self._model = model
        self._dev = dev
        self._settings = settings = recipe.training
        self._processes = processes
        self._batches = Batches(train, model.featurizer, settings)
        self._files = dump_model_files(model.config, model.featurizer)
        self._unmarked: tuple[str, ...] = ()
        self._rehearsal: Rehearsal | None = None
        if fine_tuning:
            self._files = {**self._files, **fine_tuning.to_files()}
            self._unmarked = fine_tuning.unmarked
            self._rehearsal = fine_tuning.start_rehearsal(model, recipe.fine_tuning)
        rate_scale = self._rehearsal.rate_scale if self._rehearsal else 1.0
        self._optimizer = Optimizer(model, settings, processes, rate_scale)
        self._best_weights: Tensors = {}
        self._best_answers: list[Answer] = []
        self._start_weights: Tensors = copy.deepcopy(model.state_dict()) if fine_tuning else {}
        self.progress = Progress()

    def checkpoint(self, run: dict[str, object]) -> Checkpoint:
        """Returns the state of the run that `run` describes."""
        return Checkpoint(
            run=run,
            progress=self.progress,
            model_files=self._files,
            weights=self._model.state_dict(),
            best_weights=self._best_weights,
            moments=self._optimizer.moments,
            start_weights=self._start_weights,
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        self._model.load_state_dict(checkpoint.weights)
        self._optimizer.restore(checkpoint.moments)
        self.progress, self._best_weights = checkpoint.progress, checkpoint.best_weights
        self._start_weights = checkpoint.start_weights
        if self._rehearsal:
            self._rehearsal.start.load_state_dict(self._start_weights)

    def return_to_start(self) -> None:
        """Gives a fine-tuned model the weights that it had before the first step."""
        self._model.load_state_dict(self._start_weights)

    def steps(self) -> Iterator[float | Epoch]:
        """Yields the epochs done after each step, and each `Epoch` once it is scored.

        A checkpoint may be taken at any yield. At the end the model is as after its best epoch.
        """
        history = self.progress.history
        self._model.backbone.precision = fastest_precision(self._model.device)
        while not self._is_finished():
            yield from self._train_epoch(len(history) + 1)
            # Only what is scored and saved is limited. Training goes on from where it was.
            with self._restoring_weights():
                if self._rehearsal:
                    self._rehearsal.limit_drift(self._processes)
                self._score_epoch()
            yield history[-1]
        self._model.eval().load_state_dict(self._best_weights)
        self._model.backbone.precision = torch.float32

    def best_answers(self) -> list[Answer]:
        """Returns what the finished model finds in the dev set, in float32.

        A large encoder takes minutes for that. So the best epoch's answers are reused, if this
        process scored that epoch in float32.
        """
        return self._best_answers or list(predict(self._model, self._dev))

    def save_best(self, folder: Path) -> None:
        """Saves the model of the best epoch so far."""
        with self._restoring_weights():
            self._model.load_state_dict(self._best_weights)
            save_model(self._model, folder)

    @contextlib.contextmanager
    def _restoring_weights(self) -> Iterator[None]:
        weights = copy.deepcopy(self._model.state_dict())
        yield
        self._model.load_state_dict(weights)

    def _score_epoch(self) -> None:
        history = self.progress.history
        answers = list(predict(self._model.eval(), self._dev)) if self._processes.is_leader else []
        f1 = self._processes.from_leader(lambda: score(answers).micro.f1)
        loss = statistics.fmean(self.progress.losses)
        history.append(Epoch(epoch=len(history) + 1, loss=loss, dev_f1=f1))
        self.progress.losses = []
        if self.progress.best is history[-1]:
            self._best_weights = copy.deepcopy(self._model.state_dict())
            self._best_answers = answers if self._model.backbone.precision == torch.float32 else []

    def _is_finished(self) -> bool:
        done = len(self.progress.history)
        stale = done - self.progress.best.epoch if done else 0
        return done >= self._settings.epochs or stale >= self._settings.patience

    def _train_epoch(self, number: int) -> Iterator[float]:
        self._model.train()
        batches = self._batches.of_epoch(number)
        for index in range(len(self.progress.losses), len(batches)):
            position = f"{self._settings.seed} {number} {index} {self._processes.rank}"
            rng = random.Random(position)
            torch.manual_seed(rng.getrandbits(63))
            midway = (number - 1 + (index + 0.5) / len(batches)) / self._settings.epochs
            loss = self._optimizer.step(self._loss(batches[index], rng), midway)
            if not math.isfinite(loss):
                raise MnerError("training diverged; lower training.learning_rate")
            self.progress.losses.append(loss)
            yield number - 1 + (index + 1) / len(batches)

    def _loss(self, batch: list[Example], rng: random.Random) -> Tensor:
        """Returns this process's part of the batch's loss per token."""
        loss = torch.zeros((), device=self._model.device)
        if ours := self._processes.share(batch):
            texts = [each.tokens for each in ours]
            emissions = self._model.emissions(texts)
            targets = [{MENTIONS: self._target(each)} for each in ours]
            loss = self._model.loss_of(emissions, list(map(len, ours)), targets)
            if self._rehearsal:
                loss = loss + self._rehearsal.loss_on_batch(texts, emissions)
            loss = loss / sum(map(len, batch))
        if self._rehearsal:
            loss = loss + self._rehearsal.loss_on_notes(rng) / self._processes.size
        return loss

    def _target(self, example: Example) -> Target:
        """Returns the example's gold. A label that the corpus never marks may be anywhere else."""
        anywhere = (Span(0, len(example), label) for label in self._unmarked)
        return Target(spans=example.spans, uncertain=(*example.uncertain, *anywhere))
