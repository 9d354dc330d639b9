import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import MnerError
from mner.corpus.reading import read_corpus
from mner.corpus.units import Unit, to_code_points

# One grapheme each, with its size in code points, UTF-16, graphemes, UTF-8 and GB 18030.
SIZES = {
    "a": (1, 1, 1, 1, 1),
    "痛": (1, 1, 1, 3, 2),
    "𬌗": (1, 2, 1, 4, 4),
    "\r\n": (2, 2, 1, 2, 2),
    "e\u0301": (2, 2, 1, 3, 5),
    "👩\u200d⚕\ufe0f": (4, 5, 1, 13, 16),
}
TEETH = "患者𬌗面龋坏，伴发热三天。"
LINES = "Seen today\r\nHas fever\r\nHas cough\r\nHas nausea\r\nHas vertigo"


def doccano(text, *pairs):
    return json.dumps({"text": text, "label": [[*pair, "x"] for pair in pairs]}) + "\n"


def quotes(documents):
    return [each.text[span.start : span.end] for each in documents for span in each.spans]


@given(st.lists(st.sampled_from(list(SIZES)), max_size=12), st.sampled_from(Unit))
def test_each_edge_is_found_in_each_unit(graphemes, unit):
    column, text = list(Unit).index(unit), "".join(graphemes)
    expected = {
        sum(SIZES[each][column] for each in graphemes[:count]): len("".join(graphemes[:count]))
        for count in range(len(graphemes) + 1)
    }
    assert to_code_points(text, [-1, *expected, max(expected) + 1], unit) == expected


def test_doccano_counts_utf16_and_says_when_the_file_does_not_prove_it(read, caplog):
    assert quotes(read(doccano("发热", (0, 2)) + doccano(TEETH, (0, 2), (9, 11)))) == [
        "发热",
        "患者",
        "发热",
    ]
    assert "corpus.txt:2: the file does not settle" in caplog.text
    assert "1 of its spans" in caplog.text
    assert "--offset-unit utf16" in caplog.text
    assert "发热" not in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (doccano(TEETH, (9, 11)) + doccano("𬌗面痛", (3, 4)), ["发热", "痛"]),
        (doccano("发热，𬌗面\r\n龋坏", (0, 2)), ["发热"]),
        (doccano(LINES, (16, 21), (27, 32), (38, 44)), ["fever", "cough", "nausea"]),
    ],
    ids=["past the end in other units", "the same in all units", "ragged in graphemes"],
)
def test_a_file_that_settles_its_unit_gives_no_warning(read, caplog, content, expected):
    assert quotes(read(content)) == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "expected", "unit"),
    [
        (doccano(TEETH, (3, 6), (8, 10)), ["面龋坏", "发热"], "code_point"),
        (doccano(LINES, (15, 20), (25, 30), (35, 41)), ["fever", "cough", "nausea"], "grapheme"),
    ],
    ids=["imported from Python", "a project that counts graphemes"],
)
def test_another_unit_that_the_file_shows_is_used_and_named(read, caplog, content, expected, unit):
    assert quotes(read(content)) == expected
    assert f"--offset-unit {unit}" in caplog.text


@pytest.mark.parametrize(
    ("unit", "start", "end"),
    [("code_point", 8, 10), ("utf16", 9, 11), ("utf8", 25, 31), ("gb18030", 18, 22)],
)
def test_a_named_unit_holds_for_every_format(read, tmp_path, caplog, unit, start, end):
    rows = [
        {"label": [[start, end, "x"]]},
        {"entities": [{"start": start, "end": end, "label": "x"}]},
        {"mention_data": [{"mention": "发热", "offset": start, "label": "x"}]},
        {"annotation_id": 1, "ner": [{"start": start, "end": end, "labels": ["x"]}]},
    ]
    read(json.dumps([row | {"text": TEETH} for row in rows]), "a.json", Unit(unit))
    read(f"1|t|{TEETH}\n1\t{start}\t{end}\t发热\tx\n", "b.pubtator", Unit(unit))
    documents = read_corpus(tmp_path, unit=Unit(unit))
    (tmp_path / "note.txt").write_text(TEETH, "utf-8")
    documents += read(f"T1\tx {start} {end}\t发热\n", "note.ann", Unit(unit))
    assert quotes(documents) == ["发热"] * 6
    assert not caplog.text


def test_our_own_offsets_are_code_points_whatever_else_would_fit(read, caplog):
    entities = [{"start": 9, "end": 11, "label": "x", "text": "发热"}]
    (document,) = read(json.dumps({"text": TEETH, "entities": entities}))
    assert (quotes([document]), len(document.misplaced)) == (["热三"], 1)
    assert not caplog.text


def test_offsets_that_cannot_be_right_are_refused_with_the_units_that_fit(read):
    with pytest.raises(MnerError, match=r"\[25, 31\) is no span of 14 UTF-16.*--offset-unit utf8"):
        read(doccano(TEETH, (25, 31)))
    with pytest.raises(MnerError, match=r"\[3, 6\) splits a character.*--offset-unit code_point"):
        read(doccano(TEETH, (3, 6)), unit=Unit.UTF16)
