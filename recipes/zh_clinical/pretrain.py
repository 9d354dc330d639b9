"""Makes an untrained zh-clinical: its lexicon, and an ALBERT that imitates BERT-base Chinese."""

import random
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from mner.clinical.kinds import guess_kind
from mner.layers.encoder import Encoder
from mner.layers.linear import Linear
from mner.layers.settings import EncoderSettings
from mner.models.architectures import build_model
from mner.models.config import HeadConfig, ModelConfig, build_featurizer
from mner.models.pretrained import load_pretrained
from mner.models.settings import AbsHdlSettings
from mner.models.storage import save_model
from mner.tagger import MENTIONS
from mner.text.folding import fold
from mner.text.tokens import Tokens, tokenize
from recipes.imitation import imitate, passages_of
from recipes.teacher import Teacher, principal_axes
from recipes.zh_clinical.lexicon import lexicon_of
from recipes.zh_clinical.sources import TERMS, pretraining_texts

TEACHER = "google-bert/bert-base-chinese"
# The last layers serve BERT's own pre-training task more than they describe the text.
TEACHER_LAYERS = 9
WINDOW = 256
EMBEDDING_WIDTH = 128
WIDTH = 256
EPOCHS = 14


def pretrain(data: Path, output: Path) -> None:
    torch.manual_seed(0)
    random.seed(0)
    teacher = Teacher(*load_pretrained(TEACHER))
    bert = teacher.encoder
    bert.settings = replace(bert.settings, passes=list(range(TEACHER_LAYERS)))
    texts = [tokenize(text)[0] for text in pretraining_texts(data)]
    words, vectors = lexicon_of(data, texts, teacher)

    piece_tokenizer, to_teacher = teacher.restrict_vocabulary(_pieces(teacher, texts))
    passages = passages_of(texts, piece_tokenizer, WINDOW)
    states = teacher.main_states([to_teacher[passage] for passage in passages], WIDTH)
    albert = _student(bert.pieces.weight[to_teacher], piece_tokenizer.unknown_id)
    imitate(albert, Linear(WIDTH, WIDTH), list(zip(passages, states, strict=True)), EPOCHS, 2e-3)

    config = ModelConfig(
        architecture="abs-hdl",
        language="zh",
        heads={MENTIONS: HeadConfig(labels=tuple(TERMS.labels))},
        kinds={label: guess_kind(label) for label in TERMS.labels},
        settings=AbsHdlSettings(),
        encoder=albert.settings,
    )
    model = build_model(config, build_featurizer(config, words, piece_tokenizer), albert)
    model.backbone.word_vectors.weight.copy_(vectors)
    save_model(model, output)


def _pieces(teacher: Teacher, texts: Sequence[Tokens]) -> list[str]:
    """Returns the special pieces, single characters that survive folding, and pieces in use."""
    used = Counter(
        piece
        for text in texts
        for ids in teacher.piece_tokenizer.encode(text.forms)
        for piece in ids
    )

    def is_kept(piece: str) -> bool:
        letters = piece.removeprefix("##") or piece
        can_occur = fold(letters) == letters and (letters == piece or letters.isascii())
        is_special = piece in ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
        return (
            is_special or used[teacher.piece_ids[piece]] >= 3 or (len(letters) == 1 and can_occur)
        )

    return sorted(filter(is_kept, teacher.piece_ids), key=teacher.piece_ids.__getitem__)


@torch.no_grad()
def _student(embeddings: Tensor, unknown_id: int) -> Encoder:
    settings = EncoderSettings(
        vocabulary=len(embeddings),
        unknown_id=unknown_id,
        positions=WINDOW,
        embedding_width=EMBEDDING_WIDTH,
        is_factorised=True,
        width=WIDTH,
        heads=4,
        feed_forward_width=1024,
        passes=[0, 0],
        activation="gelu",
        norm_epsilon=1e-12,
        dropout=0.0,
    )
    student = Encoder(settings)
    for module in student.modules():
        if isinstance(module, Linear):
            nn.init.normal_(module.weight, std=0.04)
            nn.init.zeros_(module.bias)
    mean, axes = principal_axes(embeddings, EMBEDDING_WIDTH)
    pieces = (embeddings - mean) @ axes
    student.pieces.weight.copy_(0.2 * pieces / pieces.std())
    # Sinusoids make "the next piece" a linear map, which random positions take long to learn.
    angles = torch.arange(WINDOW)[:, None] * torch.logspace(0.3, -2, EMBEDDING_WIDTH // 8)
    positions = torch.cat([angles.sin(), angles.cos()], dim=1)
    student.positions.weight.zero_()[:, -positions.shape[1] :] = 0.4 * positions
    return student


if __name__ == "__main__":
    pretrain(*map(Path, sys.argv[1:]))
