"""Makes a word's tag agree with those of its repeats nearby, before the CRF decodes them.

One sentence often shows what a name is, as `ifosfamide (IFS)` does, and the next ones only use it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mner.layers.crf import OUTSIDE
from mner.ops.native import upload
from mner.text.tokens import Indices, Tokens


def pool_repeats(emissions: Tensor, texts: Sequence[Tokens], reach: int) -> Tensor:
    """Gives each word the mean log-odds of being in a span of its repeats within `reach` tokens.

    Only the score of O changes, so the context still chooses among the labels.
    `emissions` is `[tokens of all texts, tags]`.
    """
    order, firsts, ends = (
        upload(torch.from_numpy(each), emissions.device) for each in _find_repeats(texts, reach)
    )
    inside = emissions[:, OUTSIDE + 1 :].logsumexp(dim=1)
    log_odds = (inside - emissions[:, OUTSIDE]).double()
    sums = torch.nn.functional.pad(log_odds[order].cumsum(0), (1, 0))
    pooled = emissions.clone()
    pooled[:, OUTSIDE] = inside - (sums[ends] - sums[firsts]) / (ends - firsts)
    return pooled


def _find_repeats(texts: Sequence[Tokens], reach: int) -> tuple[Indices, Indices, Indices]:
    """Returns an order of all tokens, in which token `i`'s repeats are `firsts[i]:ends[i]`.

    A token repeats itself. Numbers and punctuation have no other repeats.
    """
    longest = max(map(len, texts), default=0)
    reach = min(reach, longest)
    # Each word of each text gets a stretch of a number line, too far from the others to reach them.
    stretches: dict[tuple[int, str | int], int] = {}
    places = []
    for number, text in enumerate(texts):
        for position, form in enumerate(text.forms):
            word = (number, form if form.isalpha() else position)
            places.append(stretches.setdefault(word, len(stretches)) * 2 * longest + position)
    line = np.array(places, np.int64)
    order = line.argsort()
    firsts = np.searchsorted(line[order], line - reach)
    ends = np.searchsorted(line[order], line + reach, side="right")
    return order, firsts, ends
