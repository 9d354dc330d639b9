"""The saved format: a folder that loads with no network and unpickles nothing."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from tokenizers import Tokenizer

from mner.errors import MnerError
from mner.layers.encoder import Encoder, EncoderSettings
from mner.models.architectures import ARCHITECTURES, build
from mner.models.calibration import Calibration
from mner.models.catalogue import CONFIG_FILE, LEXICON_FILE, TOKENIZER_FILE, WEIGHTS_FILE
from mner.models.paper import EncodedTagger, PaperTagger
from mner.text.pieces import Speller

# Raise it when an older release would misread a new folder. Every older version must still load.
FORMAT_VERSION = 1


def save_model(model: PaperTagger, folder: Path, dtype: torch.dtype = torch.float32) -> None:
    config: dict[str, object] = {
        "format_version": FORMAT_VERSION,
        "architecture": model.architecture,
        "labels": model.labels,
        "label_aliases": model.label_aliases,
        "calibration": dataclasses.asdict(model.calibration),
        "settings": dataclasses.asdict(model.settings),
    }
    weights = {
        name: tensor.to("cpu", dtype).contiguous() for name, tensor in model.state_dict().items()
    }
    files = {
        WEIGHTS_FILE: safetensors.torch.save(weights),
        LEXICON_FILE: json.dumps(model.lexicon.words, ensure_ascii=False).encode(),
    }
    if isinstance(model, EncodedTagger):
        config["encoder"] = dataclasses.asdict(model.encoder.settings)
        files[TOKENIZER_FILE] = model.speller.tokenizer.to_str().encode()
    # Last, because its presence is what makes the folder a model.
    files[CONFIG_FILE] = json.dumps(config, ensure_ascii=False, indent=2).encode() + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)


def write_whole(path: Path, content: bytes) -> None:
    """Renames into place, so that a kill while saving leaves the previous file whole."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def load_model(folder: Path) -> PaperTagger:
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        _check_format(config, folder)
        return _build(config, folder).eval()
    except MnerError:
        raise
    except Exception as error:  # tokenizers and safetensors raise nothing narrower
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise MnerError(f"the model in {folder} is damaged ({cause})") from error


def _check_format(config: dict[str, Any], folder: Path) -> None:
    if "format_version" not in config:
        raise MnerError(f"{folder} is not an mner model; a `transformers` one goes to --encoder")
    if config["format_version"] > FORMAT_VERSION or config["architecture"] not in ARCHITECTURES:
        raise MnerError(
            f"the model in {folder} ({config['architecture']}, format {config['format_version']}) "
            "needs a newer mner"
        )


def _build(config: dict[str, Any], folder: Path) -> PaperTagger:
    def encoder() -> tuple[Encoder, Speller]:
        settings = EncoderSettings(**config["encoder"])
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        return Encoder(settings), Speller(tokenizer, settings.unknown_id)

    settings = ARCHITECTURES[config["architecture"]].settings_type(**config["settings"])
    words = json.loads((folder / LEXICON_FILE).read_bytes())
    model = build(config["architecture"], config["labels"], settings, words, encoder)
    model.calibration = Calibration(**config.get("calibration", {}))
    model.label_aliases = config["label_aliases"]
    model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    return model
