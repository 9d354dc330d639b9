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
from mner.models.abs_hdl import AbsHdl, AbsHdlSettings
from mner.models.catalogue import CONFIG_FILE, LEXICON_FILE, TOKENIZER_FILE, WEIGHTS_FILE
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller

# Raise it when an older release would misread a new folder. Every older version must still load.
FORMAT_VERSION = 1


def save_model(model: AbsHdl, folder: Path, dtype: torch.dtype = torch.float32) -> None:
    config = {
        "format_version": FORMAT_VERSION,
        "architecture": "abs-hdl",
        "labels": model.labels,
        "label_aliases": model.label_aliases,
        "settings": dataclasses.asdict(model.settings),
        "encoder": dataclasses.asdict(model.encoder.settings),
    }
    weights = {
        name: tensor.to("cpu", dtype).contiguous() for name, tensor in model.state_dict().items()
    }
    files = {
        WEIGHTS_FILE: safetensors.torch.save(weights),
        TOKENIZER_FILE: model.speller.tokenizer.to_str().encode(),
        LEXICON_FILE: json.dumps(model.lexicon.words, ensure_ascii=False).encode(),
        # Last, because its presence is what makes the folder a model.
        CONFIG_FILE: json.dumps(config, ensure_ascii=False, indent=2).encode() + b"\n",
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        # Renamed into place, so that a kill while saving leaves the previous file whole.
        partial = folder / f"{name}.partial"
        partial.write_bytes(content)
        partial.replace(folder / name)


def load_model(folder: Path) -> AbsHdl:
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
    if config["format_version"] > FORMAT_VERSION or config["architecture"] != "abs-hdl":
        raise MnerError(
            f"the model in {folder} ({config['architecture']}, format {config['format_version']}) "
            "needs a newer mner"
        )


def _build(config: dict[str, Any], folder: Path) -> AbsHdl:
    settings = AbsHdlSettings(**config["settings"])
    encoder = Encoder(EncoderSettings(**config["encoder"]))
    speller = Speller(
        Tokenizer.from_file(str(folder / TOKENIZER_FILE)), encoder.settings.unknown_id
    )
    lexicon = Lexicon(json.loads((folder / LEXICON_FILE).read_bytes()), settings.lowercase)
    model = AbsHdl(config["labels"], settings, encoder, speller, lexicon)
    model.label_aliases = config["label_aliases"]
    model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    return model
