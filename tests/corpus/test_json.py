import json

import pytest

from mner import MnerError
from mner.corpus.reading import read_corpus
from mner.spans import Span

TEXT = "𠀀诊肺炎。"
PNEUMONIA = Span(2, 4, "disease")
OWN = {"text": TEXT, "entities": [{"start": 2, "end": 4, "label": "disease"}]}
REGION = {"start": 2, "end": 4, "text": "肺炎", "labels": ["disease"]}
RESULT = [
    {"id": "a", "type": "labels", "value": REGION},
    {"id": "a", "type": "choices", "value": {"start": 2, "end": 4, "choices": ["negated"]}},
    {"type": "choices", "value": {"choices": ["urgent"]}},
    {"type": "relation", "from_id": "a", "to_id": "b"},
]


def listing(key, entity):
    return {"text": TEXT, key: [entity]}


SHAPES = {
    "own": OWN,
    "pandas": listing("entities", {"start": 2.0, "end": 4.0, "label": "disease"}),
    "cehrner": listing("mention_data", {"mention": "肺炎", "offset": "2", "label": "disease"}),
    "cmedqaner": listing("mention_data", {"mention": "肺炎", "offset": "2", "type": "disease"}),
    "ccks": {
        "originalText": TEXT,
        "entities": [{"start_pos": 2, "end_pos": 4, "label_type": "disease", "overlap": 0}],
    },
    "cmeee": listing("entities", {"start_idx": 2, "end_idx": 3, "type": "disease"}),
    "cmeee quoted": listing(
        "entities", {"start_idx": 2, "end_idx": 3, "type": "disease", "entity": "肺炎"}
    ),
    "cmeee v2": listing(
        "entities", {"start_idx": 2, "end_idx": 4, "type": "disease", "entity": "肺炎"}
    ),
    "doccano": listing("label", [3, 5, "disease"]),
    "older doccano": {"data": TEXT, "labels": [[3, 5, "disease"]]},
    "doccano intents": listing("entities", [3, 5, "disease"]) | {"cats": []},
    "spacy": listing("entities", [2, 4, "disease"]),
    "doccano relations": listing(
        "entities", {"id": 1, "label": "disease", "start_offset": 3, "end_offset": 5}
    ),
    "label studio": {"data": {"note": TEXT, "ward": 3}, "annotations": [{"result": RESULT}]},
    "label studio min": listing("label", REGION),
    "label studio min, renamed": listing("ner", REGION) | {"annotation_id": 1},
}
LAYOUTS = {
    "lines": lambda row: f"{json.dumps(row)}\n" * 2,
    "windows": lambda row: f"\ufeff\r\n{json.dumps(row, ensure_ascii=False)}\r\n\r\n" * 2,
    "array": lambda row: json.dumps([row, row]),
    "indented array": lambda row: json.dumps([row, row], indent=2),
    "indented objects": lambda row: json.dumps(row, indent=2) * 2,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_in_each_layout(read, shape, layout):
    documents = read(LAYOUTS[layout](SHAPES[shape]))
    found = [(each.text, each.spans, each.misplaced) for each in documents]
    assert found == [(TEXT, (PNEUMONIA,), set())] * 2


@pytest.mark.parametrize(
    ("layout", "place"),
    [("lines", ":2"), ("windows", ":5"), ("array", ":1 (document 2)"), ("indented array", ":12")],
)
def test_a_document_knows_its_place(read, layout, place):
    assert read(LAYOUTS[layout](OWN))[1].origin.endswith(f"corpus.txt{place}")


def test_a_span_that_quotes_other_text_is_kept_and_marked(read):
    (document,) = read(json.dumps(SHAPES["cehrner"] | {"text": "诊断为肺炎"}))
    assert document.misplaced == set(document.spans) == {PNEUMONIA}


def test_uncertain_stretches_are_no_entities(read):
    (document,) = read(json.dumps({"text": TEXT, "entities": [], "uncertain": OWN["entities"]}))
    assert (document.spans, document.uncertain) == ((), (PNEUMONIA,))


def test_a_label_studio_region_of_another_kind_is_not_dropped(read):
    region = {"id": "b", "type": "taxonomy", "value": {"start": 2, "end": 4, "taxonomy": [["x"]]}}
    with pytest.raises(MnerError, match=":1: a region has no result"):
        read(json.dumps({"data": {"text": TEXT}, "annotations": [{"result": [*RESULT, region]}]}))


def test_label_studio_says_which_annotations_it_leaves_out(read, caplog):
    right, wrong = {"result": RESULT}, {"result": []}
    choices = [
        [wrong, right, wrong | {"was_cancelled": True}],
        [right | {"ground_truth": True}, wrong],
        [],
    ]
    tasks = [{"data": {"text": TEXT}, "annotations": each} for each in choices]
    assert [each.spans for each in read(json.dumps(tasks))] == [(PNEUMONIA,), (PNEUMONIA,), ()]
    assert "(document 3): no annotation" in caplog.text
    assert "the last is read (2 such tasks)" in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "机密"', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"text": "机密"}', "expected an object"),
        ('["机密"]', "expected an object"),
        ('{"text": "机密", "entities": [{"start": 0.5, "end": 1, "label": "a"}]}', "whole numbers"),
        ('{"text": "机密", "entities": [{"start": 1, "end": 3, "label": "a"}]}', r"\[1, 3\)"),
        ('{"text": "机密", "label": [[1, 1, "a"]]}', r"\[1, 1\)"),
        ('{"text": "机密", "label": [[0, 1, " "]]}', "empty"),
        ('{"text": "机密", "label": [[0, 1, "\\ud800"]]}', "unprintable"),
        ('{"text": "机密", "label": [[0, 1, 7]]}', "must be a string"),
        ('{"text": "机密", "mention_data": [{"mention": "机", "offset": "x"}]}', "an entity needs"),
        ('{"data": {"a": "机", "b": "密"}, "annotations": []}', "only one string"),
        ('{"data": {"text": "机密"}, "annotations": [{"result": 3}]}', '"result"'),
    ],
    ids=lambda value: value[:60],
)
def test_a_malformed_line_is_located_and_not_quoted(read, line, cause):
    with pytest.raises(MnerError, match=f"corpus.txt:2: .*{cause}") as raised:
        read(f"{json.dumps(OWN)}\n{line}\n")
    assert "机" not in str(raised.value)


def test_an_array_is_refused_wherever_it_is_cut_short(read):
    whole = json.dumps([OWN, OWN])
    for length in range(1, len(whole)):
        with pytest.raises(MnerError, match="not valid JSON"):
            read(whole[:length])


def test_another_encoding_must_be_named(tmp_path):
    file = tmp_path / "corpus.jsonl"
    file.write_text(json.dumps(OWN, ensure_ascii=False), encoding="gb18030")
    with pytest.raises(MnerError, match="--encoding"):
        read_corpus(file)
    assert read_corpus(file, "gb18030")[0].text == TEXT
