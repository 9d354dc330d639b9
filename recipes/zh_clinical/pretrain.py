"""Pre-trains the small ALBERT to imitate BERT-base's hidden states and saves it.

The labelled corpora are too small to teach an encoder Chinese. The teacher reads the text once,
and the student then makes many cheap passes over the stored states.
"""

import math
import random
import sys
from collections import Counter
from pathlib import Path

import torch
from rich.progress import track
from torch import Tensor, nn
from transformers import AlbertConfig, AlbertModel, BertTokenizer

from mner.text.folding import fold
from mner.text.pieces import Speller
from mner.text.tokens import tokenize
from recipes.zh_clinical.sources import pretraining_texts
from recipes.zh_clinical.teacher import Teacher, batches, mixed_precision, padded, principal_axes

WINDOW = 256
EMBEDDING_WIDTH = 128
STATE_WIDTH = 256
EPOCHS = 14
LEARNING_RATE = 2e-3


def pretrain(data: Path, output: Path) -> None:
    torch.manual_seed(0)
    random.seed(0)
    teacher = Teacher()
    texts = [tokenize(text)[0].forms for text in pretraining_texts(data)]
    teacher_ids = _vocabulary(teacher, texts)
    pieces = [str(teacher.speller.tokenizer.id_to_token(piece_id)) for piece_id in teacher_ids]
    tokenizer = BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})
    speller = Speller(tokenizer.backend_tokenizer, tokenizer.unk_token_id)
    passages = [passage for forms in texts for passage in _passages(forms, speller)]

    to_teacher = torch.tensor(teacher_ids)
    states = teacher.states([to_teacher[passage] for passage in passages], STATE_WIDTH)
    student = _student(teacher.embeddings[to_teacher])
    _imitate(student, passages, states)
    student.save_pretrained(output)
    tokenizer.save_pretrained(output)


def _vocabulary(teacher: Teacher, texts: list[list[str]]) -> list[int]:
    """The special pieces, single characters that survive folding, and longer pieces in use."""
    used = Counter(
        piece_id for forms in texts for ids in teacher.speller.spell(forms) for piece_id in ids
    )

    def is_kept(piece: str, piece_id: int) -> bool:
        letters = piece.removeprefix("##") or piece
        can_occur = fold(letters) == letters and (letters == piece or letters.isascii())
        is_special = piece in ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
        return is_special or used[piece_id] >= 3 or (len(letters) == 1 and can_occur)

    vocabulary = teacher.speller.tokenizer.get_vocab()
    return sorted(piece_id for piece, piece_id in vocabulary.items() if is_kept(piece, piece_id))


def _passages(forms: list[str], speller: Speller) -> list[Tensor]:
    ids = [piece_id for pieces in speller.spell(forms) for piece_id in pieces]
    return [
        torch.tensor([speller.opening_id, *ids[start : start + WINDOW - 2], speller.closing_id])
        for start in range(0, len(ids), WINDOW - 2)
    ]


def _student(teacher_embeddings: Tensor) -> AlbertModel:
    config = AlbertConfig(
        vocab_size=len(teacher_embeddings),
        embedding_size=EMBEDDING_WIDTH,
        hidden_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=1024,
        hidden_act="gelu",
        max_position_embeddings=WINDOW,
        type_vocab_size=1,
        initializer_range=0.04,
    )
    student = AlbertModel(config, add_pooling_layer=False)
    mean, axes = principal_axes(teacher_embeddings, EMBEDDING_WIDTH)
    words = (teacher_embeddings - mean) @ axes
    # Sinusoids make "the next piece" a linear map, which random positions take long to learn.
    angles = torch.arange(WINDOW)[:, None] * torch.logspace(0.3, -2, EMBEDDING_WIDTH // 8)
    positions = torch.cat([angles.sin(), angles.cos()], dim=1)
    with torch.no_grad():
        student.embeddings.word_embeddings.weight.copy_(0.2 * words / words.std())
        student.embeddings.position_embeddings.weight.zero_()[:, -positions.shape[1] :] = (
            0.4 * positions
        )
    return student


def _imitate(student: AlbertModel, passages: list[Tensor], states: list[Tensor]) -> None:
    head = nn.Linear(student.config.hidden_size, STATE_WIDTH)
    parameters = [*student.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    groups = batches(passages, budget=2048)
    steps = EPOCHS * len(groups)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 300, 1 - step / steps)
    )
    for epoch in range(1, EPOCHS + 1):
        random.shuffle(groups)
        losses = []
        for group in track(groups, f"epoch {epoch}", transient=True):
            ids, present = padded([passages[index] for index in group])
            with mixed_precision():
                hidden = student(ids, attention_mask=present).last_hidden_state
                guess = head(hidden[present])
            wanted = torch.cat([states[index] for index in group])
            loss = nn.functional.mse_loss(guess.float(), wanted.float())
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: unexplained variance {math.fsum(losses) / len(losses):.3f}")


if __name__ == "__main__":
    pretrain(Path(sys.argv[1]), Path(sys.argv[2]))
