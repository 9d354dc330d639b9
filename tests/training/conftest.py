import pytest
import torch

from tests.taggers import tiny_albert, tiny_tokenizer
from tests.training.corpus import documents


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a `transformers` encoder with random weights."""
    folder = tmp_path_factory.mktemp("albert")
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer("".join(each.text for each in documents(40)).lower())
    for part in (tokenizer, tiny_albert(len(tokenizer))):
        part.save_pretrained(folder)
    return str(folder)
