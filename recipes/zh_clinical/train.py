"""Trains zh-clinical from the pre-trained encoder and lexicon."""

import sys
from pathlib import Path

import torch
from msgspec.structs import replace

from mner.models.storage import save_model
from mner.training.assembly import assemble
from mner.training.recipes import load_recipe
from mner.training.run import Run
from recipes.reporting import print_epochs
from recipes.zh_clinical.labels import CEHRNER_LABELS, disease_acronyms, labelled_documents


def train(data: Path, pretrained: Path, work: Path, output: Path) -> None:
    sources = {"encoder": str(pretrained), "lexicon": str(pretrained)}
    recipe = load_recipe(str(Path(__file__).with_name("recipe.toml")), [sources])
    documents = labelled_documents(data, "train") + disease_acronyms(data)
    model = assemble(recipe, documents)
    model.config = replace(model.config, label_aliases=CEHRNER_LABELS)
    run = Run(recipe=recipe, train=documents, dev=labelled_documents(data, "dev"), folder=work)
    run.fit(model, print_epochs)
    save_model(model, output, torch.float16)


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
