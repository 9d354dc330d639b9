"""Rebuilds a bundled model: `python -m recipes.clinical LANGUAGE DATA WORK OUTPUT`

Each step keeps its result in WORK. The same command goes on from where it was stopped, and repeats
only the steps whose data or settings have changed. `LANGUAGE/recipe.toml` has the settings.
"""

import functools
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import torch

from mner.clinical.kinds import guess_kind
from mner.layers.settings import Table
from mner.models.storage import load_model, save_model
from mner.training.settings import TrainingSettings
from recipes.clinical import corpus, scoring
from recipes.clinical.en import sources as english
from recipes.clinical.encoders import read_unknown_as_symbol
from recipes.clinical.labelling import UnlabelledText, label_texts
from recipes.clinical.lexicon import read_terms
from recipes.clinical.rehearsal import write_rehearsal
from recipes.clinical.steps import run_step
from recipes.clinical.student import StudentSettings, TeacherLabels, train_student
from recipes.clinical.teacher import TeacherSettings, encoder_of, train_teacher
from recipes.clinical.zh import sources as chinese

_SOURCES = {"zh": chinese, "en": english}


class Round(Table, frozen=True, kw_only=True):
    """One run of the teacher's training. A new round adds notes without repeating the others."""

    # The files of each specialty that it reads, as a glob.
    files: str
    reads_mention_notes: bool = False
    training: TrainingSettings


class Recipe(Table, frozen=True, kw_only=True):
    label_aliases: dict[str, str]
    teacher: TeacherSettings
    rounds: list[Round]
    student: StudentSettings


def load_recipe(language: str) -> Recipe:
    path = Path(__file__).parent / language / "recipe.toml"
    return msgspec.toml.decode(path.read_bytes(), type=Recipe)


def build_teacher(recipe: Recipe, work: Path) -> Path:
    """Returns the folder of the teacher after its last round."""
    language, teacher = recipe.teacher.language, None
    for each in recipe.rounds:
        notes = corpus.mention_notes(language) if each.reads_mention_notes else []
        notes += corpus.training_notes(language, each.files)
        inputs = {"settings": recipe.teacher, "notes": notes, "training": each.training}
        teacher = _step(work, "teacher", train_teacher, earlier=teacher, **inputs)
    assert teacher, "a recipe needs a round"
    return teacher


def build_student(recipe: Recipe, teacher: Path, data: Path, work: Path) -> Path:
    """Has the teacher label the public text, and returns the folder of the trained student."""
    language = recipe.teacher.language
    sources = _SOURCES[language]

    def label(name: str, texts: Sequence[UnlabelledText]) -> TeacherLabels:
        return TeacherLabels(_step(work, name, label_texts, teacher=teacher, texts=texts), texts)

    words = list(map(UnlabelledText, sources.words(data)))
    return _step(
        work,
        "student",
        train_student,
        settings=recipe.student,
        teacher=teacher,
        texts={name: label(name, texts) for name, texts in sources.texts(data).items()},
        words=label("words", words) if words else None,
        notes=corpus.mention_notes(language) + corpus.training_notes(language),
        terms=read_terms(language),
        names=sources.names(data),
    )


def export(recipe: Recipe, student: Path, output: Path) -> None:
    """Calibrates the student, saves it in `output` and prints the tables for its card."""
    model, dev = load_model(student), corpus.dev_notes(recipe.teacher.language)
    kinds = {label: guess_kind(label) for label in model.config.labels}
    model.config = msgspec.structs.replace(
        model.config, kinds=kinds, label_aliases=recipe.label_aliases
    )
    assert model.featurizer.piece_tokenizer
    read_unknown_as_symbol(encoder_of(model), model.featurizer.piece_tokenizer)
    scoring.calibrate(model, dev)
    save_model(model, output, torch.float16)
    write_rehearsal(recipe.teacher.language, output)
    print(*scoring.report(model, dev), sep="\n\n")


def _step(work: Path, name: str, make: Callable[..., None], **inputs: object) -> Path:
    return run_step(work, name, inputs, functools.partial(make, **inputs))


def main(language: str, data: Path, work: Path, output: Path) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("recipes").setLevel(logging.INFO)
    recipe = load_recipe(language)
    export(recipe, build_student(recipe, build_teacher(recipe, work), data, work), output)


if __name__ == "__main__":
    if len(sys.argv) != 5 or sys.argv[1] not in _SOURCES:
        sys.exit("usage: python -m recipes.clinical zh|en DATA WORK OUTPUT")
    main(sys.argv[1], *map(Path, sys.argv[2:]))
