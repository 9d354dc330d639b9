"""Splits tokens into the pieces of an encoder's vocabulary."""

import functools
from collections.abc import Iterable

from tokenizers import Tokenizer

# A token with more pieces is noise, such as a hash. It still keeps its whole span in the text.
MAX_PIECES = 16


class PieceTokenizer:
    """Gives each token between one and `MAX_PIECES` piece ids of a `transformers` tokenizer."""

    def __init__(self, tokenizer: Tokenizer, unknown_id: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        self.unknown_id = unknown_id
        self.opening_id, self.closing_id = tokenizer.encode("").ids
        self._encode_cached = functools.lru_cache(maxsize=1 << 16)(self._encode)

    def encode(self, forms: Iterable[str]) -> list[tuple[int, ...]]:
        """Returns the piece ids of each token."""
        return list(map(self._encode_cached, forms))

    def _encode(self, form: str) -> tuple[int, ...]:
        ids = self.tokenizer.encode(form, add_special_tokens=False).ids
        return tuple(ids[:MAX_PIECES]) or (self.unknown_id,)
