"""A tiny `transformers` encoder of each family, with random weights and its kind of tokenizer."""

import json
import string

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from tests.taggers import tiny_tokenizer
from tests.training.corpus import documents

HAN = sorted({each for document in documents(40) for each in document.text if each > "\u2e80"})
WORDS = ["Aspirin", "aspirin", "mg", "for", "pain"]
CHARACTERS = [*string.ascii_letters, *string.digits, *".,/", *HAN]
ENDS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def word_pieces():
    return tiny_tokenizer("".join(CHARACTERS).lower())


def byte_pieces():
    trained = ByteLevelBPETokenizer()
    texts = [" ".join(WORDS * 2), *WORDS, *HAN]
    trained.train_from_iterator(texts, 600, 1, show_progress=False, special_tokens=ENDS)
    model = json.loads(trained.to_str())["model"]
    merges = list(map(tuple, model["merges"]))
    return transformers.RobertaTokenizer(vocab=model["vocab"], merges=merges, add_prefix_space=True)


def sentence_pieces():
    pieces = [*ENDS, "▁", *CHARACTERS, *(f"▁{word}" for word in WORDS), "mg"]
    return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])


def albert_pieces():
    pieces = ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]", "▁", *CHARACTERS, "▁aspirin", "mg"]
    lower = [piece for piece in pieces if piece not in string.ascii_uppercase]
    return transformers.AlbertTokenizer(vocab=[(piece, -1.0) for piece in lower])


SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 66,
}
BERT = SIZES | {"intermediate_size": 20}
ROBERTA = BERT | {"type_vocab_size": 1, "layer_norm_eps": 1e-2}
DISTILBERT = SIZES | {"hidden_dim": 20}
GROUPS = {"num_hidden_layers": 5, "num_hidden_groups": 2, "inner_group_num": 2}
# The `model_type`, the config and the tokenizer.
FAMILIES = {
    "albert": ("albert", BERT | {"embedding_size": 8}, albert_pieces),
    "albert with groups": ("albert", BERT | GROUPS | {"hidden_act": "relu"}, word_pieces),
    "bert": ("bert", BERT, word_pieces),
    "distilbert": ("distilbert", DISTILBERT | {"activation": "relu"}, word_pieces),
    "sinusoidal": ("distilbert", DISTILBERT | {"sinusoidal_pos_embds": True}, word_pieces),
    "electra": ("electra", BERT | {"embedding_size": 8}, word_pieces),
    "wide electra": ("electra", BERT | {"embedding_size": 16}, word_pieces),
    "roberta": ("roberta", ROBERTA, byte_pieces),
    "roberta with word pieces": ("roberta", ROBERTA | {"pad_token_id": 0}, word_pieces),
    "xlm-r": ("xlm-roberta", ROBERTA, sentence_pieces),
}


def save_encoder(folder, family, tokenizer=None, std=0.5):
    """Saves it under its pre-training head, as on the hub. Returns the encoder and tokenizer."""
    model_type, shape, make_tokenizer = FAMILIES[family]
    tokenizer = tokenizer or make_tokenizer()
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **shape)
    model = transformers.AutoModelForMaskedLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if family != "sinusoidal" or "position" not in name:
            parameter.data += std * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.base_model, tokenizer
