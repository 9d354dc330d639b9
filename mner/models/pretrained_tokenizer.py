"""Loads a pre-trained encoder's tokenizer, and adapts it to spell one token at a time.

The files decide the kind of tokenizer, and the model's family does not. Chinese ALBERTs and
RoBERTas have BERT's `vocab.txt`. Without its family's files, `transformers` makes a tokenizer that
knows only the special pieces, and says nothing.
"""

import json
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers, pre_tokenizers

from mner.errors import MnerError
from mner.extras import import_extra
from mner.text.pieces import PieceTokenizer

_log = logging.getLogger(__name__)

# Such as [CLS], [unused1] and <S>, whose capitals say nothing about the text.
_RESERVED_PIECE = re.compile(r"\[.+\]|<.+>")
# Some encoders pad their embeddings, but a vocabulary with less than this share of them is suspect.
_LEAST_SHARE_OF_EMBEDDINGS = 0.9
# The steps that turn a space into part of a piece, and those that would remove it first.
_SPACE_SPELLERS = (pre_tokenizers.ByteLevel, pre_tokenizers.Metaspace)
_SPACE_REMOVERS = (pre_tokenizers.BertPreTokenizer, pre_tokenizers.Whitespace)


@dataclass(frozen=True, kw_only=True)
class PretrainedTokenizer:
    """A tokenizer, with the settings of `EncoderSettings` that follow from it."""

    pieces: PieceTokenizer
    reads_spaces: bool
    keeps_case: bool


def load_tokenizer(source: str, config: Any) -> PretrainedTokenizer:
    """Loads the tokenizer in a folder or on the hub, for the encoder of a `transformers` config."""
    options_file = _find_file(source, "tokenizer_config.json")
    options = json.loads(options_file.read_bytes()) if options_file else {}
    tokenizer = _read_tokenizer(source, config.model_type, options.get("do_lower_case", False))
    tokenizer.no_padding()
    unknown_id = _find_unknown_id(tokenizer)
    _check_vocabulary(tokenizer, unknown_id, config.vocab_size, source)
    keeps_case = _settle_case(tokenizer, options.get("do_lower_case"), source)
    reads_spaces = _stop_adding_spaces(tokenizer)
    return PretrainedTokenizer(
        pieces=PieceTokenizer(tokenizer, unknown_id),
        reads_spaces=reads_spaces,
        keeps_case=keeps_case,
    )


def _find_file(source: str, name: str) -> Path | None:
    """Returns the path of one of the encoder's files, if it has that file."""
    from transformers.utils.hub import cached_file

    try:
        path = cached_file(source, name)
    except OSError:
        return None
    return Path(path) if path else None


def _read_tokenizer(source: str, family: str, lowercase: bool) -> Tokenizer:
    import transformers

    if path := _find_file(source, "tokenizer.json"):
        return Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    kind: Any
    if _find_file(source, "spiece.model") or _find_file(source, "sentencepiece.bpe.model"):
        import_extra("sentencepiece", needed_for="a SentencePiece model with no tokenizer.json")
        is_albert = family == "albert"
        kind = transformers.AlbertTokenizer if is_albert else transformers.XLMRobertaTokenizer
    elif _find_file(source, "vocab.json") and _find_file(source, "merges.txt"):
        kind = transformers.RobertaTokenizer
    elif _find_file(source, "vocab.txt"):
        kind = transformers.BertTokenizer
    else:
        raise MnerError(
            "it has no tokenizer, so every token would be unknown; add the tokenizer.json or "
            "vocab.txt (or vocab.json and merges.txt) of the model that it was trained from"
        )
    tokenizer: Tokenizer = kind.from_pretrained(source, do_lower_case=lowercase).backend_tokenizer
    return tokenizer


def _find_unknown_id(tokenizer: Tokenizer) -> int:
    for piece in (getattr(tokenizer.model, "unk_token", None), "<unk>", "[UNK]"):
        if piece and (found := tokenizer.model.token_to_id(piece)) is not None:
            return int(found)
    raise MnerError("its vocabulary has no unknown piece; use the one that came with the weights")


def _check_vocabulary(tokenizer: Tokenizer, unknown_id: int, embeddings: int, source: str) -> None:
    """Refuses a tokenizer that cannot belong to an encoder with so many embeddings."""
    remedy = "use the tokenizer that came with the weights"
    ends = tokenizer.encode("").ids
    if len(ends) != 2:
        raise MnerError(f"its tokenizer must add one piece at each end of a text; {remedy}")
    special = {id_ for id_, piece in tokenizer.get_added_tokens_decoder().items() if piece.special}
    ordinary = set(tokenizer.get_vocab().values()) - special
    if not ordinary:
        raise MnerError(f"its tokenizer has only special pieces; {remedy}")
    size = 1 + max(unknown_id, *ends, max(ordinary))
    if size > embeddings:
        raise MnerError(f"it has {size:,} pieces but only {embeddings:,} embeddings; {remedy}")
    if size < _LEAST_SHARE_OF_EMBEDDINGS * embeddings:
        _log.warning(
            "the encoder %s has %d embeddings but only %d pieces; %s",
            source,
            embeddings,
            size,
            remedy,
        )


def _settle_case(tokenizer: Tokenizer, declared_lowercase: bool | None, source: str) -> bool:
    """Makes the tokenizer's case suit its vocabulary, and returns whether it keeps capitals."""
    is_cased = _has_capitals(tokenizer.get_vocab())
    if isinstance(tokenizer.normalizer, normalizers.BertNormalizer):
        lowercase = not is_cased if declared_lowercase is None else declared_lowercase
        tokenizer.normalizer.lowercase = bool(lowercase)
        if is_cased and lowercase:
            _log.warning(
                "the encoder %s has a cased vocabulary, but its tokenizer_config.json asks for "
                "lower case; to keep capitals, set do_lower_case to false there",
                source,
            )
    normalizer = tokenizer.normalizer
    if normalizer and "A" not in normalizer.normalize_str("A"):
        return False
    if not is_cased:  # as in bert-base-chinese, where every word with a capital would be unknown
        steps = [normalizer] if normalizer else []
        tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Lowercase()])
    return is_cased


def _has_capitals(vocabulary: Iterable[str]) -> bool:
    """Whether the pieces with capitals are more than a few strays: an alphabet, or 1% of all."""
    pieces = [piece for piece in vocabulary if not _RESERVED_PIECE.fullmatch(piece)]
    with_capitals = sum(bool(re.search("[A-Z]", piece)) for piece in pieces)
    return with_capitals >= min(26, len(pieces) / 100)


def _stop_adding_spaces(tokenizer: Tokenizer) -> bool:
    """Makes the tokenizer spell only the spaces that it is given. Returns whether it spells any.

    SentencePiece puts `▁` before every text, and so would put one before each of our tokens:
    each Han character, each full stop and the `mg` of `5mg`.
    """
    whole: Any = tokenizer.pre_tokenizer
    is_sequence = isinstance(whole, pre_tokenizers.Sequence)
    steps = list(whole) if is_sequence else [whole]
    if any(isinstance(step, _SPACE_REMOVERS) for step in steps):
        return False
    spellers = [step for step in steps if isinstance(step, _SPACE_SPELLERS)]
    for step in spellers:
        if isinstance(step, pre_tokenizers.ByteLevel):
            step.add_prefix_space = False
        else:
            step.prepend_scheme = "never"
    if spellers:
        kept = [step for step in steps if not isinstance(step, pre_tokenizers.WhitespaceSplit)]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(kept)
    return bool(spellers)
