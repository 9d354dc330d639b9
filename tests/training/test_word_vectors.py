import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors

from mner import MnerError
from mner.text.lexicon import Lexicon
from mner.text.tokens import tokenize
from mner.training import word_vectors
from tests.training.corpus import MENTIONS, documents

TEXTS = [tokenize(each.text)[0] for each in documents(400)]


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin"])
def test_word2vec_files_are_read_as_gensim_wrote_them(tmp_path, name):
    theirs = KeyedVectors(3)
    theirs.add_vectors(["肝脏", "口服", "ct"], np.random.default_rng(0).normal(size=(3, 3)))
    theirs.save_word2vec_format(tmp_path / name, binary=name.endswith("bin"))
    assert word_vectors.is_word2vec(tmp_path / name)
    words, vectors = word_vectors.read_word2vec(tmp_path / name, "utf-8")
    centred = theirs.vectors - theirs.vectors.mean(axis=0)
    assert words == ["肝脏", "口服", "ct"]
    torch.testing.assert_close(vectors, torch.tensor(centred / centred.std()))


def test_a_word2vec_file_that_lost_a_row_is_refused(tmp_path):
    (tmp_path / "cut.txt").write_text("2 2\n肝脏 1 2\n", "utf-8")
    with pytest.raises(MnerError, match="do not match its first line"):
        word_vectors.read_word2vec(tmp_path / "cut.txt", "utf-8")


@pytest.mark.parametrize(
    "saved",
    [
        "肝脏\nvitamin b1\n",
        "\ufeff肝脏\r\n\r\nvitamin b1\r\n",
        "肝脏\t12\nvitamin b1\t3",
        "肝脏 12 n\nvitamin b1 3 n",
        '"肝脏",12\n"vitamin b1",3',
    ],
)
def test_a_word_list_may_have_more_columns(tmp_path, saved):
    (tmp_path / "words").write_bytes(saved.encode())
    assert word_vectors.read_word_list(tmp_path / "words", "utf-8") == ["肝脏", "vitamin b1"]


def test_words_are_found_in_plain_text():
    words = set(map(word_vectors.join_forms, word_vectors.cohesive_ngrams(TEXTS)))
    assert {"阿司匹林", "甲状腺", "布洛芬"} <= words
    assert not any("。" in word for word in words)


def test_words_of_like_use_get_like_vectors():
    words = [*MENTIONS["organ"], *MENTIONS["remedy"]]
    vectors = word_vectors.train_vectors(Lexicon(words), TEXTS, width=16, seed=0)
    nearest = torch.cdist(vectors, vectors).fill_diagonal_(torch.inf).argmin(dim=1)
    assert (nearest // 4).tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
