"""Trains the teacher of en-clinical: ABS-HDL over a twelve-layer BERT, on the case reports."""

import sys
from pathlib import Path

from msgspec.structs import replace

from mner.training.assembly import assemble
from mner.training.recipes import load_recipe
from mner.training.run import Run
from mner.training.word_vectors import WordVectors
from recipes.en_clinical.sources import MACCROBAT_LABELS, TERMS, case_reports
from recipes.reporting import print_epochs


def train_teacher(data: Path, output: Path) -> None:
    recipe = load_recipe(str(Path(__file__).with_name("teacher.toml")))
    train = case_reports(data, "train")
    model = assemble(recipe, train, lexicon=WordVectors(TERMS.words, TERMS.codes(TERMS.words)))
    model.config = replace(model.config, label_aliases=MACCROBAT_LABELS)
    run = Run(recipe=recipe, train=train, dev=case_reports(data, "dev"), folder=output)
    run.fit(model, print_epochs)


if __name__ == "__main__":
    train_teacher(*map(Path, sys.argv[1:]))
