"""Checks, before the first step, that the encoder's vocabulary can spell the training text."""

import logging
from collections import Counter
from collections.abc import Sequence

from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.text.features import Featurizer

_log = logging.getLogger(__name__)

# Shares of the training tokens. An encoder for the text's language stays far below both.
_WARNING_SHARE = 0.05
_REFUSAL_SHARE = 0.5
# So many characters, from all over the corpus, settle a share.
_SAMPLED_DOCUMENTS = 500
_SAMPLED_CHARACTERS = 2000
_REMEDY = (
    "give --encoder or --init a model for the language of the text, "
    "and check that its tokenizer came with it and that --encoding is right"
)


def check_piece_coverage(featurizer: Featurizer, documents: Sequence[Document]) -> None:
    """Warns if the encoder cannot read many of the documents' tokens, and refuses if most."""
    if (tokenizer := featurizer.piece_tokenizer) is None:
        return
    counts = Counter[tuple[str, tuple[int, ...]]]()
    for document in documents[:: len(documents) // _SAMPLED_DOCUMENTS + 1]:
        tokens, _ = featurizer.tokenize(document.text[:_SAMPLED_CHARACTERS])
        counts.update(zip(tokens.forms, featurizer.encode(tokens), strict=True))
    unknown = in_bytes = 0
    for (form, ids), count in counts.items():
        if tokenizer.unknown_id in ids:
            unknown += count
        # Byte-level BPE has no unknown piece. It spells a character that it lacks as bytes.
        elif len(form) == 1 and len(tokenizer.encode([form])[0]) > 1:
            in_bytes += count
    total = max(counts.total(), 1)
    problem = f"{unknown / total:.0%} of the training tokens are unknown to the encoder"
    if unknown >= _REFUSAL_SHARE * total:
        raise MnerError(f"{problem}, so it would learn little; {_REMEDY}")
    if unknown >= _WARNING_SHARE * total:
        _log.warning("%s; %s", problem, _REMEDY)
    if in_bytes >= _WARNING_SHARE * total:
        _log.warning(
            "%s of the training tokens are characters that the encoder knows only in fragments; %s",
            f"{in_bytes / total:.0%}",
            _REMEDY,
        )
