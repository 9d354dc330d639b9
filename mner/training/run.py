"""One training run and its folder: checkpoints on the way, and a calibrated model at the end."""

import dataclasses
import hashlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

import mner
from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.models.calibration import Calibration
from mner.models.catalogue import CARD_FILE, CHECKPOINT_FILE, HISTORY_FILE
from mner.models.model import Model
from mner.models.storage import save_model
from mner.tagger import MENTIONS
from mner.training import metrics
from mner.training.checkpoints import Checkpoint, Epoch, Tensors
from mner.training.process_group import ProcessGroup
from mner.training.recipes import Recipe
from mner.training.trainer import Trainer

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHECKPOINTS = 180
_CARD = """\
# {name}

Trained as `{architecture}` with mner {version} on {documents:,} documents.
It is no medical device. The terms and credit of what it started from apply to it too.

{facts}

These scores are on the dev set. It chose the epoch, so expect lower ones on new records.

{scores}
"""


@dataclass(frozen=True, kw_only=True)
class Run:
    """Trains a model by a recipe, and keeps it in `folder`."""

    recipe: Recipe
    train: Sequence[Document]
    dev: Sequence[Document]
    folder: Path
    # Where the model came from, for its card, if not from the recipe alone.
    lineage: str = ""
    processes: ProcessGroup = dataclasses.field(default_factory=ProcessGroup)

    def fit(
        self,
        model: Model,
        on_step: Callable[[float | Epoch], None] = lambda step: None,
        afresh: bool = False,
    ) -> metrics.Report | None:
        """Trains `model`, from the folder's checkpoint if it has one.

        Returns the dev scores in the leader, and None in the other processes.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        identity = self._identity()
        saved = self.processes.from_leader(
            lambda: None if afresh else self._load_checkpoint(identity, model)
        )
        self._check_dev(model)
        model.set_calibration(MENTIONS, Calibration())
        trainer = Trainer(model, self.train, self.dev, self.recipe.training, self.processes)
        trainer.restore(saved or self.processes.from_leader(lambda: trainer.checkpoint(identity)))
        saved_at = time.monotonic()
        for step in trainer.steps():
            if not self.processes.is_leader:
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
        return self._finish(model, trainer) if self.processes.is_leader else None

    def _check_dev(self, model: Model) -> None:
        dev = (document.rename_labels(model.config.label_aliases) for document in self.dev)
        labels = {span.label for document in dev for span in document.spans}
        if labels.isdisjoint(model.config.labels):
            raise MnerError(
                "the dev set has no entity with a label of the training set, "
                "so it cannot tell a good epoch from a bad one"
            )
        if unlearned := sorted(labels - set(model.config.labels)):
            _log.warning("only the dev set has the labels %s", ", ".join(unlearned))

    def _identity(self) -> dict[str, object]:
        """Returns all that decides the weights, to compare with a checkpoint's."""
        digest = hashlib.sha256()
        for document in (*self.train, *self.dev):
            spans = [(span.start, span.end, span.label) for span in document.spans]
            digest.update(json.dumps([document.text, spans]).encode())
        recipe = _flatten(msgspec.to_builtins(self.recipe) | {"kinds": {}})
        return recipe | {"the data": digest.hexdigest(), "the starting model": self.lineage}

    def _load_checkpoint(self, identity: dict[str, object], model: Model) -> Checkpoint | None:
        """Returns the folder's checkpoint, if it has one. That of another run is an error."""
        if not (self.folder / CHECKPOINT_FILE).exists():
            return None
        saved = Checkpoint.load(self.folder / CHECKPOINT_FILE)
        # Settings that are newer than the checkpoint do not count as changes.
        changed = [name for name, value in saved.run.items() if identity.get(name) != value]
        if _shapes(saved.weights) != _shapes(model.state_dict()):
            changed.append("the encoder or the lexicon")
        if changed:
            raise MnerError(
                f"{self.folder} holds an unfinished run that differs in {changed[0]}; "
                "repeat its command to finish it, or add --overwrite"
            )
        _log.warning("resuming in epoch %d", len(saved.progress.history) + 1)
        return saved

    def _finish(self, model: Model, trainer: Trainer) -> metrics.Report:
        answers = list(metrics.predict(model, self.dev))
        report = metrics.score(answers)
        if not any(spans for _, spans in answers):
            _log.warning("training collapsed to all O: the model finds no entity in the dev set")
        model.set_calibration(MENTIONS, _fit_calibration(answers))
        save_model(model, self.folder)
        history = [dataclasses.asdict(epoch) for epoch in trainer.progress.history]
        (self.folder / HISTORY_FILE).write_text(json.dumps(history, indent=2) + "\n")
        card = self._card(trainer.progress.best.epoch, report)
        (self.folder / CARD_FILE).write_text(card, encoding="utf-8")
        (self.folder / CHECKPOINT_FILE).unlink()
        return report

    def _card(self, epoch: int, dev: metrics.Report) -> str:
        """Returns the README that is saved with the model."""
        recipe, training = self.recipe, self.recipe.training
        facts = {
            "Origin": self.lineage,
            "Encoder": recipe.encoder,
            "Lexicon": recipe.lexicon,
            "Weights": f"epoch {epoch} of at most {training.epochs}, with seed {training.seed}",
        }
        return _CARD.format(
            name=self.folder.resolve().name,
            architecture=recipe.architecture,
            version=mner.__version__,
            documents=len(self.train),
            facts="\n".join(f"- {subject}: {fact}." for subject, fact in facts.items() if fact),
            scores=dev.as_markdown(),
        )


def _fit_calibration(answers: Sequence[metrics.Answer]) -> Calibration:
    scores, are_right = [], []
    for document, spans in answers:
        for span in sorted(metrics.scored_predictions(document, spans)):
            scores.append(span.score)
            are_right.append(span in document.spans)
    return Calibration.fit(scores, are_right)


def _shapes(weights: Tensors) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in weights.items()}


def _flatten(table: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in table.items():
        flat |= (
            _flatten(value, f"{prefix}{name}.")
            if isinstance(value, dict)
            else {prefix + name: value}
        )
    return flat
