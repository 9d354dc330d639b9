import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from mner import MnerError
from mner.spans import Span


def rows(tokens, tags, separator=" ", end="\n"):
    return "".join(f"{token}{separator}{tag}{end}" for token, tag in zip(tokens, tags, strict=True))


@pytest.mark.parametrize("separator", [" ", "\t", "   ", " n ", "\t-X-\t_\t"])
@pytest.mark.parametrize(
    "tags",
    [
        "O B-x I-x I-x B-x",
        "O B_x I_x I_x B_x",
        "O B-x I-x E-x S-x",
        "O B-x M-x E-x S-x",
        "O B-x I-x L-x U-x",
        "o b-x i-x i-x b-x",
    ],
)
def test_each_scheme_and_separator_as_windows_saves_it(read, tags, separator):
    sentence = rows("有糖尿病咳", tags.split(), separator, " \r\n")
    documents = read(f"\ufeff-DOCSTART- -X- O\r\n\r\n{sentence}\r\n\t\r\n{sentence.rstrip()}")
    found = [(each.text, each.spans, each.mistagged) for each in documents]
    assert found == [("有糖尿病咳", (Span(1, 4, "x"), Span(4, 5, "x")), set())] * 2


@given(st.lists(st.sampled_from(["O", *(f"{p}-{label}" for p in "BIES" for label in "ab")])))
def test_any_tags_give_the_entities_that_seqeval_finds(read, tags):
    tags = ["O", *tags]
    (document,) = read(rows("字" * len(tags), tags))
    assert [(each.label, each.start, each.end - 1) for each in document.spans] == get_entities(tags)


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        (["Type", "2", "(", "T2", ")", "diabetes", "mellitus"], "Type 2 ( T2 ) diabetes mellitus"),
        (list("查CA19-9"), "查CA19-9"),
        (["患者", "CT", "scan", "正常", "，", "ok"], "患者CT scan正常，ok"),
        (list("#痛\u3000a b\xa0O"), "#痛\u3000a b\xa0O"),
        (list("[痛]"), "[痛]"),
        (list("{痛}"), "{痛}"),
    ],
)
@pytest.mark.parametrize("separator", " \t")
def test_tokens_are_joined_as_they_were_written(read, tokens, text, separator):
    (document,) = read(rows(tokens, ["O"] * (len(tokens) - 1) + ["B-x"], separator))
    assert document.text == text
    assert document.spans == (Span(len(text) - len(tokens[-1]), len(text), "x"),)


def test_headings_and_comments_are_no_tokens(read):
    (document,) = read("Token\tTag\n# text = group O\n# checked\nfever\tB\n# id = 2\nchills\tI\n")
    assert (document.text, document.spans) == ("fever chills", (Span(0, 12, "entity"),))


@pytest.mark.parametrize("content", ["1\t2\tO\n2\tpills\tB-x\n", "  2 O\n  pills B-x\n"])
def test_row_numbers_and_indents_are_no_tokens(read, content):
    (document,) = read(content)
    assert (document.text, document.spans) == ("2 pills", (Span(2, 7, "x"),))


def test_a_column_after_the_tag_is_not_taken_for_one(read):
    (document,) = read("word\tTag\tnote\nfever\tB-sign\tS\nand\tO\tB\nchills\tB-sign\tnoun\n")
    assert document.spans == (Span(0, 5, "sign"), Span(10, 16, "sign"))


@pytest.mark.parametrize("tags", ["O I-x I-x", "B-y I-x I-x", "S-y B-x I-x"])
def test_an_entity_whose_tags_break_the_scheme_is_kept_and_located(read, tags):
    (document,) = read(rows("有肺炎", tags.split()))
    assert document.mistagged == {document.spans[-1]} == {Span(1, 3, "x")}
    assert document.origins[Span(1, 3, "x")].endswith("corpus.txt:2")


@pytest.mark.parametrize(
    ("line", "cause"),
    [("机", "expected a token"), ("机 drug", "a tag such"), ("机 B-", "empty"), ("X-ray", "a tag")],
)
def test_a_malformed_row_is_located_and_not_quoted(read, line, cause):
    with pytest.raises(MnerError, match=f"corpus.txt:3: .*{cause}") as raised:
        read(f"密 O\n\n{line}\n")
    assert "机" not in str(raised.value)
