import random

from hypothesis import given
from hypothesis import strategies as st

from mner.corpus.documents import Document
from mner.spans import Span
from mner.text.tokens import Gap, tokenize
from mner.training.augmentation import Augmenter
from mner.training.examples import passages, to_example
from mner.training.settings import AugmentationSettings
from tests.training.corpus import MENTIONS, documents


def mentions(example):
    return [(span.label, example.tokens.forms[span.start : span.end]) for span in example.spans]


def long_example(seed):
    text, spans = "", []
    for each in documents(30, seed):
        spans += [Span(len(text) + s.start, len(text) + s.end, s.label) for s in each.spans]
        text += each.text
    return to_example(Document(text, tuple(spans)), lowercase=True)


def test_spans_that_tags_cannot_express_are_changed_or_left_open():
    nested, cut, misplaced = Span(0, 2, "b"), Span(7, 9, "a"), Span(12, 13, "b")
    spans = (nested, Span(0, 5, "a"), cut, misplaced)
    example = to_example(Document("左肺 腺癌 ，CEA 正常", spans, (), frozenset([misplaced])), True)
    assert mentions(example) == [("a", list("左肺腺癌")), ("a", ["cea"])]
    assert example.uncertain == (Span(7, 8, "b"),)


@given(st.integers(0, 999), st.integers(4, 60))
def test_passages_keep_every_token_and_entity(seed, longest):
    example = long_example(seed)
    parts = list(passages(example, longest, 0.25, random.Random(seed)))
    assert [form for part in parts for form in part.tokens.forms] == example.tokens.forms
    assert [mention for part in parts for mention in mentions(part)] == mentions(example)


@given(st.integers(0, 999))
def test_augmented_spans_still_cover_mentions_of_their_label(seed):
    example = long_example(seed)
    always = AugmentationSettings(
        swap_mention=1, hide_token=0, hard_wrap=1, drop_punctuation=1, add_list=1
    )
    varied, listed = Augmenter(always, [example], random.Random(seed)).vary(example)
    assert [span.label for span in varied.spans] == [span.label for span in example.spans]
    assert mentions(varied) != mentions(example)
    assert "。" not in varied.tokens.forms
    assert Gap.LINE_BREAK in varied.tokens.gaps
    for label, forms in mentions(varied) + mentions(listed):
        assert forms in [tokenize(mention)[0].forms for mention in MENTIONS[label]]
