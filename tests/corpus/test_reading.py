import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import MnerError
from mner.corpus.reading import read_corpus
from tests.corpus.test_standoff import PUBTATOR

SAMPLES = [PUBTATOR, "肺 B-x\n炎 I-x\n\n好 O\n", '[{"text": "肺炎", "label": [[0, 2, "x"]]}]']


def test_a_folder_may_mix_formats(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    for name, sample in zip(["a.txt", "b.CONLL", "more/c.json"], SAMPLES, strict=True):
        (tmp_path / name).write_text(sample, encoding="utf-8")
    (tmp_path / "LICENSE").write_text("Free to use.")
    assert [len(each.spans) for each in read_corpus(tmp_path)] == [2, 0, 1, 0, 1]
    assert "LICENSE" in caplog.text


def test_a_linked_folder_is_read(tmp_path):
    for name in ("corpus", "elsewhere"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(SAMPLES[2], encoding="utf-8")
    (tmp_path / "corpus/more").symlink_to(tmp_path / "elsewhere")
    assert len(read_corpus(tmp_path / "corpus")) == 2


@pytest.mark.parametrize("content", ["", "\ufeff\n \n", "[]"])
def test_an_empty_corpus_is_refused(read, content):
    with pytest.raises(MnerError, match="holds no documents"):
        read(content)


@given(st.sampled_from(SAMPLES), st.integers(0, 60), st.integers(0, 3), st.text('\t\n 0-|"[{}x'))
def test_a_damaged_file_gives_sound_spans_or_a_message(read, sample, place, cut, noise):
    with contextlib.suppress(MnerError):
        for document in read(sample[:place] + noise + sample[place + cut :]):
            for span in set(document.spans) - document.misplaced:
                assert span.label
                assert 0 <= span.start < span.end <= len(document.text)


def test_two_published_copies_of_a_corpus_agree(corpora):
    def contents(name):
        return [(each.text, sorted(each.spans)) for each in read_corpus(corpora / name)]

    assert contents("cehrner/test.txt") == contents("cehrner/test.jsonl")


@pytest.mark.parametrize(
    ("name", "documents", "entities", "discontinuous", "misplaced"),
    [
        ("ncbi-disease/test.tsv", 940, 960, 0, 0),
        ("ncbi-disease/pubtator/test.txt", 100, 960, 0, 0),
        ("tcm/test.txt", 658, 1529, 0, 0),
        ("ruijin/test", 77, 31792, 0, 2),
        ("maccrobat/test", 15, 2044, 3, 0),
    ],
)
def test_public_corpora(corpora, name, documents, entities, discontinuous, misplaced):
    read = read_corpus(corpora / name)
    assert len(read) == documents
    assert sum(len(each.entities) for each in read) == entities
    assert sum(len(each.discontinuous) for each in read) == discontinuous
    assert sum(len(each.misplaced) for each in read) == misplaced
