"""Pre-trained encoders, against `transformers`, and the folders that researchers really have."""

import json
import sys

import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from mner import MnerError
from mner.layers.packing import offsets_of
from mner.models.config import (
    HeadConfig,
    ModelConfig,
    build_featurizer,
    dump_model_files,
    parse_model_files,
)
from mner.models.pretrained import load_pretrained
from mner.models.settings import AbsHdlSettings, BiaffineSettings
from tests.models.encoders import FAMILIES, WORDS, albert_pieces, save_encoder
from tests.taggers import tiny_tokenizer

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 411577189\n"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def featurizer_of(folder, settings=None, words=()):
    """The featurizer that a model with this encoder has, once it is saved and loaded."""
    encoder, pieces = load_pretrained(str(folder))
    config = ModelConfig(
        architecture="bilstm-biaffine" if settings else "abs-hdl",
        language="",
        heads={"mentions": HeadConfig(labels=())},
        kinds={},
        settings=settings or AbsHdlSettings(),
        encoder=encoder.settings,
    )
    files = dump_model_files(config, build_featurizer(config, words, pieces))
    return parse_model_files(files, folder)[1]


def features_of(featurizer, text):
    return featurizer.whole_batch([featurizer.tokenize(text)[0]])


def spell(featurizer, text):
    tokens, name = featurizer.tokenize(text)[0], featurizer.piece_tokenizer.tokenizer.id_to_token
    return [" ".join(map(name, ids)) for ids in featurizer.encode(tokens)]


def assert_same_states(folder, theirs):
    ours = load_pretrained(str(folder))[0].eval()
    lengths = (9, 1, ours.settings.positions)
    sequences = [torch.randint(5, ours.settings.vocabulary, (length,)) for length in lengths]
    expected = torch.cat([theirs(ids[None]).last_hidden_state[0] for ids in sequences])
    actual = ours(torch.cat(sequences), offsets_of(lengths), torch.float32)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, edit):
    path = folder / "model.safetensors"
    safetensors.torch.save_file(edit(safetensors.torch.load(path.read_bytes())), path)


def remove_tokenizer(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()


def leave_only_vocab(folder, tokenizer, newline="\n", encoding="utf-8"):
    remove_tokenizer(folder)
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding, newline=newline)


def refusal(folder):
    with pytest.raises(MnerError) as caught:
        load_pretrained(str(folder))
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("family", FAMILIES)
def test_our_packed_forward_pass_equals_that_of_transformers(tmp_path, family, caplog):
    assert_same_states(tmp_path, save_encoder(tmp_path, family)[0])
    assert not caplog.messages


@pytest.mark.parametrize("family", ["albert", "bert", "distilbert", "electra", "roberta", "xlm-r"])
def test_piece_ids_equal_those_that_transformers_gives_the_whole_text(tmp_path, family):
    _, theirs = save_encoder(tmp_path, family)
    featurizer = featurizer_of(tmp_path)
    words = [*WORDS, "Zinc", "pain.", "1,2", "mg/d", "肝脏正常"]
    # WordPiece reads `5mg` as one word, and we always read two.
    words += ["5mg", "B1正常"] if featurizer.reads_spaces else []

    @given(st.lists(st.sampled_from(words), min_size=1, max_size=7).map(" ".join))
    def check(text):
        assert features_of(featurizer, text).pieces.ids.tolist() == theirs(text)["input_ids"]

    check()


def test_sentencepiece_marks_only_the_gaps_that_the_text_has(tmp_path):
    save_encoder(tmp_path, "xlm-r")
    featurizer = featurizer_of(tmp_path)
    assert spell(featurizer, "for 5mg\n mg\tmg") == ["▁for", "▁ 5", "mg", "▁mg", "▁mg"]
    assert spell(featurizer, "肝\n脏 正常😷") == ["▁ 肝", "脏", "▁ 正", "常", "<unk>"]


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-r"])
def test_no_text_gives_a_special_piece_and_a_hidden_token_is_unknown(tmp_path, family):
    _, theirs = save_encoder(tmp_path, family)
    featurizer = featurizer_of(tmp_path)
    tokens = featurizer.tokenize("for pain " + " ".join(theirs.all_special_tokens))[0]
    tokens.forms[1] = ""
    pieces = featurizer.encode(tokens)
    assert pieces[1] == (theirs.unk_token_id,)
    assert {each for ids in pieces for each in ids} & set(theirs.all_special_ids) == {*pieces[1]}


