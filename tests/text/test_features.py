from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from mner.text.features import Featurizer
from mner.text.lexicon import Lexicon
from mner.text.pieces import PieceTokenizer
from mner.text.tokens import tokenize
from tests.taggers import tiny_tokenizer

WORDS = ["甲乙", "乙", "ab"]
TOKENIZER = tiny_tokenizer("甲乙ab")
FEATURIZER = Featurizer(
    lowercase=True,
    capacity=12,
    margin=2,
    lexicon=Lexicon(WORDS),
    piece_tokenizer=PieceTokenizer(TOKENIZER.backend_tokenizer, TOKENIZER.unk_token_id),
    matches_words=True,
    words_per_token=1,
)


def decode_tokens(pieces):
    """The text of each token, read back from its piece ids."""
    letters = iter(TOKENIZER.convert_ids_to_tokens(pieces.ids[pieces.token_rows].tolist()))
    return ["".join(next(letters)[-1] for _ in range(count)) for count in pieces.counts]


@given(
    st.lists(st.lists(st.sampled_from(["甲", "乙", "ab ", "bab\n"]), max_size=30), max_size=4),
    st.integers(1, 40),
)
def test_the_arrays_describe_each_window_and_their_cores_hold_each_token_once(parts, budget):
    texts = [tokenize("".join(each))[0] for each in parts]
    cores = []
    for features in FEATURIZER.batches(texts, budget):
        forms, pieces, words = decode_tokens(features.pieces), features.pieces, features.words
        cores += [(forms[row], features.gaps[row]) for row in features.core_rows]
        for number, (start, end) in enumerate(pairwise(features.offsets)):
            window = forms[start:end]
            ids = pieces.ids[pieces.offsets[number] : pieces.offsets[number + 1]]
            assert ids.tolist() == TOKENIZER(" ".join(window))["input_ids"]
            assert len(ids) <= FEATURIZER.capacity + 2
            expected = [
                (at, length, WORDS.index(word))
                for at in range(len(window))
                for length in (1, 2)
                if at + length <= len(window)
                and (word := "".join(window[at : at + length])) in WORDS
            ]
            part = slice(words.offsets[number], words.offsets[number + 1])
            found = zip(words.starts[part], words.lengths[part], words.ids[part], strict=True)
            assert sorted(found) == expected
            longest = [-1] * len(window)
            for at, length, word_id in sorted(expected, key=lambda match: match[1]):
                longest[at : at + length] = [word_id] * length
            assert features.covering_words[start:end, 0].tolist() == longest
    assert cores == [pair for text in texts for pair in zip(text.forms, text.gaps, strict=True)]
