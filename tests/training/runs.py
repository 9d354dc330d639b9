"""Small training runs on the invented corpus."""

from mner.training.assembly import assemble
from mner.training.recipes import load_recipe, parse_assignment
from mner.training.run import Run
from tests.training.corpus import documents

TRAIN, DEV = list(documents(40)), list(documents(15, seed=1))


def prepared(folder, encoder, *changes, name="abs-hdl", train=TRAIN, dev=DEV):
    """A run, and the model that it starts from."""
    sources = {"encoder": "" if name.startswith("textcnn") else encoder, "lexicon": ""}
    recipe = load_recipe(name, [sources, *map(parse_assignment, changes)])
    return Run(recipe=recipe, train=train, dev=dev, folder=folder), assemble(recipe, TRAIN)
