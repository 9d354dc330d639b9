"""One training run and its folder: checkpoints on the way, and a calibrated model at the end."""

import dataclasses
import hashlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.models.calibration import Calibration
from mner.models.catalogue import CARD_FILE, CHECKPOINT_FILE, HISTORY_FILE
from mner.models.paper import PaperTagger
from mner.models.storage import save_model
from mner.training import metrics
from mner.training.card import model_card
from mner.training.checkpoints import Checkpoint, Epoch
from mner.training.recipes import Recipe
from mner.training.team import Team
from mner.training.trainer import Trainer

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHECKPOINTS = 180


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    train: Sequence[Document]
    dev: Sequence[Document]
    folder: Path
    # Where the model came from, for its card, if not from the recipe alone.
    lineage: str = ""
    team: Team = dataclasses.field(default_factory=Team)

    def fit(
        self,
        model: PaperTagger,
        on_step: Callable[[float | Epoch], None] = lambda step: None,
        afresh: bool = False,
    ) -> metrics.Report | None:
        """Goes on from the folder's checkpoint, if it has one. The leader gets the dev scores."""
        self._check_dev(model)
        self.folder.mkdir(parents=True, exist_ok=True)
        model.calibration = Calibration()
        trainer = Trainer(model, self.train, self.dev, self.recipe.training, self.team)
        identity = self._identity()
        fresh = trainer.checkpoint(identity)
        trainer.restore(self.team.from_leader(lambda: fresh if afresh else self._resumed(fresh)))
        saved_at = time.monotonic()
        for step in trainer.steps():
            if not self.team.is_leader:
                continue
            if (
                isinstance(step, Epoch)
                or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            ):
                trainer.checkpoint(identity).save(self.folder / CHECKPOINT_FILE)
                saved_at = time.monotonic()
            if isinstance(step, Epoch) and step is trainer.progress.best:
                save_model(model, self.folder)
            on_step(step)
        return self._finish(model, trainer) if self.team.is_leader else None

    def _check_dev(self, model: PaperTagger) -> None:
        dev = (document.relabelled(model.label_aliases) for document in self.dev)
        labels = {span.label for document in dev for span in document.spans}
        if labels.isdisjoint(model.labels):
            raise MnerError(
                "the dev set has no entity with a label of the training set, "
                "so it cannot tell a good epoch from a bad one"
            )
        if unlearned := sorted(labels - set(model.labels)):
            _log.warning("only the dev set has the labels %s", ", ".join(unlearned))

    def _identity(self) -> dict[str, object]:
        digest = hashlib.sha256()
        for document in (*self.train, *self.dev):
            spans = [(span.start, span.end, span.label) for span in document.spans]
            digest.update(json.dumps([document.text, spans]).encode())
        recipe = _flattened(dataclasses.asdict(self.recipe))
        return recipe | {"the data": digest.hexdigest(), "the starting model": self.lineage}

    def _resumed(self, fresh: Checkpoint) -> Checkpoint:
        if not (self.folder / CHECKPOINT_FILE).exists():
            return fresh
        saved = Checkpoint.load(self.folder / CHECKPOINT_FILE)
        # Settings that are newer than the checkpoint are not held against it.
        changed = [name for name, value in saved.run.items() if fresh.run.get(name) != value]
        if _shapes(saved) != _shapes(fresh):
            changed.append("the encoder or the lexicon")
        if changed:
            raise MnerError(
                f"{self.folder} holds an unfinished run that differs in {changed[0]}; "
                "repeat its command to finish it, or add --overwrite"
            )
        _log.warning("resuming in epoch %d", len(saved.progress.history) + 1)
        return saved

    def _finish(self, model: PaperTagger, trainer: Trainer) -> metrics.Report:
        answers = list(metrics.predict(model, self.dev))
        report = metrics.score(answers)
        if not any(scores for _, scores in answers):
            _log.warning("training collapsed to all O: the model finds no entity in the dev set")
        model.calibration = calibrated_on(answers)
        save_model(model, self.folder)
        history = [dataclasses.asdict(epoch) for epoch in trainer.progress.history]
        (self.folder / HISTORY_FILE).write_text(json.dumps(history, indent=2) + "\n")
        name, epoch = self.folder.resolve().name, trainer.progress.best.epoch
        card = model_card(name, self.recipe, self.lineage, len(self.train), epoch, report)
        (self.folder / CARD_FILE).write_text(card, encoding="utf-8")
        (self.folder / CHECKPOINT_FILE).unlink()
        return report


def calibrated_on(answers: Sequence[metrics.Answer]) -> Calibration:
    judged = [
        (scores[span], span in document.spans)
        for document, scores in answers
        for span in sorted(metrics.judged(document, scores))
    ]
    return Calibration.fit([score for score, _ in judged], [is_right for _, is_right in judged])


def _shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in checkpoint.weights.items()}


def _flattened(table: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in table.items():
        flat |= (
            _flattened(value, f"{prefix}{name}.")
            if isinstance(value, dict)
            else {prefix + name: value}
        )
    return flat
