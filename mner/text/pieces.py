"""Spells tokens in an encoder's vocabulary."""

import functools
from collections.abc import Iterable

from tokenizers import Tokenizer

# Longer spellings are noise such as hashes. The token keeps its whole span in the text.
MAX_PIECES = 16


class Speller:
    """Gives each token between one and `MAX_PIECES` piece ids of a `transformers` tokenizer."""

    def __init__(self, tokenizer: Tokenizer, unknown_id: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        self.unknown_id = unknown_id
        self.opening_id, self.closing_id = tokenizer.encode("").ids
        self._spell_cached = functools.lru_cache(maxsize=1 << 16)(self._spell)

    def spell(self, forms: Iterable[str]) -> list[tuple[int, ...]]:
        return list(map(self._spell_cached, forms))

    def _spell(self, form: str) -> tuple[int, ...]:
        ids = self.tokenizer.encode(form, add_special_tokens=False).ids
        return tuple(ids[:MAX_PIECES]) or (self.unknown_id,)
