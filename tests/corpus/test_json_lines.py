import json

import pytest

from mner import MnerError
from mner.corpus.documents import Document, Span
from mner.corpus.json_lines import read_corpus

OWN = {"text": "诊断肺炎", "entities": [{"start": 2, "end": 4, "label": "disease"}]}
PANDAS = {"text": "诊断肺炎", "entities": [{"start": 2.0, "end": 4.0, "label": "disease"}]}
CEHRNER = {
    "text": "诊断肺炎",
    "mention_data": [{"mention": "肺炎", "offset": "2", "label": "disease"}],
}
CMEDQANER = {
    "text": "诊断肺炎",
    "mention_data": [{"mention": "肺炎", "offset": "2", "type": "disease"}],
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "corpus.jsonl"


@pytest.mark.parametrize("row", [OWN, PANDAS, CEHRNER, CMEDQANER])
def test_each_shape_as_windows_saves_it(file, row):
    file.write_bytes(f"\ufeff\r\n{json.dumps(row, ensure_ascii=False)}\r\n\r\n".encode())
    assert read_corpus(file) == [Document("诊断肺炎", (Span(2, 4, "disease"),), origin=f"{file}:2")]


def test_a_span_that_quotes_other_text_is_kept_and_marked(file):
    file.write_text(json.dumps(CEHRNER | {"text": "诊断为肺炎"}))
    (document,) = read_corpus(file)
    assert document.misplaced == set(document.spans) == {Span(2, 4, "disease")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "机密"', "not valid JSON"),
        ('{"text": "机密"}', "expected an object"),
        ('["机密"]', "expected an object"),
        ('{"text": "机密", "entities": [{"start": 0.5, "end": 1, "label": "a"}]}', "whole numbers"),
        ('{"text": "机密", "entities": [{"start": 1, "end": 3, "label": "a"}]}', r"\[1, 3\)"),
        ('{"text": "机密", "mention_data": [{"mention": "机", "offset": "x"}]}', "an entity needs"),
    ],
)
def test_a_malformed_line_is_located_and_not_quoted(file, line, cause):
    file.write_text(f"{json.dumps(OWN)}\n{line}\n", encoding="utf-8")
    with pytest.raises(MnerError, match=f"corpus.jsonl:2: .*{cause}") as raised:
        read_corpus(file)
    assert "机" not in str(raised.value)


def test_another_encoding_must_be_named(file):
    file.write_text(json.dumps(OWN, ensure_ascii=False), encoding="gb18030")
    with pytest.raises(MnerError, match="--encoding"):
        read_corpus(file)
    assert read_corpus(file, "gb18030")[0].text == "诊断肺炎"
