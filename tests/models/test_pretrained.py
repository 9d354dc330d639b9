import pytest
import torch
from transformers import BertConfig, BertModel, DistilBertConfig, DistilBertModel

from mner import MnerError
from mner.layers.packing import offsets_of
from mner.models.pretrained import convert, load_pretrained
from tests.taggers import tiny_albert, tiny_tokenizer

ENCODERS = {
    "albert": lambda: tiny_albert(30),
    "albert with groups": lambda: tiny_albert(
        30, num_hidden_layers=5, num_hidden_groups=2, inner_group_num=2, hidden_act="relu"
    ),
    "bert": lambda: BertModel(
        BertConfig(
            vocab_size=30,
            hidden_size=16,
            num_hidden_layers=3,
            num_attention_heads=4,
            intermediate_size=20,
        )
    ),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_our_packed_forward_pass_equals_that_of_transformers(name):
    theirs = ENCODERS[name]().eval()
    for parameter in theirs.parameters():
        parameter.data.normal_(std=0.5)
    sequences = [torch.randint(30, (length,)) for length in (9, 1, 40)]
    expected = torch.cat([theirs(ids[None]).last_hidden_state[0] for ids in sequences])
    ours = convert(theirs, unknown_id=1).eval()
    actual = ours(torch.cat(sequences), offsets_of(map(len, sequences)), torch.float32)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_a_saved_encoder_brings_its_tokenizer(tmp_path):
    tokenizer = tiny_tokenizer("肺ct")
    tokenizer.save_pretrained(tmp_path)
    tiny_albert(len(tokenizer)).save_pretrained(tmp_path)
    _, piece_tokenizer = load_pretrained(str(tmp_path))
    spelt = [
        tokenizer.convert_ids_to_tokens(list(ids))
        for ids in piece_tokenizer.encode(["肺", "ct", "炎", ""])
    ]
    assert spelt == [["肺"], ["c", "##t"], ["[UNK]"], ["[UNK]"]]


def test_other_encoders_are_refused_by_name():
    config = DistilBertConfig(vocab_size=9, dim=4, n_layers=1, n_heads=1, hidden_dim=4)
    with pytest.raises(MnerError, match="ALBERT or a BERT, not distilbert"):
        convert(DistilBertModel(config), unknown_id=1)


def test_a_folder_that_holds_no_encoder_is_one_clear_line(tmp_path):
    with pytest.raises(MnerError, match=r"^cannot load the encoder [^\n]*$"):
        load_pretrained(str(tmp_path))
