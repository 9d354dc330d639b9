"""The `Tagger` that torch computes: on a GPU, or for a model that the engine cannot run."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mner.batching import TOKEN_BUDGET
from mner.models.model import Model
from mner.models.storage import load_model
from mner.models.weights import read_serving_weights
from mner.ops.accelerators import is_accelerator
from mner.ops.devices import choose_device
from mner.spans import Span

# Several of the model's steps, so that preparing one overlaps with computing another.
_CHARACTERS_ON_ACCELERATOR = 32_768


class TorchTagger:
    """A `Tagger` that torch computes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.kinds = {label: model.config.kinds[label] for label in model.config.labels}
        self.language = model.config.language
        accelerates = is_accelerator(model.device)
        self.batch_characters = _CHARACTERS_ON_ACCELERATOR if accelerates else TOKEN_BUDGET

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def use_threads(self, count: int) -> None:
        if count != self.threads:  # OpenMP keeps this for each calling thread
            torch.set_num_threads(count)

    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        return self._model.tag(texts)


def load_torch_tagger(folder: Path, device: str) -> TorchTagger:
    """Loads the model in `folder`, ready to serve on the device that `device` names."""
    model = load_model(folder, read_serving_weights).to(choose_device(device))
    model.prepare_for_serving()
    return TorchTagger(model)
