"""Gives a saved model the labels and heads that fine-tuning on a corpus will leave it with."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Self

import msgspec
import torch
from msgspec.structs import replace

from mner.clinical.kinds import guess_kind
from mner.corpus.documents import Document
from mner.layers.crf import OUTSIDE
from mner.layers.settings import Table
from mner.models.architectures import build_model
from mner.models.backbone import EncoderBackbone
from mner.models.config import HeadConfig, ModelConfig, ModelFiles, reporting_damage
from mner.models.model import Model
from mner.spans import Span
from mner.tagger import MENTIONS
from mner.text.language import Language
from mner.training import metrics
from mner.training.recipes import Recipe
from mner.training.rehearsal import Rehearsal, RehearsalNotes
from mner.training.settings import FineTuningSettings

_log = logging.getLogger(__name__)

_FILE = "fine-tuning.json"


class FineTuning(Table, frozen=True, kw_only=True):
    """What a run needs to know of the model that it began from. Its checkpoint holds this too."""

    # That model's scores on the dev set, under the new names of the labels.
    before: metrics.Report
    # Whether no label was added or dropped, so that the starting weights are a model too.
    has_same_labels: bool
    # The labels that are kept although the training set never uses them.
    unmarked: tuple[str, ...]
    notes: RehearsalNotes

    def to_files(self) -> ModelFiles:
        """Returns what a checkpoint stores beside the model's files."""
        return {_FILE: msgspec.json.encode(self)}

    @classmethod
    def from_files(cls, files: ModelFiles, origin: Path) -> Self | None:
        """Reads a checkpoint's files. A run that fine-tunes nothing gives `None`."""
        with reporting_damage(origin):
            return msgspec.json.decode(files[_FILE], type=cls) if _FILE in files else None

    def start_rehearsal(self, model: Model, settings: FineTuningSettings) -> Rehearsal | None:
        """Returns what holds `model` to its present answers, unless there is nothing to hold."""
        if settings.rehearsal and (self.notes.texts or self.unmarked or len(model.heads) > 1):
            return Rehearsal(model, self.notes, self.unmarked, settings.drift)
        return None

    def describe(self, settings: FineTuningSettings) -> dict[str, str]:
        """Returns what is kept of the start, by subject, for the terminal and the card."""
        facts = {}
        if self.unmarked:
            facts["Labels kept that the training set does not use"] = ", ".join(self.unmarked)
        if self.notes.labels:
            facts["Rehearsal"] = (
                f"{len(self.notes.texts):,} notes of other wards hold the mentions to their old "
                f"rules, with fine_tuning.drift={settings.drift:g}; a larger one follows the "
                "training set more, and forgets more"
            )
        return facts

    def leave_unmarked_open(self, dev: Sequence[Document]) -> list[Document]:
        """Returns `dev` such that a kept label which it does not use either is not scored."""
        return _leave_open(self.unmarked, dev)


def prepare_fine_tuning(
    saved: Model,
    notes: RehearsalNotes,
    recipe: Recipe,
    *,
    marked: Sequence[str],
    language: Language,
    dev: Sequence[Document],
) -> tuple[Model, FineTuning]:
    """Returns the model to train on a corpus in `language` that uses the labels `marked`."""
    old, settings = saved.config, recipe.fine_tuning
    names = _new_names(old, marked)
    added = [label for label in marked if label not in names.values()]
    suits_language = old.language in (language, "")
    # An alias counts, since a corpus with names of its own has rules of its own too.
    foreign = [label for label in marked if label not in old.labels]
    keeps = settings.labels == "keep" or (
        settings.labels == "auto" and suits_language and not foreign
    )
    others = [label for label in old.labels if label not in names]
    if keeps:
        names |= {label: label for label in others}
    elif others and settings.labels == "auto":
        cause = f"has the labels {', '.join(foreign)}" if foreign else "is in another language"
        _log.warning(
            "the training set %s, so these are dropped: %s; "
            "--set fine_tuning.labels=keep keeps them",
            cause,
            ", ".join(others),
        )
    heads = [name for name in old.heads if name != MENTIONS]
    if heads and not (settings.rehearsal and suits_language):
        _log.warning("leaving out heads that the data cannot train: %s", ", ".join(heads))
        heads = []

    config = _new_config(old, names, added, heads, language)
    model = _relabel(saved, config, recipe.training.seed)
    held = tuple(names[label] for label in notes.labels if keeps and label in names)
    is_rehearsed = settings.rehearsal and suits_language and bool(held or heads)
    unmarked = tuple(others) if keeps else ()
    dev = _leave_open(unmarked, [each.rename_labels(config.label_aliases) for each in dev])
    return model, FineTuning(
        before=_score_under_names(saved, names, dev),
        has_same_labels=not added and len(names) == len(old.labels),
        unmarked=unmarked,
        notes=replace(notes, labels=held) if is_rehearsed else RehearsalNotes(),
    )


