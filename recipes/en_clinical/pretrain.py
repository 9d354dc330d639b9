"""Shrinks the teacher of en-clinical to two layers, which learn to do the work of its twelve."""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from mner.batching import in_batches
from mner.layers.encoder import Encoder
from mner.layers.linear import Linear
from mner.models.architectures import build_model
from mner.models.backbone import EncoderBackbone
from mner.models.config import build_featurizer
from mner.models.storage import load_model, save_model
from mner.text.tokens import Tokens, tokenize
from recipes.en_clinical.sources import TERMS, abstracts, case_reports
from recipes.imitation import imitate, passages_of
from recipes.teacher import Teacher, principal_axes

PIECES = 17_000
EMBEDDING_WIDTH = 160
WINDOW = 256
EPOCHS = 6
# The teacher reads passages of each of these lengths, as records are of many.
PASSAGE_LENGTHS = (24, 160)


def pretrain(data: Path, teacher_folder: Path, output: Path) -> None:
    torch.manual_seed(0)
    random.seed(0)
    large = load_model(teacher_folder)
    assert isinstance(large.backbone, EncoderBackbone)
    assert large.featurizer.piece_tokenizer
    teacher = Teacher(large.backbone.encoder, large.featurizer.piece_tokenizer)
    reports = [tokenize(document.text)[0] for document in case_reports(data, "train")]
    sentences = [tokenize(document.text)[0] for document in abstracts(data)]
    terms = [tokenize(term)[0] for term in TERMS.words]

    piece_tokenizer, to_teacher = teacher.restrict_vocabulary(
        _pieces(teacher, reports + sentences + terms)
    )
    passages = passages_of(sentences + terms, piece_tokenizer, WINDOW)
    for length in PASSAGE_LENGTHS:
        passages += passages_of(reports, piece_tokenizer, length)
    examples = [
        example
        for batch in in_batches(passages, len, 1024)
        for example in zip(batch, _states(teacher, [to_teacher[ids] for ids in batch]), strict=True)
    ]
    student = _student(teacher.encoder, to_teacher, piece_tokenizer.unknown_id)
    imitate(student, nn.Identity(), examples, EPOCHS, 8e-4)

    settings = replace(large.config.settings, piece_dropout=0.1)
    config = replace(large.config, settings=settings, encoder=student.settings)
    featurizer = build_featurizer(config, large.featurizer.lexicon.words, piece_tokenizer)
    small = build_model(config, featurizer, student)
    others = {name: each for name, each in large.state_dict().items() if "encoder." not in name}
    small.load_state_dict(others | student.state_dict(prefix="backbone.encoder."))
    save_model(small, output)


def _states(teacher: Teacher, passages: Sequence[Tensor]) -> Sequence[Tensor]:
    states: Sequence[Tensor] = teacher.states(passages).half().split(list(map(len, passages)))
    return states


def _pieces(teacher: Teacher, texts: Sequence[Tokens]) -> list[str]:
    """Returns the pieces in use, then the commonest others, which have the lowest ids."""
    used = {
        piece
        for text in texts
        for ids in teacher.piece_tokenizer.encode(text.forms)
        for piece in ids
    }

    def rank(piece: str) -> tuple[bool, bool, int]:
        is_special = piece in ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
        is_letter = piece.isascii() and len(piece.removeprefix("##")) == 1
        is_needed = is_special or is_letter or teacher.piece_ids[piece] in used
        is_useless = piece.startswith("[unused") or not piece.isascii()
        return not is_needed, is_useless, teacher.piece_ids[piece]

    return sorted(teacher.piece_ids, key=rank)[:PIECES]


@torch.no_grad()
def _student(large: Encoder, to_teacher: Tensor, unknown_id: int) -> Encoder:
    """Returns the teacher's first two layers, over the main directions of its embeddings."""
    settings = replace(
        large.settings,
        vocabulary=len(to_teacher),
        unknown_id=unknown_id,
        positions=WINDOW,
        embedding_width=EMBEDDING_WIDTH,
        is_factorised=True,
        passes=[0, 1],
        dropout=0.0,
    )
    student = Encoder(settings)
    student.layers.load_state_dict(large.layers[:2].state_dict())
    pieces, positions = large.pieces.weight[to_teacher], large.positions.weight[:WINDOW]
    places = torch.randint(WINDOW, (len(pieces),))
    _, axes = principal_axes(pieces + positions[places], EMBEDDING_WIDTH)
    student.pieces.weight.copy_((pieces - pieces.mean(dim=0)) @ axes)
    student.positions.weight.copy_((positions - positions.mean(dim=0)) @ axes)
    narrow = student.norm(student.pieces.weight + student.positions.weight[places])
    wide = large.norm(pieces + positions[places])
    assert isinstance(student.widen, Linear)
    student.widen.weight.copy_((torch.linalg.pinv(narrow, rtol=1e-3) @ (wide - wide.mean(0))).T)
    student.widen.bias.copy_(wide.mean(dim=0))
    return student


if __name__ == "__main__":
    pretrain(*map(Path, sys.argv[1:]))