def test_a_model_saved_without_the_newer_settings_keeps_its_pieces(tmp_path):
    save_encoder(tmp_path, "albert")
    encoder = load_pretrained(str(tmp_path))[0].settings
    newer = ("reads_spaces", "keeps_case")
    shape = {
        name: getattr(encoder, name) for name in encoder.__struct_fields__ if name not in newer
    }
    config = {"format_version": 1, "architecture": "abs-hdl", "labels": [], "label_aliases": {}}
    files = {
        "config.json": json.dumps(config | {"settings": {}, "encoder": shape}).encode(),
        "lexicon.json": b"[]",
        "tokenizer.json": albert_pieces().backend_tokenizer.to_str().encode(),
    }
    assert spell(parse_model_files(files, tmp_path)[1], "5mg") == ["▁ 5", "▁ mg"]


@pytest.mark.parametrize("family", ["albert with groups", "roberta with word pieces", "electra"])
@pytest.mark.parametrize("saved", [("\n", "utf-8"), ("\r\n", "utf-8-sig")], ids=["unix", "windows"])
def test_any_family_loads_with_only_berts_vocabulary(tmp_path, family, saved):
    leave_only_vocab(tmp_path, save_encoder(tmp_path, family)[1], *saved)
    assert spell(featurizer_of(tmp_path), "肺CT炎") == ["肺", "c ##t", "[UNK]"]


def test_a_tokenizer_file_needs_no_config_to_name_its_class(tmp_path):
    save_encoder(tmp_path, "albert with groups")
    (tmp_path / "tokenizer_config.json").unlink()
    assert spell(featurizer_of(tmp_path), "肺ct") == ["肺", "c ##t"]


def test_a_roberta_loads_with_only_its_vocabulary_and_merges(tmp_path):
    _, theirs = save_encoder(tmp_path, "roberta")
    remove_tokenizer(tmp_path)
    theirs.backend_tokenizer.model.save(str(tmp_path))
    assert spell(featurizer_of(tmp_path), "Aspirin 5mg") == ["ĠAspirin", "Ġ 5", "mg"]


def test_a_bert_under_a_robertas_config_is_a_bert(tmp_path):
    theirs, tokenizer = save_encoder(tmp_path, "bert")
    leave_only_vocab(tmp_path, tokenizer)
    edit_json(tmp_path / "config.json", model_type="roberta")
    assert_same_states(tmp_path, theirs)


def test_distilberts_sinusoids_need_not_be_stored(tmp_path):
    theirs, _ = save_encoder(tmp_path, "sinusoidal")
    edit_weights(tmp_path, lambda old: {key: old[key] for key in old if "position" not in key})
    assert_same_states(tmp_path, theirs)


def cased_tokenizer(**options):
    vocab = {piece: index for index, piece in enumerate([*SPECIAL, "ALL", "all"])}
    return transformers.BertTokenizer(vocab=vocab, **options)


@pytest.mark.parametrize("files", ["all", "vocab.txt", "tokenizer.json"])
def test_a_cased_encoder_keeps_its_case_while_the_lexicon_ignores_it(tmp_path, files):
    _, tokenizer = save_encoder(tmp_path, "bert", cased_tokenizer(do_lower_case=False))
    if files == "vocab.txt":
        leave_only_vocab(tmp_path, tokenizer)
    elif files == "tokenizer.json":
        (tmp_path / "tokenizer_config.json").unlink()
    featurizer = featurizer_of(tmp_path, words=["All"])
    assert spell(featurizer, "ALL all") == ["ALL", "all"]
    assert features_of(featurizer, "ALL all").words.starts.tolist() == [0, 1]


def test_a_cased_encoder_that_asks_for_lower_case_gets_it_with_a_warning(tmp_path, caplog):
    save_encoder(tmp_path, "bert", cased_tokenizer(do_lower_case=True))
    assert spell(featurizer_of(tmp_path, BiaffineSettings()), "ALL") == ["all"]
    assert "set do_lower_case to false" in caplog.text


def test_an_encoder_without_capitals_gets_lower_case_whatever_it_asks_for(tmp_path):
    save_encoder(tmp_path, "bert")
    edit_json(tmp_path / "tokenizer_config.json", do_lower_case=False)
    assert spell(featurizer_of(tmp_path, BiaffineSettings()), "CT") == ["c ##t"]


