"""The layers' fixed tables, which are computed and never saved. Needs no torch."""

import numpy as np
from numpy.typing import NDArray

SINUSOIDS = 32


def legal_transitions(labels: int) -> NDArray[np.bool_]:
    """Returns `[tags + 2, tags]`: which BIO tag may follow each, and may start and end a text."""
    tags = 1 + 2 * labels
    legal = np.ones((tags + 2, tags), dtype=bool)
    for inside in range(2, tags, 2):
        legal[:-1, inside] = False  # the last row is the end, which may follow any tag
        legal[inside - 1 : inside + 1, inside] = True
    return legal


def distance_codes(longest_word: int, band: int) -> NDArray[np.float32]:
    """Returns `[p(i - head); p(i - tail)]` for each word length and `i - head` in the band."""
    from_head = np.tile(np.arange(-band, band + 1), (longest_word, 1))
    from_tail = from_head - np.arange(longest_word)[:, None]
    frequencies = 10_000 ** -(np.arange(SINUSOIDS) / SINUSOIDS)
    angles = np.stack([from_head, from_tail], axis=-1)[..., None] * frequencies
    codes = np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)
    return codes.reshape(*from_head.shape, -1).astype(np.float32)
