import json

import pytest

from mner import MnerError
from mner.models import storage
from tests.cli.command import in_process
from tests.taggers import dictionary_model

ROW = {
    "text": "重症肺炎，咳嗽\ud800",
    "label": [[0, 4, "disease"], [2, 3, "anatomy"], [5, 7, "symptom"]],
}


@pytest.fixture
def evaluate(tmp_path):
    (tmp_path / "gold.json").write_text(json.dumps(ROW))

    def evaluate(*options):
        return in_process("evaluate", "--data", tmp_path / "gold.json", *options)

    return evaluate


@pytest.fixture
def dictionary(monkeypatch):
    monkeypatch.setattr(storage, "load_model", lambda folder: dictionary_model())


@pytest.mark.usefixtures("dictionary")
def test_each_metric_is_named_and_uses_all_the_gold(evaluate, caplog):
    strict = json.loads(evaluate("--json", "--reliability"))
    found = [
        (each["metric"], each["f1"]) for each in (strict, strict["overlap"], strict["character"])
    ]
    assert found == [("strict span", 2 / 5), ("span overlap", 4 / 5), ("per character", 8 / 11)]
    assert strict["reliability"]["expected_calibration_error"] == pytest.approx(0.5, abs=0.01)
    assert "no label anatomy" in caplog.text
    assert "1 nested" in caplog.text
    tables = evaluate("--reliability")
    assert all(f"| {metric}" in tables for metric, _ in found)
    assert "Expected calibration error: 0.5" in tables


@pytest.mark.usefixtures("dictionary")
def test_labels_narrow_every_figure(evaluate, caplog):
    strict = json.loads(evaluate("--json", "--reliability", "--labels", "symptom"))
    assert strict["f1"] == strict["overlap"]["f1"] == strict["character"]["f1"] == 1
    assert [each["predicted"] for each in strict["reliability"]["bins"]] == [1]
    assert not caplog.text
    with pytest.raises(MnerError, match="no label 'sign'; it has disease, symptom"):
        evaluate("--labels", "sign")


def test_a_minimum_score_drops_the_less_sure_entities_from_every_figure(
    evaluate, monkeypatch, tmp_path
):
    model = dictionary_model()
    model.head("mentions").emit.weight.data[:3] /= 8  # unsure of diseases
    monkeypatch.setattr(storage, "load_model", lambda folder: model)
    assert json.loads(evaluate("--json"))["predicted"] == 2
    strict = json.loads(
        evaluate("--json", "--min-score", "0.9", "--report", tmp_path / "page.html")
    )
    assert (strict["correct"], strict["predicted"], strict["gold"]) == (1, 1, 3)
    assert strict["overlap"]["predicted"] == 1
    assert "scored under 0.9 were dropped" in (tmp_path / "page.html").read_text()


def test_the_bundled_models_report_has_a_heat_map(evaluate, tmp_path):
    assert "f1" in json.loads(evaluate("--json", "--report", tmp_path / "report.html"))
    assert 'class="passage"' in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["gold.json", "missing/report.html"])
def test_a_report_that_would_overwrite_data_or_fail_is_refused_first(evaluate, tmp_path, name):
    with pytest.raises(MnerError, match=r"needs an \.html file"):
        evaluate("--report", tmp_path / name)


@pytest.mark.usefixtures("dictionary")
def test_the_unit_of_the_offsets_can_be_named(tmp_path, caplog):
    entities = [{"start": 3, "end": 9, "label": "symptom", "text": "咳嗽"}]
    (tmp_path / "gold.json").write_text(json.dumps({"text": "伴咳嗽", "entities": entities}))
    command = ("evaluate", "--data", tmp_path / "gold.json", "--json")
    assert json.loads(in_process(*command))["f1"] == 0
    assert "give --offset-unit utf8" in caplog.text
    assert json.loads(in_process(*command, "--offset-unit", "utf8"))["f1"] == 1
