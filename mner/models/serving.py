"""Serves a saved model through the `Tagger` protocol."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mner.clinical.kinds import guess_kind
from mner.models import tagger
from mner.models.storage import load_model
from mner.ops.devices import choose_device
from mner.spans import Span
from mner.tagger import MENTIONS, Tagger


class TorchTagger:
    """A `Tagger` that torch computes."""

    def __init__(self, model: tagger.Tagger, language: str = "") -> None:
        self._model = model
        self.kinds = {label: guess_kind(label) for label in model.labels}
        self.language = language

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def use_threads(self, count: int) -> None:
        if count != self.threads:  # OpenMP keeps this for each calling thread
            torch.set_num_threads(count)

    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        return [{MENTIONS: [Span(*span) for span in spans]} for spans in self._model.tag(texts)]


def load_tagger(folder: Path, device: str) -> Tagger:
    """Loads the model in `folder`, ready to serve on the device that `device` names."""
    model = load_model(folder).to(choose_device(device))
    model.prepare_for_serving()
    return TorchTagger(model, {"zh-clinical": "zh", "en-clinical": "en"}.get(folder.name, ""))
