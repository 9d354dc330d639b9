from hypothesis import given
from hypothesis import strategies as st

from mner.text.lexicon import Lexicon
from mner.text.tokens import tokenize


def matches(words, text):
    found = Lexicon(words).match(tokenize(text)[0])
    return list(zip(found.starts.tolist(), found.lengths.tolist(), found.ids.tolist(), strict=True))


@given(
    st.lists(st.text("甲乙丙", min_size=1, max_size=4), unique=True), st.text("甲乙丙", max_size=30)
)
def test_every_occurrence_is_found_in_order_of_its_head(words, text):
    expected = [
        (head, len(word), word_id)
        for head in range(len(text))
        for word_id, word in enumerate(words)
        if text.startswith(word, head)
    ]
    assert matches(words, text) == sorted(expected)


def test_words_match_whole_tokens_only():
    assert matches(["CT", "b1"], "doctor b12 查ＣＴ") == [(4, 1, 0)]


def test_words_match_across_line_breaks_and_scripts():
    assert matches(["糖尿病", "发热"], "糖\n尿病伴發熱") == [(0, 3, 0), (4, 2, 1)]


def test_blank_and_repeated_words_do_no_harm():
    assert matches([" ", "发热", "發熱"], "发热") == [(0, 2, 1)]
