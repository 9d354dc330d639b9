"""Small models with random weights, in each shape that the engine runs."""

import torch

from mner.layers.encoder import Encoder
from mner.layers.settings import EncoderSettings
from mner.models.architectures import build_model
from mner.models.calibration import Calibration
from mner.models.config import HeadConfig, ModelConfig, build_featurizer
from mner.models.settings import ARCHITECTURES
from mner.records import Kind
from mner.text.pieces import PieceTokenizer
from tests.taggers import tiny_tokenizer

LETTERS = "甲乙丙ab1"
WORDS = ["甲乙", "乙", "ab", "丙丙甲"]
SMALL = {"window": 24, "margin": 2, "word_width": 5, "recurrent_width": 7}
ABS_HDL = {"attention_width": 14, "heads": 2, "band": 3, "soft_attention_width": 3}


def random_model(architecture="abs-hdl", encoder=None, words=WORDS, **settings):
    tokenizer = tiny_tokenizer(LETTERS)
    shape = {
        "vocabulary": len(tokenizer),
        "unknown_id": tokenizer.unk_token_id,
        "positions": 24,
        "embedding_width": 10,
        "is_factorised": True,
        "width": 18,
        "heads": 3,
        "feed_forward_width": 21,
        "passes": [0, 0, 1],
        "activation": "gelu",
        "norm_epsilon": 1e-3,
        "dropout": 0,
    }
    sizes = SMALL | (ABS_HDL if architecture == "abs-hdl" else {})
    config = ModelConfig(
        architecture=architecture,
        language="",
        heads={
            "mentions": HeadConfig(labels=("x", "y"), calibration=Calibration(0.7, 0.2)),
            "other": HeadConfig(labels=("z",)),
        },
        kinds={"x": Kind.DRUG, "y": Kind.TEST},
        settings=ARCHITECTURES[architecture](**sizes | settings),
        encoder=EncoderSettings(**shape | (encoder or {})),
    )
    pieces = PieceTokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token_id)
    model = build_model(config, build_featurizer(config, words, pieces), Encoder(config.encoder))
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    for name in config.heads:
        model.head(name).crf.scores.data[:, 2::2] -= 2  # against I, so that there are many spans
    return model.eval()
