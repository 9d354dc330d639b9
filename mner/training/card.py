"""Writes the card that is saved with a trained model."""

import mner
from mner.training.metrics import Report
from mner.training.recipes import Recipe


def model_card(
    name: str, recipe: Recipe, lineage: str, documents: int, epoch: int, dev: Report
) -> str:
    training = recipe.training
    facts = {
        "Origin": lineage,
        "Encoder": recipe.encoder,
        "Lexicon": recipe.lexicon,
        "Weights": f"epoch {epoch} of at most {training.epochs}, with seed {training.seed}",
    }
    listed = "\n".join(f"- {subject}: {fact}." for subject, fact in facts.items() if fact)
    return f"""\
# {name}

Trained as `{recipe.architecture}` with mner {mner.__version__} on {documents:,} documents.
It is no medical device. The terms and credit of what it started from apply to it too.

{listed}

These scores are on the dev set. It chose the epoch, so expect lower ones on new records.

{dev.as_markdown()}
"""
