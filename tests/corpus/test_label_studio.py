import csv
import io
import json

import pytest

from mner import MnerError
from mner.corpus.reading import read_gold


def region(text, quote, label="symptom", control="ner", shift=0):
    start = text.index(quote) + shift
    value = {"start": start, "end": start + len(quote), "labels": [label]}
    value["text"] = quote.replace("\n", "\\n")
    return {"id": f"r{start}", "from_name": control, "to_name": "note", "value": value}


def task(body, *annotations, **data):
    return {"data": {"body": body} | data, "annotations": [{"result": r} for r in annotations]}


def numbered(tasks):
    for number, each in enumerate(tasks, start=1):
        annotations = [a | {"id": 10 * number + n} for n, a in enumerate(each["annotations"])]
        yield each | {"id": number, "annotations": annotations}


def flatten(tasks):
    """A row for each annotation, the newest first, as Label Studio's converter writes them."""
    for each in numbered(tasks):
        for annotation in each["annotations"][::-1] or [{"id": None, "result": []}]:
            row = each["data"] | {"id": each["id"]}
            for result in annotation["result"]:
                if "from_name" in result:
                    row.setdefault(result["from_name"], []).append(result["value"])
            yield row | {"annotator": 1, "annotation_id": annotation["id"], "lead_time": 2.5}


def as_table(tasks, delimiter=",", quoting=csv.QUOTE_NONNUMERIC):
    rows, file = list(flatten(tasks)), io.StringIO()
    names = sorted({name for row in rows for name in row})
    writer = csv.DictWriter(file, names, delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    for row in rows:
        writer.writerow({k: json.dumps(v) if isinstance(v, list) else v for k, v in row.items()})
    return file.getvalue()


def found(documents):
    assert not any(each.misplaced for each in documents)
    return [[each.text[span.start : span.end] for span in sorted(each.spans)] for each in documents]


EXPORTS = {
    "json": lambda tasks: json.dumps(list(numbered(tasks))),
    "json-min": lambda tasks: json.dumps(list(flatten(tasks)), indent=2),
    "csv": as_table,
    "tsv": lambda tasks: as_table(tasks, "\t"),
    "resaved": lambda tasks: "\ufeffWard 3\r\n\r\n" + as_table(tasks, ";", csv.QUOTE_MINIMAL),
}
WRAPPED, TEETH, PATH = " 2型糖\n尿病，予胰岛素", "患者𬌗面龋坏，伴发热三天。", r"见C:\notes"
RELATION = {"type": "relation", "from_id": "r1", "to_id": "r9"}
PROJECT = [
    task(
        WRAPPED,
        [region(WRAPPED, "2型糖\n尿病"), region(WRAPPED, "胰岛素", "drug", "drugs"), RELATION],
        ward="内分泌",
    ),
    task(TEETH, [region(TEETH, "患者")], [region(TEETH, "发热", shift=1)], ward="口腔"),
    task(TEETH + "复诊", [region(TEETH, "龋坏")], ward="口腔"),
    task("咳嗽", ward="呼吸") | {"predictions": [{"result": [region("咳嗽", "咳嗽")]}]},
    task("一般情况可", [], ward="呼吸"),
    task(PATH, [region(PATH, r"C:\notes")], ward="呼吸"),
]


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_of_a_project_reads_the_same(read, tmp_path, caplog, export):
    documents = read(EXPORTS[export](PROJECT))
    expected = [["2型糖\n尿病", "胰岛素"], ["发热"], ["龋坏"], [], [], [r"C:\notes"]]
    assert found(documents) == expected
    assert [each.is_annotated for each in documents] == [True, True, True, False, True, True]
    unseen, several = caplog.messages
    assert "no annotation" in unseen
    assert "of several annotations" in several
    assert read_gold(tmp_path / "corpus.txt") == documents[:3] + documents[4:]


@pytest.mark.parametrize("export", EXPORTS)
def test_each_labelled_text_of_a_task_is_a_document(read, export):
    results = [region("伴发热", "发热"), region("肺炎", "肺炎", control="titles")]
    tasks = [task("伴发热", results, title="肺炎", text="发热门诊")]
    assert sorted(found(read(EXPORTS[export](tasks)))) == [["发热"], ["肺炎"]]


def test_offsets_that_count_crlf_as_one_are_settled_by_the_quote(read, caplog):
    text = "主诉\r\n\r\n发热"
    assert found(read(json.dumps([task(text, [region(text, "发热", shift=-2)])]))) == [["发热"]]
    assert not caplog.text


def test_a_quote_that_fits_in_two_places_is_a_warning_unless_others_settle_it(read, caplog):
    twice = task("𬌗痛痛。", [region("𬌗痛痛。", "痛", shift=1)])
    settling = task(TEETH, [region(TEETH, "发热", shift=1)])
    assert read(json.dumps([twice, settling]))[0].spans[0].start == 1
    assert not caplog.text
    assert read(json.dumps([twice]))[0].spans[0].start == 2
    assert "--offset-unit code_point" in caplog.text


def test_joined_exports_may_repeat_their_ids(read):
    rows = [row for text in ("发热", "咳嗽") for row in flatten([task(text, [region(text, text)])])]
    assert found(read(json.dumps(rows))) == [["发热"], ["咳嗽"]]


def test_older_exports_are_read(read):
    result = [region("发热", "发热")]
    old = {"data": {"text": "发热"}, "completions": [{"result": result}, {"skipped": True}]}
    assert found(read(json.dumps([old]))) == [["发热"]]
    flat = [{"id": 1, "text": "发热", "ner": [result[0]["value"]]}, {"id": 2, "text": "咳嗽"}]
    assert [each.is_annotated for each in read(json.dumps(flat))] == [True, False]


def test_predictions_are_no_gold(tmp_path):
    row = {"data": {"text": "发热"}, "predictions": [{"result": [region("发热", "发热")]}]}
    (tmp_path / "tasks.json").write_text(json.dumps([row]))
    with pytest.raises(MnerError, match="no annotated task"):
        read_gold(tmp_path / "tasks.json")


HTML = {"from_name": "ner", "value": {"start": "/p[1]", "end": "/p[1]", "hypertextlabels": ["x"]}}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (task("<p>机密</p>", [HTML]), "only <Labels> on a <Text>"),
        (task("/data/upload/1/a.txt", [region("机密", "机密")]), "a link in place of its text"),
    ],
)
def test_a_project_that_cannot_be_read_is_refused(read, export, bad, cause):
    with pytest.raises(MnerError, match=cause) as raised:
        read(EXPORTS[export]([bad]))
    assert "机" not in str(raised.value)


@pytest.mark.parametrize(
    "content",
    [
        as_table(PROJECT)[:-25],
        as_table(PROJECT).replace("}]", "", 1),
        "annotation_id,text,start,end\n1,发热,0,2\n",
        "id,text,label\n1,发热,symptom\n",
    ],
    ids=["cut short", "a cell cut short", "no regions", "another tool's"],
)
def test_a_table_that_cannot_be_read_is_told_to_be_json(read, content):
    with pytest.raises(MnerError, match=r"export the \w+ as JSON"):
        read(content, "export.csv")
