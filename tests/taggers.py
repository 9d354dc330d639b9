"""Models for tests that must not depend on trained weights."""

import threading

import torch
from transformers import AlbertConfig, AlbertModel, BertTokenizer

from mner.extractor import Extractor
from mner.models.serving import TorchTagger
from mner.models.tagger import Tagger
from mner.records import ModelInfo
from mner.text.tokens import tokenize

TERMS = {
    "慢性阻塞性肺疾病": "disease",
    "肺炎": "disease",
    "COPD": "disease",
    "咳嗽": "symptom",
    "头痛": "symptom",
}
POISON = "毒"


class DictionaryTagger(Tagger):
    """Finds a term wherever a window shows all of it, and nowhere else. It fails on `POISON`."""

    def __init__(self, capacity=48, margin=8):
        super().__init__(["disease", "symptom"], lowercase=True, capacity=capacity, margin=margin)
        self.terms = [
            (tokenize(term)[0].forms, 1 + 2 * self.labels.index(label))
            for term, label in TERMS.items()
        ]
        self.widest_window = 0

    def piece_counts(self, tokens):
        return [min(len(form), 4) for form in tokens.forms]

    def forward(self, windows):
        tags = [tag for window in windows for tag in self._tags(window)]
        return 20.0 * torch.nn.functional.one_hot(torch.tensor(tags), self.crf.tags)

    def _tags(self, window):
        if POISON in window.forms:
            raise ValueError("".join(window.forms))
        self.widest_window = max(self.widest_window, sum(self.piece_counts(window)))
        tags = [0] * len(window)
        for forms, begin in self.terms:
            for start, form in enumerate(window.forms):
                if form == forms[0] and window.forms[start : start + len(forms)] == forms:
                    tags[start : start + len(forms)] = [begin] + [begin + 1] * (len(forms) - 1)
        return tags


class ObservedExtractor(Extractor):
    """Notes the ids in each batch, and holds the model while `running` is clear."""

    def __init__(self):
        tagger = DictionaryTagger(capacity=256)
        super().__init__([(ModelInfo("dictionary", tagger.labels, "1"), TorchTagger(tagger))])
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