def replace_labels(saved: Model, marked: Sequence[str], language: Language, seed: int) -> Model:
    """Returns `saved` with just the labels `marked` and no other head, as the first release did."""
    old = saved.config
    names = _new_names(old, marked)
    added = [label for label in marked if label not in names.values()]
    config = _new_config(old, names, added, (), language)
    if set(marked) != set(old.labels):
        config = replace(config, label_aliases={})
    return _relabel(saved, config, seed)


@torch.no_grad()
def _relabel(saved: Model, config: ModelConfig, seed: int) -> Model:
    """Returns a model of `config` with the weights of `saved`. Those of a new label are random."""
    torch.manual_seed(seed)
    encoder = saved.backbone.encoder if isinstance(saved.backbone, EncoderBackbone) else None
    model = build_model(config, saved.featurizer, encoder)
    model.backbone.load_state_dict(saved.backbone.state_dict())
    for name in config.heads.keys() - {MENTIONS}:
        model.head(name).load_state_dict(saved.head(name).state_dict())

    old_head, new_head = saved.head(MENTIONS), model.head(MENTIONS)
    pairs = [(OUTSIDE, OUTSIDE)]
    for label in config.labels:
        if (old_name := _old_name(saved.config, label)) in saved.config.labels:
            new_begin, old_begin = new_head.crf.begin_tag(label), old_head.crf.begin_tag(old_name)
            pairs += [(new_begin, old_begin), (new_begin + 1, old_begin + 1)]
    new, old = torch.tensor(pairs).T
    new_head.emit.weight[new] = old_head.emit.weight[old].to(new.device)
    new_head.emit.bias[new] = old_head.emit.bias[old].to(new.device)
    # The last two rows are the scores of starting and of ending with each tag.
    new_rows, old_rows = torch.tensor([*pairs, (-2, -2), (-1, -1)]).T
    scores = old_head.crf.scores[old_rows[:, None], old]
    new_head.crf.scores[new_rows[:, None], new] = scores.to(new.device)
    return model


def _old_name(old: ModelConfig, label: str) -> str:
    return label if label in old.labels else old.label_aliases.get(label, label)


def _new_names(old: ModelConfig, marked: Collection[str]) -> dict[str, str]:
    """Maps each old label that the corpus marks to the corpus's name for it.

    Of two names for one label, only one is that label: its own name, if it is among them.
    """
    names: dict[str, str] = {}
    for label in sorted(marked, key=lambda label: label not in old.labels):
        if (old_name := _old_name(old, label)) in old.labels:
            names.setdefault(old_name, label)
    return names


def _new_config(
    old: ModelConfig,
    names: Mapping[str, str],
    added: Sequence[str],
    heads: Collection[str],
    language: Language,
) -> ModelConfig:
    """Returns `old` with the labels in `names` renamed, the rest dropped, and `added` too."""
    labels = tuple(sorted({*names.values(), *added}))
    if set(labels) == set(old.labels):
        labels = old.labels
    aliases = {label: label for label in old.labels} | old.label_aliases
    return replace(
        old,
        language=language,
        heads={MENTIONS: HeadConfig(labels=labels)} | {name: old.heads[name] for name in heads},
        kinds={
            label: old.kinds.get(_old_name(old, label)) or guess_kind(label) for label in labels
        },
        label_aliases={
            alias: names[label]
            for alias, label in aliases.items()
            if label in names and alias not in labels
        },
    )


def _leave_open(labels: Collection[str], documents: Sequence[Document]) -> list[Document]:
    """Accepts any answer for each of `labels` that none of the documents uses."""
    used = {entity[0].label for document in documents for entity in document.entities}
    unused = [label for label in labels if label not in used]
    return [
        dataclasses.replace(
            each, uncertain=(*each.uncertain, *(Span(0, len(each.text), label) for label in unused))
        )
        for each in documents
    ]


def _score_under_names(
    saved: Model, names: Mapping[str, str], dev: Sequence[Document]
) -> metrics.Report:
    """Scores the labels of `saved` that are in `names`, each under its new name."""

    def rename(found: Collection[Span]) -> list[Span]:
        return [Span(s.start, s.end, names[s.label]) for s in found if s.label in names]

    answers = zip(dev, metrics.predict(saved, dev), strict=True)
    return metrics.score((document, rename(found)) for document, (_, found) in answers)
