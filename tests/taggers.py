"""Models for tests that must not depend on trained weights."""

import threading

import numpy as np
import torch
from transformers import AlbertConfig, AlbertModel, BertTokenizer

from mner.extractor import Extractor
from mner.models.backbone import Backbone
from mner.models.config import HeadConfig, ModelConfig
from mner.models.model import Model
from mner.models.serving import TorchTagger
from mner.models.settings import TextCnnSettings
from mner.records import Kind, ModelInfo
from mner.tagger import MENTIONS
from mner.text.features import SPECIAL_PIECES, Featurizer
from mner.text.lexicon import Lexicon

TERMS = {
    "慢性阻塞性肺疾病": "disease",
    "肺炎": "disease",
    "COPD": "disease",
    "咳嗽": "symptom",
    "头痛": "symptom",
}
LABELS = ("disease", "symptom")
POISON = "毒"


class LetterPieces:
    """Gives a token a piece for each of its first four characters. It fails on `POISON`."""

    opening_id = closing_id = 0

    def encode(self, forms):
        if POISON in forms:
            raise ValueError("".join(forms))
        return [(0,) * min(len(form), 4) for form in forms]


class DictionaryBackbone(Backbone):
    """Gives each token its tag as a one-hot vector, from the terms that its window shows whole."""

    output_width = 1 + 2 * len(LABELS)
    widest_window = 0

    def forward(self, features):
        widest = np.diff(features.pieces.offsets).max() - SPECIAL_PIECES
        self.widest_window = max(self.widest_window, widest)
        words, labels = features.words, list(TERMS.values())
        starts = words.starts + features.offsets[:-1].repeat(np.diff(words.offsets))
        tags = np.zeros(len(features.gaps), np.int64)
        for word, start, length in zip(words.ids, starts, words.lengths, strict=True):
            tags[start : start + length] = 2 + 2 * LABELS.index(labels[word])
            tags[start] -= 1
        return torch.eye(self.output_width)[tags]


def dictionary_model(capacity=48, margin=8, **changes):
    """Finds a term wherever a window shows all of it, and nowhere else."""
    fields = {
        "architecture": "dictionary",
        "language": "",
        "heads": {MENTIONS: HeadConfig(labels=LABELS)},
        "kinds": {label: Kind(label) for label in LABELS},
        "settings": TextCnnSettings(),
    }
    config = ModelConfig(**fields | changes)
    featurizer = Featurizer(
        lowercase=True,
        capacity=capacity,
        margin=margin,
        lexicon=Lexicon(list(TERMS)),
        piece_tokenizer=LetterPieces(),
        matches_words=True,
    )
    model = Model(config, featurizer, DictionaryBackbone(config.settings, featurizer.lexicon))
    emit = model.head(MENTIONS).emit
    emit.load_state_dict({"weight": 20 * torch.eye(emit.in_features), "bias": 0 * emit.bias})
    return model


class DictionaryTagger(TorchTagger):
    """`dictionary_model` behind the `Tagger` protocol."""

    def __init__(self, language=""):
        super().__init__(dictionary_model(capacity=256, language=language))


class ObservedExtractor(Extractor):
    """Notes the ids in each batch, and holds the model while `running` is clear."""

    def __init__(self):
        super().__init__([(ModelInfo("dictionary", LABELS, "1"), DictionaryTagger())])
        self.batches = []
        self.running = threading.Event()
        self.running.set()

    def answer_batch(self, requests):
        self.batches.append([request.record.id for request in requests])
        assert self.running.wait(60)
        return super().answer_batch(requests)


def tiny_tokenizer(characters):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(characters))]
    pieces += [f"##{piece}" for piece in pieces[5:] if piece.isascii()]
    return BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})


def tiny_albert(vocabulary, **changes):
    sizes = {"embedding_size": 8, "hidden_size": 16, "intermediate_size": 24}
    shape = {"num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 64}
    return AlbertModel(AlbertConfig(vocab_size=vocabulary, **sizes | shape | changes))
