"""What holds of the stages on any text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clinical.markup import CASES, MARK, annotate, entities_of, lines_of

LABELS = [
    "disease",
    "symptom",
    "drug",
    "procedure",
    "test",
    "imaging",
    "anatomy",
    "habit",
    "allergen",
    "other",
    "",
]
WORDS = sorted(
    {
        word
        for path in CASES.glob("*.txt")
        for case in lines_of(path)
        for word in re.findall(r"[A-Za-z]+|\d+|\w{1,2}|\W", MARK.sub(r"\1", case))
    }
)
ODDITIES = [
    *" \n\r\t\0\u200b\x85\u2028İßﬁ½²①٣𠀀😷：:,./-+(",
    "\r\n",
    "\n\n",
    "家族史：",
    "no ",
    "无",
]


@st.composite
def records(draw):
    """Pieces of the cases in any order, with spans that may overlap or part a word."""
    pieces = st.one_of(st.sampled_from(WORDS), st.sampled_from(ODDITIES))
    text = "".join(draw(st.lists(pieces, min_size=1, max_size=40)))
    spans = st.tuples(st.integers(0, len(text) - 1), st.integers(1, 6), st.sampled_from(LABELS))
    drawn = sorted(draw(st.lists(spans, min_size=1, max_size=10)))
    return text, [(start, min(start + size, len(text)), label, 1.0) for start, size, label in drawn]


def check_offsets(text, mentions):
    entities = annotate(text, mentions)
    assert [(e.start, e.end, e.label, e.score) for e in entities] == mentions
    for entity in entities:
        for part in (entity, *entity.attributes):
            assert part.text == text[part.start : part.end] != ""
        starts = [attribute.start for attribute in entity.attributes]
        assert starts == sorted(starts)
        assertion = entity.assertion
        assert all(0 <= cue.start < cue.end <= len(text) for cue in assertion.cues)
        verdicts = assertion.certainty, assertion.experiencer, assertion.temporality
        assert bool(assertion.cues) == (verdicts != ("present", "patient", "current"))


@settings(max_examples=400)
@given(records())
def test_offsets_are_exact_and_every_verdict_has_a_cue(record):
    check_offsets(*record)


@pytest.mark.parametrize(
    ("case", "cues"),
    [
        ("😷  否認\r\n{肝炎}病史", ["否認", "病史"]),
        ("ＮＥＧＡＴＩＶＥ   ＦＯＲ {PE}", ["ＮＥＧＡＴＩＶＥ   ＦＯＲ"]),
        ("家族史：{哮喘}", ["家族史"]),
        ("His father may have {gout}", ["father", "may have"]),
        ("有{咳嗽}", []),
    ],
)
def test_cues_are_the_words_that_decided(case, cues):
    text = MARK.sub(r"\1", case)
    (entity,) = entities_of(case)
    assert [text[cue.start : cue.end] for cue in entity.assertion.cues] == cues


@pytest.mark.parametrize(
    "unit",
    [
        "痛、",
        "无痛，",
        "no 痛, ",
        "痛\n",
        "家族史：痛\n",
        "药1mg+",
        "查1,",
        "痛可能",
        " ",
        "1",
        "停药、",
        "3天前痛",
        "痛2cm",
        "痛t1n0",
        "对药过敏",
        "某：痛\n",
        "查/",
        "药1g ",
    ],
)
def test_one_endless_sentence_is_read_to_its_end(unit):
    """A pattern that backtracks, or a scope that is read twice, would never get there."""
    text = "否认" + unit * (30_000 // len(unit)) + "。诊断：无痛"
    labels = {"痛": "symptom", "药": "drug", "查": "test"}
    mentions = [(*each.span(), labels[each[0]], 1.0) for each in re.finditer("[痛药查]", text)]
    last = annotate(text, mentions)[-1]
    assert (last.end, last.section, last.assertion.certainty) == (len(text), "diagnosis", "absent")
