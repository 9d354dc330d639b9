"""The page that is saved with a trained model."""

import mner
from mner.training.settings import TrainingSettings
from mner.training.trainer import Epoch


def model_card(
    name: str, encoder: str | None, documents: int, settings: TrainingSettings, epoch: Epoch
) -> str:
    return f"""\
# {name}

An ABS-HDL model, trained with mner {mner.__version__} on {documents:,} documents.
It is no medical device.

- Encoder: {encoder or "the ALBERT of zh-clinical"}.
- Lexicon: that of zh-clinical, which draws on THUOCL and ICD-10-CN (both MIT).
- Weights: epoch {epoch.number} of at most {settings.epochs}, with seed {settings.seed}.

These scores are on the dev set. It chose the epoch, so expect lower ones on new records.

{epoch.dev.as_markdown()}
"""
