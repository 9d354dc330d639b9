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
from mner.training.fine_tuning import FineTuning
from mner.training.process_group import ProcessGroup
from mner.training.recipes import Recipe, load_recipe
from mner.training.rehearsal import RehearsalNotes, write_rehearsal_notes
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
class Outcome:
    """How a run ended. The scores are on the dev set."""

    # The epoch whose weights were saved. 0 stands for the starting weights.
    epoch: int
    # The scores of the best epoch, and of the model that was fine-tuned.
    trained: metrics.Report
    before: metrics.Report | None = None

    @property
    def setback(self) -> str:
        """Says so if fine-tuning made the model worse, and is empty otherwise."""
        if self.before is None or self.trained.micro.f1 >= self.before.micro.f1:
            return ""
        return (
            f"training made the model worse: dev F1 fell from {self.before.micro.f1:.2%} to "
            f"{self.trained.micro.f1:.2%} at best, "
            + ("but it is saved, as its labels differ" if self.epoch else "so it was undone")
            + "; annotate more notes, and check that both sets are labelled by the same rules"
        )

    def as_markdown(self) -> str:
        """Returns the scores of the saved model, and what fine-tuning changed."""
        if self.before is None:
            return self.trained.as_markdown()
        saved = self.trained if self.epoch else self.before
        return f"{saved.as_markdown()}\n\n{metrics.compare(self.before, self.trained)}"


@dataclass(frozen=True, kw_only=True)
class Run:
    """Trains a model by a recipe, and keeps it in `folder`."""

    recipe: Recipe
    train: Sequence[Document]
    dev: Sequence[Document]
    folder: Path
    # Where the model came from, for its card, if not from the recipe alone.
    lineage: str = ""
    fine_tuning: FineTuning | None = None
    processes: ProcessGroup = dataclasses.field(default_factory=ProcessGroup)

    def fit(
        self,
        model: Model,
        on_step: Callable[[float | Epoch], None] = lambda step: None,
        afresh: bool = False,
    ) -> Outcome | None:
        """Trains `model`, from the folder's checkpoint if it has one.

        Returns the outcome in the leader, and None in the other processes.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        identity = self._identity()
        saved = self.processes.from_leader(
            lambda: None if afresh else self._load_checkpoint(identity, model)
        )
        dev = self._prepare_dev(model)
        model.set_calibration(MENTIONS, Calibration())
        trainer = Trainer(model, self.train, dev, self.recipe, self.processes, self.fine_tuning)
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
            is_best = isinstance(step, Epoch) and step is trainer.progress.best
            if is_best and not self._falls_back(trainer.progress.best.dev_f1):
                trainer.save_best(self.folder)
            on_step(step)
        return self._finish(model, trainer, dev) if self.processes.is_leader else None

    def _prepare_dev(self, model: Model) -> list[Document]:
        """Returns the dev set as it is scored, or refuses one that cannot score the model."""
        dev = [document.rename_labels(model.config.label_aliases) for document in self.dev]
        labels = {span.label for document in dev for span in document.spans}
        if labels.isdisjoint(model.config.labels):
            raise MnerError(
                "the dev set has no entity with a label of the training set, "
                "so it cannot tell a good epoch from a bad one"
            )
        if unlearned := sorted(labels - set(model.config.labels)):
            _log.warning("only the dev set has the labels %s", ", ".join(unlearned))
        return self.fine_tuning.leave_unmarked_open(dev) if self.fine_tuning else dev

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
        # A setting that is newer than the checkpoint had its default.
        defaults = _flatten(msgspec.to_builtins(load_recipe(self.recipe.architecture)))
        asked = saved.run | {name: defaults[name] for name in defaults if name not in saved.run}
        changed = [name for name, value in asked.items() if identity.get(name) != value]
        if _shapes(saved.weights) != _shapes(model.state_dict()):
            changed.append("the encoder or the lexicon")
        if changed:
            raise MnerError(
                f"{self.folder} holds an unfinished run that differs in {changed[0]}; "
                "repeat its command to finish it, or add --overwrite"
            )
        _log.warning("resuming in epoch %d", len(saved.progress.history) + 1)
        return saved

    def _falls_back(self, dev_f1: float) -> bool:
        """Whether the starting weights would be saved in place of those with this score."""
        start = self.fine_tuning
        return start is not None and start.has_same_labels and dev_f1 < start.before.micro.f1

    def _finish(self, model: Model, trainer: Trainer, dev: Sequence[Document]) -> Outcome:
        answers = trainer.best_answers()
        if not any(spans for _, spans in answers):
            _log.warning("training collapsed to all O: the model finds no entity in the dev set")
        outcome = Outcome(
            epoch=trainer.progress.best.epoch,
            trained=metrics.score(answers),
            before=self.fine_tuning.before if self.fine_tuning else None,
        )
        if self._falls_back(outcome.trained.micro.f1):
            trainer.return_to_start()
            answers = list(metrics.predict(model, dev))
            outcome = dataclasses.replace(outcome, epoch=0)
        if outcome.setback:
            _log.warning("%s", outcome.setback)
        calibration = _fit_calibration(answers)
        model.set_calibration(MENTIONS, calibration)
        save_model(model, self.folder)
        notes = self.fine_tuning.notes if self.fine_tuning else RehearsalNotes()
        write_rehearsal_notes(notes, self.folder)
        history = [dataclasses.asdict(epoch) for epoch in trainer.progress.history]
        (self.folder / HISTORY_FILE).write_text(json.dumps(history, indent=2) + "\n")
        card = self._card(outcome) + _advise_min_score(answers, calibration)
        (self.folder / CARD_FILE).write_text(card, encoding="utf-8")
        (self.folder / CHECKPOINT_FILE).unlink()
        return outcome

    def _card(self, outcome: Outcome) -> str:
        """Returns the README that is saved with the model."""
        recipe, training = self.recipe, self.recipe.training
        epoch = f"epoch {outcome.epoch} of at most {training.epochs}, with seed {training.seed}"
        facts = {
            "Origin": self.lineage,
            "Encoder": recipe.encoder,
            "Lexicon": recipe.lexicon,
            "Weights": epoch if outcome.epoch else "those that it started from",
            "Warning": outcome.setback,
        }
        if self.fine_tuning:
            facts |= self.fine_tuning.describe(recipe.fine_tuning)
        return _CARD.format(
            name=self.folder.resolve().name,
            architecture=recipe.architecture,
            version=mner.__version__,
            documents=len(self.train),
            facts="\n".join(f"- {subject}: {fact}." for subject, fact in facts.items() if fact),
            scores=outcome.as_markdown(),
        )


def _fit_calibration(answers: Sequence[metrics.Answer]) -> Calibration:
    scores, are_right = [], []
    for document, spans in answers:
        for span in sorted(metrics.scored_predictions(document, spans)):
            scores.append(span.score)
            are_right.append(span in document.spans)
    return Calibration.fit(scores, are_right)


def _advise_min_score(answers: Sequence[metrics.Answer], calibration: Calibration) -> str:
    """Returns a paragraph for the card if a minimum score raises the dev F1, or else nothing."""
    calibrated = [
        (
            document,
            [dataclasses.replace(span, score=float(calibration(span.score))) for span in spans],
        )
        for document, spans in answers
    ]
    min_score, best = metrics.best_min_score(calibrated)
    if not min_score:
        return ""
    return (
        f"\nOn the dev set, `mner extract --min-score {min_score}` gives the best F1: "
        f"{100 * best.f1:.2f}, at a precision of {100 * best.precision:.1f} "
        f"and a recall of {100 * best.recall:.1f}.\n"
    )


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
