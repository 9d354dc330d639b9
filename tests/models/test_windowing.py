"""Windows lose, cut and double nothing. The model cannot miss, so any fault is the windowing's."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.taggers import TERMS, dictionary_model

ANY_TERM = re.compile("|".join(TERMS))


def assert_finds_every_term(model, texts):
    for text, found in zip(texts, model.tag(texts), strict=True):
        expected = [(*match.span(), TERMS[match[0]]) for match in ANY_TERM.finditer(text)]
        assert [(span.start, span.end, span.label) for span in found["mentions"]] == expected
    assert model.backbone.widest_window <= model.featurizer.capacity


def at_every_position():
    return ["的" * before + "慢性阻塞性肺疾病" + "的" * (130 - before) for before in range(131)]


def test_a_term_at_every_position_across_the_edges_is_found_whole_and_once():
    assert_finds_every_term(dictionary_model(), at_every_position())


def test_without_margins_that_same_check_fails():
    with pytest.raises(AssertionError):
        assert_finds_every_term(dictionary_model(margin=0), at_every_position())


@given(
    st.lists(st.lists(st.sampled_from([*TERMS, "的", "😷", " ", "\r\n", "1234", "Ⅱ"]), max_size=90))
)
def test_any_batch_of_texts(parts):
    assert_finds_every_term(dictionary_model(), ["。".join(each) for each in parts])


def test_a_record_at_the_limit_is_read_to_its_end():
    text = ("一般情况可，偶有咳嗽。 " * 90_000)[:999_998] + "肺炎"
    assert_finds_every_term(dictionary_model(capacity=254), [text])
