"""Trains zh-clinical from the pre-trained encoder and lexicon."""

import dataclasses
import sys
from pathlib import Path

import torch

from mner.models.storage import load_model, save_model
from mner.training.recipes import load_recipe
from mner.training.run import Run
from recipes.reporting import print_epochs
from recipes.zh_clinical.labels import CEHRNER_LABELS, disease_acronyms, labelled_documents


def train(data: Path, pretrained: Path, work: Path, output: Path) -> None:
    recipe = load_recipe("abs-hdl", [{"training": {"epochs": 10}}])
    model = load_model(pretrained)
    model.settings = dataclasses.replace(model.settings, piece_dropout=0.04)
    model.label_aliases = CEHRNER_LABELS
    documents = labelled_documents(data, "train") + disease_acronyms(data)
    Run(recipe, documents, labelled_documents(data, "dev"), work).fit(model, print_epochs)
    save_model(model, output, torch.float16)


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
