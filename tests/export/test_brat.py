import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mner import MnerError
from mner.corpus.reading import read_corpus
from mner.export.brat import LAYOUT
from mner.export.writers import open_writer
from mner.spans import Span
from tests.export.answers import EMPTY, FULL, REFUSED, TEXT, awkward_answers, export, whole


def names(folder):
    return {path.name for path in folder.glob("[!.]*")} - {"annotation.conf"}


def test_our_reader_reads_it_back(tmp_path, caplog):
    full, empty = read_corpus(export("brat", tmp_path / "out", [FULL, EMPTY]))
    assert (full.text, empty.text, empty.spans) == (TEXT, "", ())
    assert full.spans == tuple(Span(e.start, e.end, e.label) for e in FULL[1].entities)
    assert not full.misplaced
    assert not caplog.text


def test_facts_are_declared_attributes_and_notes(tmp_path):
    export("brat", tmp_path, [FULL])
    lines = (tmp_path / "41.ann").read_text("utf-8").splitlines()
    assert "A1\tCertainty T1 absent" in lines
    assert "#3\tAnnotatorNotes T3\tdose 0.5g, route 口服" in lines
    assert "T5\tdisease 40 43;44 46\t2型糖 尿病" in lines
    configuration = (tmp_path / "annotation.conf").read_text("utf-8")
    assert "[entities]\ndisease\ndrug\nlab_test\n" in configuration
    assert "Certainty\tArg:<ENTITY>, Value:present|absent|possible|hypothetical" in configuration


@given(awkward_answers())
def test_any_text_comes_back_with_its_spans(tmp_path, answer):
    record, result = answer
    (document,) = read_corpus(export("brat", tmp_path, [answer]))
    trimmed = [e for e in result.entities if e.text == e.text.strip()]
    assert document.text == record.text
    assert set(document.spans) >= {Span(e.start, e.end, e.label) for e in trimmed}
    assert not document.misplaced


def test_ids_neither_leave_the_folder_nor_collide(tmp_path):
    ids = ["a", "a", "a~2", "../a", "/a", "..", "", ".hidden", "NUL", "a\0", *["𠀀" * 900] * 2]
    answers = [whole(str(number), record_id=name) for number, name in enumerate(ids)]
    documents = read_corpus(export("brat", tmp_path / "out", answers))
    assert sorted(int(document.text) for document in documents) == list(range(len(ids)))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert {"a.txt", "a~2.txt", "NUL~9.txt"} <= names(tmp_path / "out")


def test_a_refused_record_leaves_its_error_and_no_document(tmp_path):
    assert names(export("brat", tmp_path, [REFUSED])) == {"bad_.error"}
    assert json.loads((tmp_path / "bad_.error").read_text())["id"] == REFUSED[0].id


def test_a_second_run_replaces_the_first(tmp_path):
    export("brat", tmp_path, [FULL])
    assert names(export("brat", tmp_path, [EMPTY])) == {"42.txt", "42.ann"}


@pytest.mark.parametrize("name", ["41.ann", "mine.txt"])
def test_corrections_are_never_overwritten(tmp_path, name):
    (export("brat", tmp_path, [FULL]) / name).write_text("corrected")
    with pytest.raises(MnerError, match="not as mner wrote it"):
        export("brat", tmp_path, [FULL])
    assert (tmp_path / name).read_text() == "corrected"
    assert names(tmp_path) >= {"41.txt", "41.ann"}


def test_nor_are_corrections_that_were_made_during_the_run(tmp_path):
    export("brat", tmp_path, [FULL])
    with open_writer(LAYOUT, tmp_path) as writer:
        writer.begin(iter([]))
        writer.write(*FULL)
        (tmp_path / "41.ann").write_text("corrected")
        with pytest.raises(MnerError, match="not as mner wrote it"):
            writer.finish()
    assert (tmp_path / "41.ann").read_text() == "corrected"


def test_chinese_labels_get_names_that_brat_accepts_and_shows_in_chinese(tmp_path):
    export("brat", tmp_path, [whole("咳", "症状"), whole("a", "药物"), whole("b", "drug")])
    types = (tmp_path / "annotation.conf").read_text("utf-8").splitlines()[1:4]
    lines = (tmp_path / "visual.conf").read_text("utf-8").splitlines()
    shown = dict(line.split(" | ") for line in lines[1 : lines.index("[drawing]")])
    assert {shown[name] for name in types} == {"症状", "药物", "drug"}
    assert shown[(tmp_path / "7.ann").read_text().split()[1]] == "症状"


@given(st.text("症𠀀é-_x0F| !#[<", min_size=1).filter(lambda label: label == label.strip()))
@example("_x0041_")
@example("_x0041症")
def test_any_label_is_a_legal_type_and_is_read_back(tmp_path, label):
    (document,) = read_corpus(export("brat", tmp_path, [whole("咳", label)]))
    assert document.spans == (Span(0, 1, label),)
    assert re.fullmatch(r"\w[\w-]*", (tmp_path / "7.ann").read_text().split()[1], re.ASCII)
