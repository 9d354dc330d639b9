"""Reads and writes all of a saved model except its weights: config, tokenizer and lexicon.

Nothing here needs torch, so any engine can get a model's config and its featurizer.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from tokenizers import Tokenizer

from mner.clinical.kinds import guess_kind
from mner.errors import MnerError
from mner.layers.settings import EncoderSettings, Table
from mner.models.calibration import Calibration
from mner.models.catalogue import CONFIG_FILE, LEXICON_FILE, TOKENIZER_FILE
from mner.models.settings import ARCHITECTURES, ModelSettings
from mner.models.validation import InvalidSettingError, validate
from mner.records import Kind
from mner.tagger import MENTIONS
from mner.text.features import SPECIAL_PIECES, Featurizer
from mner.text.language import Language, detect_language
from mner.text.lexicon import Lexicon
from mner.text.pieces import PieceTokenizer

# Raise it when an older release could not read a new folder. Every older version must still load.
FORMAT_VERSION = 2

# The bytes of the config, the lexicon and any tokenizer, by their file names.
ModelFiles = Mapping[str, bytes]

# So many words of a lexicon or a vocabulary are enough to tell its language.
_SAMPLED_WORDS = 1000


class HeadConfig(Table, frozen=True, kw_only=True):
    """One head's labels, in the order of its tags, and the calibration of its scores."""

    labels: tuple[str, ...]
    calibration: Calibration = msgspec.field(default_factory=Calibration)


class ModelConfig(Table, frozen=True, kw_only=True):
    """The contents of `config.json`, apart from the version of the format."""

    architecture: str
    language: Language
    heads: dict[str, HeadConfig]
    # The kind of each label of the mentions.
    kinds: dict[str, Kind]
    # Other names for the labels, such as those in the corpus that the model learned from.
    label_aliases: dict[str, str] = msgspec.field(default_factory=dict)
    settings: ModelSettings
    encoder: EncoderSettings | None = None

    def __post_init__(self) -> None:
        if MENTIONS not in self.heads:
            raise ValueError(f"heads must include {MENTIONS}")
        if self.kinds.keys() != set(self.labels):
            raise ValueError(f"kinds must name each label of heads.{MENTIONS}, and no other")
        if self.settings.has_encoder != (self.encoder is not None):
            raise ValueError(f"encoder does not suit the architecture {self.architecture}")

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of the mentions."""
        return self.heads[MENTIONS].labels


def build_featurizer(
    config: ModelConfig, words: Sequence[str], piece_tokenizer: PieceTokenizer | None
) -> Featurizer:
    """Returns the featurizer that computes what the model of `config` reads."""
    settings, encoder = config.settings, config.encoder
    capacity = settings.window
    if encoder:
        capacity = min(capacity, encoder.positions) - SPECIAL_PIECES
    return Featurizer(
        lowercase=settings.lowercase and not (encoder and encoder.keeps_case),
        split_digits=settings.split_digits,
        capacity=capacity,
        margin=min(settings.margin, capacity // 8),
        separates_lines=settings.separate_lines,
        lexicon=Lexicon(words, settings.lowercase, settings.split_digits),
        piece_tokenizer=piece_tokenizer,
        reads_spaces=bool(encoder and encoder.reads_spaces),
        matches_words=settings.matches_words,
        words_per_token=settings.covering_words,
    )


def read_model_files(folder: Path) -> ModelFiles:
    """Reads those of the config, the lexicon and the tokenizer that `folder` has."""
    paths = (folder / name for name in (CONFIG_FILE, LEXICON_FILE, TOKENIZER_FILE))
    return {path.name: path.read_bytes() for path in paths if path.exists()}


def parse_model_files(files: ModelFiles, origin: Path) -> tuple[ModelConfig, Featurizer]:
    """Parses the files of any version of the format. Messages say that they are in `origin`."""
    with reporting_damage(origin):
        table = json.loads(files[CONFIG_FILE])
        version = _check_version(table, origin)
        words = msgspec.json.decode(files[LEXICON_FILE], type=list[str])
        settings_type = ARCHITECTURES[table["architecture"]]
        tokenizer = (
            Tokenizer.from_buffer(files[TOKENIZER_FILE]) if settings_type.has_encoder else None
        )
        if version == 1:
            table = _migrate_from_version_1(table, words, tokenizer)
        table.pop("format_version", None)
        config = validate(table, ModelConfig, settings=settings_type)
        piece_tokenizer = None
        if tokenizer and config.encoder:
            piece_tokenizer = PieceTokenizer(tokenizer, config.encoder.unknown_id)
        return config, build_featurizer(config, words, piece_tokenizer)


def dump_model_files(config: ModelConfig, featurizer: Featurizer) -> ModelFiles:
    """Returns the files in the current format. The config comes last."""
    files = {LEXICON_FILE: json.dumps(featurizer.lexicon.words, ensure_ascii=False)}
    if featurizer.piece_tokenizer:
        files[TOKENIZER_FILE] = featurizer.piece_tokenizer.tokenizer.to_str()
    table = {"format_version": FORMAT_VERSION} | msgspec.to_builtins(config)
    files[CONFIG_FILE] = json.dumps(table, ensure_ascii=False, indent=2) + "\n"
    return {name: text.encode() for name, text in files.items()}


@contextlib.contextmanager
def reporting_damage(origin: Path) -> Iterator[None]:
    """Turns any failure to read a model into a message of one line."""
    try:
        yield
    except InvalidSettingError as error:
        raise MnerError(f"the {CONFIG_FILE} in {origin} is not valid: {error}") from None
    except MnerError:
        raise
    except BaseException as error:
        # tokenizers and safetensors raise nothing narrower, and Rust's panic is no `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise MnerError(f"the model in {origin} is damaged ({cause})") from error


def _check_version(table: dict[str, Any], origin: Path) -> int:
    if "format_version" not in table:
        raise MnerError(f"{origin} is not an mner model; a `transformers` one goes to --encoder")
    version: int = table["format_version"]
    if version > FORMAT_VERSION or table["architecture"] not in ARCHITECTURES:
        raise MnerError(
            f"the model in {origin} ({table['architecture']}, format {version}) needs a newer mner"
        )
    return version


def _migrate_from_version_1(
    table: dict[str, Any], words: Sequence[str], tokenizer: Tokenizer | None
) -> dict[str, Any]:
    """Adds the heads, the kinds and the language, which version 1 did not have.

    The language is that of the lexicon or, if the lexicon is empty, of the encoder's vocabulary.
    """
    known = words or (sorted(tokenizer.get_vocab()) if tokenizer else [])
    sample = known[:: len(known) // _SAMPLED_WORDS + 1]
    labels = table["labels"]
    return {
        "architecture": table["architecture"],
        "language": detect_language(" ".join(sample)) if sample else "",
        "heads": {MENTIONS: {"labels": labels, "calibration": table.get("calibration", {})}},
        "kinds": {label: guess_kind(label) for label in labels},
        "label_aliases": table["label_aliases"],
        "settings": table["settings"],
        "encoder": table.get("encoder"),
    }
