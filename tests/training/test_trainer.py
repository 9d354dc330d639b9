import dataclasses
import json
import re

import pytest
import torch

from mner import MnerError
from mner.corpus.documents import Document
from mner.models.storage import load_model
from mner.spans import Span
from mner.training import trainer
from mner.training.batches import Batches
from mner.training.metrics import drop_below, predict, score
from tests.training.runs import DEV, TRAIN, prepared


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_model_learns_from_nothing_in_either_precision(monkeypatch, tmp_path, encoder, precision):
    monkeypatch.setattr(trainer, "fastest_precision", lambda device: precision)
    run, model = prepared(tmp_path, encoder, "training.epochs=8")
    assert run.fit(model).trained.micro.f1 > 0.9
    assert model.backbone.precision == torch.float32


def test_the_seed_decides_the_run(tmp_path, encoder):
    def trained(seed):
        run, model = prepared(tmp_path, encoder, "training.epochs=1", f"training.seed={seed}")
        run.fit(model)
        return model.head("mentions").emit.weight

    first, again, other = map(trained, (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_an_epoch_of_two_passes_reads_what_two_epochs_would(tmp_path, encoder):
    def read(passes, epochs):
        run, model = prepared(tmp_path, encoder, f"training.passes_per_epoch={passes}")
        batches = Batches(TRAIN, model.featurizer, run.recipe.training)
        return [
            [passage.tokens.forms for passage in batch]
            for epoch in epochs
            for batch in batches.of_epoch(epoch)
        ]

    assert read(passes=2, epochs=[2]) == read(passes=1, epochs=[3, 4]) != read(2, epochs=[1])


def test_a_model_that_separates_lines_is_shown_no_hard_wrap(tmp_path, encoder):
    changes = ["model.separate_lines=true", "training.augmentation={hard_wrap=1, add_list=0}"]
    run, model = prepared(tmp_path, encoder, *changes, "training.augmentation.drop_punctuation=0")
    batches = Batches(TRAIN, model.featurizer, run.recipe.training).of_epoch(1)
    assert {len(list(passage.tokens.lines())) for batch in batches for passage in batch} == {1}


def test_the_cards_minimum_score_gives_the_f1_that_it_promises(monkeypatch, tmp_path, encoder):
    run, model = prepared(tmp_path, encoder, "training.epochs=1")
    gold = {document.text: document.spans for document in DEV}

    def overconfident(text):
        right, wrong = model.config.heads["mentions"].calibration([0.999, 0.92])
        spans = [dataclasses.replace(span, score=right) for span in gold[text]]
        return {"mentions": [Span(0, 1, "organ", wrong), *spans]}

    monkeypatch.setattr(model, "tag", lambda texts: list(map(overconfident, texts)))
    assert run.fit(model).trained.micro.f1 < 0.8
    advice = re.search(
        r"--min-score (.+)` gives the best F1: 100.00,", (tmp_path / "README.md").read_text()
    )
    assert score(drop_below(predict(model, DEV), float(advice[1]))).micro.f1 == 1


def test_training_stops_early_and_goes_back_to_its_best_epoch(monkeypatch, tmp_path, encoder):
    weights = []

    def falling_after_the_third(model, dev):
        weights.append(model.head("mentions").emit.weight.clone())
        return predict(model, dev if len(weights) <= 3 else [Document("", DEV[0].spans)])

    monkeypatch.setattr(trainer, "fastest_precision", lambda device: torch.float32)
    monkeypatch.setattr(trainer, "predict", falling_after_the_third)
    run, model = prepared(tmp_path, encoder, "training.patience=2")
    outcome = run.fit(model)
    history = json.loads((tmp_path / "history.json").read_bytes())
    best = max(reversed(history), key=lambda epoch: epoch["dev_f1"])["epoch"]
    assert best <= 3
    assert len(history) == best + 2
    assert torch.equal(model.head("mentions").emit.weight, weights[best - 1])
    assert outcome.trained == score(predict(load_model(tmp_path), DEV))


def test_a_collapse_to_all_o_is_a_warning(caplog, tmp_path, encoder):
    unlabelled = [dataclasses.replace(each, spans=()) for each in TRAIN]
    train = [*unlabelled * 3, Document("无", (Span(0, 1, "organ"),))]
    run, model = prepared(tmp_path, encoder, "training.epochs=2", train=train)
    run.fit(model)
    assert "collapsed to all O" in caplog.text


@pytest.mark.parametrize(
    ("data", "cause"), [("train", "no entities to learn"), ("dev", "the dev set has no entity")]
)
def test_data_without_entities_is_refused(tmp_path, encoder, data, cause):
    run, model = prepared(tmp_path, encoder, **{data: [Document("无", ())]})
    with pytest.raises(MnerError, match=cause):
        run.fit(model)