@pytest.mark.parametrize("family", ["albert", "bert", "roberta", "xlm-r"])
def test_a_folder_with_no_tokenizer_is_refused(tmp_path, family):
    save_encoder(tmp_path, family)
    (tmp_path / "tokenizer.json").unlink()
    assert "it has no tokenizer" in refusal(tmp_path)


def test_a_sentencepiece_model_alone_names_the_library_that_reads_it(tmp_path, monkeypatch):
    save_encoder(tmp_path, "xlm-r")
    (tmp_path / "tokenizer.json").rename(tmp_path / "sentencepiece.bpe.model")
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    assert "pip install sentencepiece" in refusal(tmp_path)


def test_another_models_tokenizer_is_refused_or_warned_of(tmp_path, caplog):
    save_encoder(tmp_path, "bert", tiny_tokenizer("甲乙丙丁"))
    tiny_tokenizer("甲乙丙丁戊").save_pretrained(tmp_path)
    assert "10 pieces but only 9 embeddings" in refusal(tmp_path)
    tiny_tokenizer("").save_pretrained(tmp_path)
    assert "only special pieces" in refusal(tmp_path)
    tiny_tokenizer("甲").save_pretrained(tmp_path)
    load_pretrained(str(tmp_path))
    assert "9 embeddings but only 6 pieces" in caplog.text


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "tagger.backbone."])
@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_weights_under_a_wrappers_names_are_refused(tmp_path, family, prefix):
    save_encoder(tmp_path, family)
    edit_weights(tmp_path, lambda old: {prefix + key: old[key] for key in old})
    message = refusal(tmp_path)
    assert "37 of its 37 weights would be random" in message
    assert f"start with `{prefix}{family}.`" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"num_hidden_layers": 3}, "lacks them, starting with encoder.layer.2.attention"),
        ({"intermediate_size": 24}, "has the shape [20], but its config.json needs [24]"),
        ({"model_type": "electra", "embedding_size": 16}, "start with `bert.`"),
        ({"model_type": "gpt2"}, "DistilBERT, ELECTRA, RoBERTa, XLM-R, not gpt2"),
        ({"hidden_act": "mish"}, "not mish"),
        ({"position_embedding_type": "relative_key"}, "absolute position embeddings"),
        ({"is_decoder": True}, "it is a decoder"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, changes, cause):
    save_encoder(tmp_path, "bert")
    edit_json(tmp_path / "config.json", **changes)
    assert cause in refusal(tmp_path)


def test_layers_that_the_config_leaves_out_are_warned_of(tmp_path, caplog):
    save_encoder(tmp_path, "bert")
    edit_json(tmp_path / "config.json", num_hidden_layers=1)
    assert load_pretrained(str(tmp_path))[0].settings.passes == [0]
    assert "no place for 16 weights" in caplog.text


def test_weights_that_are_not_numbers_are_refused(tmp_path):
    save_encoder(tmp_path, "bert")
    name = "bert.encoder.layer.1.output.dense.bias"
    edit_weights(tmp_path, lambda old: old | {name: old[name] / 0})
    assert "encoder.layer.1.output.dense.bias holds NaN" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin", "vocab.txt"])
def test_a_git_lfs_pointer_or_a_damaged_file_is_refused(tmp_path, name):
    leave_only_vocab(tmp_path, save_encoder(tmp_path, "bert")[1])
    if name.endswith(".bin"):
        (tmp_path / "model.safetensors").unlink()
    (tmp_path / name).write_text(POINTER)
    assert f"{name} is a Git LFS pointer" in refusal(tmp_path)
    (tmp_path / name).write_bytes(b"\xff" * 99)
    assert "missing or damaged" in refusal(tmp_path)


def test_pointers_to_files_that_are_not_read_do_no_harm(tmp_path):
    theirs, _ = save_encoder(tmp_path, "bert")
    for name in ("pytorch_model.bin", "tf_model.h5"):
        (tmp_path / name).write_text(POINTER)
    assert_same_states(tmp_path, theirs)


def test_a_folder_that_holds_no_encoder_is_one_clear_line(tmp_path):
    assert refusal(tmp_path).startswith("cannot load the encoder")
