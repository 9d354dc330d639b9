import dataclasses

import pytest
import torch

from mner import MnerError
from mner.corpus.documents import Document, Span
from mner.models.pretrained import convert
from mner.text.pieces import Speller
from mner.training import trainer
from mner.training.metrics import evaluate
from mner.training.recipes import Ingredients, assemble
from mner.training.settings import TrainingSettings
from tests.taggers import tiny_albert, tiny_tokenizer
from tests.training.corpus import documents

TRAIN, DEV = list(documents(40)), list(documents(15, seed=1))


def fit(train=TRAIN, dev=DEV, **settings):
    settings = TrainingSettings(**settings)
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer("".join(each.text for each in TRAIN).lower())
    encoder = convert(tiny_albert(len(tokenizer)), tokenizer.unk_token_id)
    speller = Speller(tokenizer.backend_tokenizer, tokenizer.unk_token_id)
    model = assemble(
        Ingredients(encoder, speller, ["肝脏", "口服"], torch.randn(2, 6)), TRAIN, settings.seed
    )
    before = {
        name: weight.clone() for name, weight in model.named_parameters() if weight.requires_grad
    }
    epochs = []
    best = trainer.Trainer(model, train, dev, settings).run(on_epoch=epochs.append)
    return model, best, epochs, before


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_model_learns_from_nothing_and_every_stage_takes_part(monkeypatch, precision):
    monkeypatch.setattr(trainer, "fastest_precision", lambda device: precision)
    model, best, _, before = fit(epochs=8, weight_decay=0)
    assert best.dev.micro.f1 > 0.9
    assert [name for name in before if torch.equal(before[name], model.get_parameter(name))] == []


def test_the_seed_decides_the_run():
    first, again, other = (fit(epochs=1, seed=seed)[0].emit.weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_training_stops_early_and_goes_back_to_its_best_epoch(monkeypatch):
    reports, weights = [], []

    def falling_after_the_second(model, dev):
        weights.append(model.emit.weight.clone())
        reports.append(evaluate(model, dev if len(weights) == 2 else [Document("", DEV[0].spans)]))
        return reports[-1]

    monkeypatch.setattr(trainer, "evaluate", falling_after_the_second)
    model, best, epochs, _ = fit(epochs=20, patience=2)
    assert (best.number, len(epochs)) == (2, 4)
    assert torch.equal(model.emit.weight, weights[1])


def test_a_collapse_to_all_o_is_a_warning(caplog):
    unlabelled = [dataclasses.replace(each, spans=()) for each in TRAIN]
    fit([*unlabelled * 3, Document("无", (Span(0, 1, "organ"),))], epochs=2)
    assert "collapsed to all O" in caplog.text


def test_a_corpus_without_entities_is_refused():
    with pytest.raises(MnerError, match="no entities"):
        fit([Document("无", ())])
