"""Loads a saved model for serving: in the native engine if it can be, and else in torch."""

import importlib.util
import logging
from pathlib import Path

from mner.engine.assembly import build_engine, find_obstacle
from mner.engine.tagger import EngineTagger
from mner.extras import import_extra
from mner.hardware import choose_linear_kernel, wants_gpu
from mner.models.catalogue import fingerprint
from mner.models.config import parse_model_files, read_model_files, reporting_damage
from mner.models.weights import read_serving_weights
from mner.records import ModelInfo
from mner.tagger import Tagger

_log = logging.getLogger(__name__)


def load_named_tagger(folder: Path, device: str) -> tuple[ModelInfo, Tagger]:
    """Loads the model in `folder`, with the name and the version that its results report."""
    tagger = load_tagger(folder, device)
    info = ModelInfo(name=folder.name, labels=tuple(tagger.kinds), version=fingerprint(folder))
    return info, tagger


def load_tagger(folder: Path, device: str) -> Tagger:
    """Loads the model in `folder`, ready to serve on the device that `device` names."""
    if not uses_gpu(device):
        with reporting_damage(folder):
            config, featurizer = parse_model_files(read_model_files(folder), folder)
            if not (obstacle := find_obstacle(config)):
                weights, kernel = read_serving_weights(folder), choose_linear_kernel()
                engine = build_engine(config, featurizer.lexicon, weights, kernel)
                return EngineTagger(config, featurizer, engine)
        import_extra("torch", needed_for=f"{folder.name} has {obstacle}, and so")
    from mner.models.serving import load_torch_tagger

    return load_torch_tagger(folder, device)


def uses_gpu(device: str) -> bool:
    """Whether models are served on a GPU. It imports torch only if there may be one."""
    if not wants_gpu(device):
        return False
    if device == "auto" and not importlib.util.find_spec("torch"):
        _log.warning("using the CPU, because a GPU needs torch")
        return False
    import_extra("torch", needed_for="the device cuda")
    from mner.ops.devices import choose_device

    return choose_device(device).type == "cuda"


def describe_engine(folder: Path) -> str:
    """Says what serves the model in `folder` on a CPU, and why if it is torch."""
    config, _ = parse_model_files(read_model_files(folder), folder)
    obstacle = find_obstacle(config)
    return f"torch, because it has {obstacle}" if obstacle else "native"
