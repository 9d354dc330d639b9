import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner.text.folding import fold
from mner.text.tokens import Gap, classify, tokenize


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("因COPD加重", "因 copd 加 重"),
        ("维生素B1 10mg", "维 生 素 b 1 10 mg"),
        ("ＷＢＣ１２×10⁹/L", "wbc 12 × 10 9 / l"),
        ("Ⅱ型，38.6℃", "ii 型 , 38 . 6 °c"),
        ("發熱“診斷”", '发 热 " 诊 断 "'),
        ("Me\u0301nie\u0300re", "ménière"),
        ("\ufeff肺\u200b炎\x00", "肺 炎"),
        ("𠀀😷😷", "𠀀 😷 😷"),
    ],
)
def test_tokens_are_folded(text, forms):
    assert tokenize(text)[0].forms == forms.split()


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("FT34.56", "ft 3 4 . 56"),
        ("ＳｐＯ２９８％", "spo 2 9 8 %"),
        ("B12 500mg，血糖12", "b 1 2 500 mg , 血 糖 12"),
    ],
)
def test_digits_that_follow_a_letter_can_be_split(text, forms):
    assert tokenize(text, split_digits=True)[0].forms == forms.split()


def test_case_can_be_kept():
    assert tokenize("ＷＢＣ Count", lowercase=False)[0].forms == ["WBC", "Count"]


def test_white_space_becomes_the_gap_before_a_token():
    tokens, _ = tokenize("\n甲乙\u3000丙\xa0\t丁 \r\n 戊\u2028己 ")
    none, space, line = Gap
    assert tokens.gaps.tolist() == [none, none, space, space, line, line]


def test_an_endless_word_is_split_and_not_cut():
    tokens, _ = tokenize("a" * 1000 + "7" * 1000)
    assert max(map(len, tokens.forms)) == 32
    assert "".join(tokens.forms) == "a" * 1000 + "7" * 1000


@given(st.text() | st.text("肺炎發 \r\naB1Ⅱ⁹\u0301\u200b😷"))
def test_tokens_account_for_every_visible_character_once(text):
    tokens, places = tokenize(text)
    spans = list(zip(places.starts.tolist(), places.ends.tolist(), strict=True))
    assert tokens.forms == [fold(text[start:end]) for start, end in spans]
    covered = [index for start, end in spans for index in range(start, end)]
    assert covered == sorted(set(covered))
    visible = {
        index for index, each in enumerate(text) if each.isprintable() and not each.isspace()
    }
    assert visible <= set(covered)
    assert not any(text[index].isspace() for index in covered)


@given(
    st.text()
    | st.lists(st.sampled_from([*"肺 \naB1⁹\u0301\u200b𝐚𠀀", "a" * 31, "7" * 31])).map("".join),
    st.booleans(),
)
def test_the_native_scanner_agrees_with_a_regular_expression(text, split_digits):
    classes = "".join(map(classify, text))
    if split_digits:
        classes = re.sub("ad+", lambda run: run[0].replace("d", "s"), classes)
    expected, gaps = [], []
    for token in re.finditer("[sm]m{0,31}|a[am]{0,31}|d{1,32}", classes):
        between = classes[expected[-1][1] : token.start()] if expected else ""
        gaps.append(Gap.LINE_BREAK if "n" in between else Gap("w" in between))
        expected.append(token.span())
    tokens, places = tokenize(text, split_digits=split_digits)
    assert list(zip(places.starts, places.ends, strict=True)) == expected
    assert tokens.gaps.tolist() == gaps
