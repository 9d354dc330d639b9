"""Loads a `transformers` encoder for training, and refuses one that would not load whole.

`transformers` fills any weight that it does not find with random numbers. A run on those looks
normal and learns little.
"""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace

from mner.errors import MnerError
from mner.extras import import_extra
from mner.layers.encoder import Encoder
from mner.models.encoder_families import check_config, convert
from mner.models.pretrained_tokenizer import load_tokenizer
from mner.text.pieces import PieceTokenizer

_log = logging.getLogger(__name__)

_LFS_POINTER = b"version https://git-lfs"
# The files that loading may read. Of each row it takes the first that the folder has.
_FILE_CHOICES = (
    ("config.json",),
    ("tokenizer_config.json",),
    ("tokenizer.json", "*.model", "vocab.*"),
    ("model*.safetensors", "pytorch_model*.bin"),
)


def load_pretrained(name_or_dir: str) -> tuple[Encoder, PieceTokenizer]:
    """Loads an encoder and its tokenizer from a folder or the Hugging Face hub."""
    transformers = import_extra("transformers", needed_for=f"the encoder {name_or_dir}")
    transformers.logging.set_verbosity_error()  # it would list the pre-training heads left behind
    transformers.logging.disable_progress_bar()
    try:
        _check_for_pointers(Path(name_or_dir))
        config = transformers.AutoConfig.from_pretrained(name_or_dir, trust_remote_code=False)
        check_config(config)
        tokenizer = load_tokenizer(name_or_dir, config)
        model = _load_model(name_or_dir, config)
    except MnerError as error:
        raise MnerError(f"cannot use the encoder {name_or_dir}: {error}") from None
    except Exception as error:  # tokenizers, safetensors and pickle have no narrower base in common
        raise MnerError(_describe_failure(name_or_dir, error)) from None
    encoder = convert(model, tokenizer.pieces.unknown_id)
    encoder.settings = replace(
        encoder.settings, reads_spaces=tokenizer.reads_spaces, keeps_case=tokenizer.keeps_case
    )
    return encoder, tokenizer.pieces


def _describe_failure(source: str, error: Exception) -> str:
    remedy = (
        "A file in it is missing or damaged, so copy or download it again"
        if Path(source).is_dir()
        else "Download it where there is a network and give its folder to --encoder, or name "
        "another encoder there, such as google-bert/bert-base-cased"
    )
    cause = str(error).partition("\n")[0] or type(error).__name__
    return f"cannot load the encoder {source}. {remedy}. The cause: {cause}"


def _check_for_pointers(folder: Path) -> None:
    """Refuses a folder that was cloned without Git LFS. Files that are never read do not matter."""
    for patterns in _FILE_CHOICES:
        choices = (sorted(folder.glob(pattern)) for pattern in patterns)
        for path in next(filter(None, choices), []):
            with path.open("rb") as file:
                if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    raise MnerError(
                        f"{path.name} is a Git LFS pointer, and not the file itself; "
                        "install Git LFS and run `git lfs pull` in that folder"
                    )


def _load_model(source: str, config: Any) -> Any:
    """Returns the `transformers` model, if every weight that we use came from its files."""
    import transformers

    model, report = transformers.AutoModel.from_pretrained(
        source,
        config=config,
        dtype=torch.float32,
        trust_remote_code=False,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    unexpected = sorted(report["unexpected_keys"])
    # Some Chinese "RoBERTa" checkpoints are BERTs under a RoBERTa's config.
    if config.model_type == "roberta" and "bert.embeddings.word_embeddings.weight" in unexpected:
        fields = {name: value for name, value in config.to_dict().items() if name != "model_type"}
        return _load_model(source, transformers.BertConfig(**fields))
    needed = _list_needed_weights(model)
    _check_shapes([each for each in report["mismatched_keys"] if each[0] in needed])
    _check_presence(needed, report["missing_keys"], unexpected)
    for name in needed:
        if not model.get_parameter(name).sum().isfinite():
            raise MnerError(f"its weight {name} holds NaN or infinity; use an earlier checkpoint")
    if unused := [name for name in unexpected if _is_in_a_layer(name)]:
        _log.warning(
            "the config.json of %s has no place for %d weights of its layers, such as %s; "
            "unless you meant to drop layers, use the config that came with the weights",
            source,
            len(unused),
            unused[0],
        )
    return model


def _list_needed_weights(model: Any) -> list[str]:
    """Returns the names of the weights that the files must supply."""
    optional = ["pooler"]
    if getattr(model.config, "sinusoidal_pos_embds", False):
        optional.append("embeddings.position_embeddings")
    return [name for name, _ in model.named_parameters() if not name.startswith(tuple(optional))]


def _is_in_a_layer(name: str) -> bool:
    return not {"layer", "albert_layer_groups"}.isdisjoint(name.split("."))


def _check_shapes(mismatched: Collection[tuple[str, torch.Size, torch.Size]]) -> None:
    if mismatched:
        name, stored, expected = min(mismatched)
        raise MnerError(
            f"its weight {name} has the shape {list(stored)}, but its config.json needs "
            f"{list(expected)}; use the config that came with the weights"
        )


def _check_presence(needed: list[str], missing: Collection[str], unexpected: list[str]) -> None:
    absent = [name for name in needed if name in missing]
    if not absent:
        return
    problem = f"{len(absent)} of its {len(needed)} weights would be random"
    if renamed := next((name for name in unexpected if name.endswith(f".{absent[0]}")), None):
        prefix = renamed.removesuffix(absent[0])
        raise MnerError(
            f"{problem}, because their names in the checkpoint start with `{prefix}`; "
            "remove that from the names, or save the encoder itself with `save_pretrained`"
        )
    raise MnerError(
        f"{problem}, because the checkpoint lacks them, starting with {absent[0]}; "
        "use the config.json that came with the weights, or download them again"
    )
