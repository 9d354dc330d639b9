import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

from mner.corpus.documents import Document
from mner.spans import Span
from mner.training.metrics import Metric, predict, score
from mner.training.report.mistakes import compare, confusions
from mner.training.report.page import render
from tests.taggers import dictionary_model

# The model finds 肺炎, 咳嗽, 头痛 and COPD.
NOTE = Document(
    "重症肺炎，咳嗽，发热，头痛，COPD",
    (Span(0, 4, "disease"), Span(5, 7, "disease"), Span(8, 10, "symptom"), Span(14, 18, "disease")),
    origin="notes:1",
)


class Page(HTMLParser):
    """Each tag with its attributes and the text that follows it."""

    def __init__(self, documents, folder, model=None):
        super().__init__()
        model = model or dictionary_model()
        answers = list(predict(model, documents))
        scores = [score(answers, metric) for metric in Metric]
        self.source = render(model, folder, Path("notes"), answers, scores)
        self.elements = []
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})

    def handle_endtag(self, tag):
        self.elements.append({"tag": None, "text": ""})

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data

    def all(self, tag, key="text"):
        return [each[key] for each in self.elements if each["tag"] == tag and key in each]


def test_each_kind_of_mistake_is_counted_and_shown_once(tmp_path):
    page = Page([NOTE, NOTE], tmp_path)
    kinds = ["Wrong boundary", "Wrong label", "Missed", "Spurious"]
    assert page.all("h3") == [f"{kind}: 2" for kind in kinds]
    assert page.all("mark") == ["重症肺炎", "肺炎", "咳嗽", "咳嗽", "发热", "头痛"]
    assert "2 times, first in notes:1, at offset 8" in page.all("small")
    assert page.all("b")[:3] == ["25.0", "50.0", "54.5"]


def test_confusions_hold_all_the_gold_and_every_prediction():
    assert confusions(compare(predict(dictionary_model(), [NOTE]))) == {
        ("disease", "disease"): 2,
        ("disease", "symptom"): 1,
        ("symptom", ""): 1,
        ("", "symptom"): 1,
    }


def test_a_long_list_says_how_much_it_leaves_out(tmp_path):
    notes = [Document(str(number), (Span(0, 3, "code"),)) for number in range(100, 350)]
    assert "50 more are not shown." in Page(notes, tmp_path).all("p")


def test_markup_stays_text_and_nothing_is_fetched(tmp_path):
    markup = '"><script>alert(1)</script>'
    model = dictionary_model()
    model.attention = lambda text: [Span(0, len(text), score=1.0)]
    spans = (Span(0, len(markup), markup), Span(1, 4, markup))
    page = Page([Document(markup, spans, origin=markup)], tmp_path / "<script>", model)
    assert markup in page.all("mark")
    assert markup in page.all("span")
    assert not page.all("script")
    assert not re.search(r'src=|url\(|@import|href="[^#]', page.source)


def test_the_heat_map_shades_each_token_by_its_weight(tmp_path):
    assert "no soft attention" in Page([NOTE], tmp_path).source
    model = dictionary_model()
    model.attention = lambda text: [Span(0, 1, score=9.0), Span(4, 5, score=1.0)]
    shades = [each for each in Page([NOTE], tmp_path, model).elements if "title" in each]
    found = [(each["text"], each.get("class"), each["style"][-5:-1]) for each in shades]
    assert found == [("重", "gold", "0.75"), ("，", None, "0.25")]


@pytest.mark.parametrize("scores", [[0.5], [0.25, 0.75, 0.5]])
def test_the_learning_curve_has_a_point_for_each_epoch(tmp_path, scores):
    rows = [{"epoch": n, "loss": 1 / n, "dev_f1": f1} for n, f1 in enumerate(scores, start=1)]
    (tmp_path / "history.json").write_text(json.dumps(rows))
    page = Page([NOTE], tmp_path)
    assert page.all("title")[-len(rows) :] == [f"{row['epoch']}: {row['dev_f1']}" for row in rows]
    assert f"was {100 * max(scores)}, after epoch" in page.source


def test_a_damaged_history_and_an_empty_corpus_still_give_a_page(tmp_path, caplog):
    (tmp_path / "history.json").write_text('[{"epoch": 1}]')
    assert "no history" in Page([Document("", ())], tmp_path).source
    assert "history.json is not a list" in caplog.text


def test_flaws_in_the_gold_are_located(tmp_path):
    split = (Span(0, 1, "disease"), Span(11, 13, "disease"))
    page = Page([replace(NOTE, discontinuous=(split,), origins={split[0]: "notes:7"})], tmp_path)
    assert page.all("summary") == ["Discontinuous: 1", "Nested: 1"]
    assert page.all("td")[-2:] == ["notes:7", "disease [0, 13) overlaps disease [0, 4)"]
