"""Holds what each token of a text should be tagged, in arrays that are easy to cut and join."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mner.layers.crf import OUTSIDE
from mner.models.model import Model
from mner.spans import Span
from mner.tagger import ASSERTIONS
from mner.text.tokens import Gap, Indices, TokenOffsets, Tokens
from recipes.clinical.corpus import HEADS, LabelledText

# In place of a tag: the model may give any.
OPEN = -1

_SENTENCE_ENDS = frozenset("。.;?!")
# Some passages are a few words long, as some records are.
_SHORT_SHARE = 0.2
_SHORT_LENGTHS = (2, 24)


@dataclass(frozen=True, slots=True)
class Example:
    """Tokens to learn from."""

    tokens: Tokens
    # [tokens, heads]: the right tag, or `OPEN`.
    tags: Indices
    # [tokens, the tags of all heads]: the teacher's softened probabilities, or zeros.
    soft_tags: NDArray[np.float16]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "Example":
        return Example(self.tokens[part], self.tags[part], self.soft_tags[part])

    @property
    def is_inside(self) -> NDArray[np.bool_]:
        """[tokens, heads]: whether a token continues a span."""
        return np.asarray((self.tags > OUTSIDE) & (self.tags % 2 == 0))


def join(parts: Sequence[Example]) -> Example:
    """Returns the examples end to end."""
    forms = [form for part in parts for form in part.tokens.forms]
    return Example(
        Tokens(forms, np.concatenate([part.tokens.gaps for part in parts])),
        np.concatenate([part.tags for part in parts]),
        np.concatenate([part.soft_tags for part in parts]),
    )


def to_example(labelled: LabelledText, model: Model) -> Example:
    """Tags the model's tokens. Spans that would have to share a token are left open."""
    tokens, places = model.featurizer.tokenize(labelled.text)
    tags = np.full((len(tokens), len(HEADS)), OPEN)
    for head, spans in labelled.spans.items():
        column = tags[:, HEADS.index(head)]
        column[:] = OUTSIDE
        previous = slice(0, 0)
        for span in sorted(spans):
            rows = covering_tokens(span, places)
            if rows.start < previous.stop:
                rows = slice(previous.start, rows.stop)
                column[rows] = OPEN
            else:
                column[rows.start] = model.head(head).crf.begin_tag(span.label)
                column[rows.start + 1 : rows.stop] = column[rows.start] + 1
            previous = rows
    all_tags = sum(model.head(head).crf.tags for head in HEADS)
    return Example(tokens, tags, np.zeros((len(tokens), all_tags), np.float16))


def covering_tokens(span: Span, places: TokenOffsets) -> slice:
    """Returns the tokens that a span of the text touches."""
    first = np.searchsorted(places.ends, span.start, side="right")
    return slice(int(first), int(np.searchsorted(places.starts, span.end)))


def cut_passages(example: Example, longest: int, rng: random.Random) -> Iterator[Example]:
    """Cuts an example at random places: never inside a span, and mostly between sentences."""
    is_inside = np.append(example.is_inside.any(axis=1), False)
    start = 0
    while start < len(example):
        if rng.random() < _SHORT_SHARE:
            end = min(start + rng.randint(*_SHORT_LENGTHS), len(example))
        elif len(example) - start <= longest:
            end = len(example)
        else:
            ends = range(start + rng.randint(longest // 2, longest), start + longest // 3, -1)
            end = next((end for end in ends if _starts_sentence(example.tokens, end)), ends[0])
        while is_inside[end]:
            end += 1
        yield _open_cut_sentences(example, start, end)
        start = end


def _open_cut_sentences(example: Example, start: int, end: int) -> Example:
    """Returns a passage with no assertions in a sentence that it cuts, whose cue may be lost."""
    edges = [
        index - start
        for index in range(start, end + 1)
        if index in (0, len(example)) or _starts_sentence(example.tokens, index)
    ]
    passage, column = example[start:end], HEADS.index(ASSERTIONS)
    tags = passage.tags.copy()
    tags[: min(edges, default=0), column] = tags[max(edges, default=0) :, column] = OPEN
    return replace(passage, tags=tags)


def _starts_sentence(tokens: Tokens, index: int) -> bool:
    before, gap = tokens.forms[index - 1], tokens.gaps[index]
    is_decimal_point = before == "." and gap == Gap.NONE
    return bool(gap == Gap.LINE_BREAK or (before in _SENTENCE_ENDS and not is_decimal_point))
