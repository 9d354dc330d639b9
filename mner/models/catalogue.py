"""Finds a model's folder from what the user called it, and names its files. Needs no torch."""

import hashlib
import os
from pathlib import Path

from mner.errors import MnerError
from mner.text.language import is_chinese

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
TOKENIZER_FILE = "tokenizer.json"
LEXICON_FILE = "lexicon.json"
CARD_FILE = "README.md"
HISTORY_FILE = "history.json"
REHEARSAL_FILE = "rehearsal.json"
CHECKPOINT_FILE = "checkpoint.safetensors"

DEFAULT_MODEL = "zh-clinical"
ENGLISH_MODEL = "en-clinical"

_BUNDLED = Path(__file__).parent.parent / "bundled"


def bundled_names() -> list[str]:
    """Returns the names of the models that come with mner."""
    return sorted(config.parent.name for config in _BUNDLED.glob(f"*/{CONFIG_FILE}"))


def bundled_for(text: str) -> str:
    """Returns the name of the bundled model for the language of `text`."""
    return DEFAULT_MODEL if is_chinese(text) else ENGLISH_MODEL


def locate(name_or_dir: str | os.PathLike[str]) -> Path:
    """Returns a model's folder. A bundled name wins over a folder, which `./name` reaches."""
    if isinstance(name_or_dir, str) and name_or_dir in bundled_names():
        return _BUNDLED / name_or_dir
    folder = Path(os.path.abspath(name_or_dir))
    if not (folder / CONFIG_FILE).is_file():
        raise MnerError(
            f"{os.fspath(name_or_dir)} is neither a bundled model ({', '.join(bundled_names())}) "
            f"nor a folder with a {CONFIG_FILE}"
        )
    return folder


def fingerprint(folder: Path) -> str:
    """Returns a hash of every file that the model's answers depend on."""
    digest = hashlib.sha256()
    for name in (CONFIG_FILE, WEIGHTS_FILE, TOKENIZER_FILE, LEXICON_FILE):
        if (folder / name).exists():  # a model without an encoder has no tokenizer
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:12]
