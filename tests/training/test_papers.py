"""Each paper's model, and each ablation and baseline, trains, saves and serves."""

import pytest
import torch

import mner
from mner.models.settings import ARCHITECTURES
from mner.models.storage import load_model
from mner.text.tokens import tokenize
from mner.training.metrics import evaluate
from tests.training.runs import TRAIN, prepared

VARIANTS = [
    *((name, "") for name in ARCHITECTURES),
    ("abs-hdl", "inter_attention=false"),
    ("abs-hdl", "inter_attention=false recurrence=none"),
    ("abs-hdl", "soft_attention=false piece_dropout=0.1"),
    ("lebert-bilstm-crf", "recurrence=none"),
    ("lebert-bilstm-crf", "lexicon_adapter=false recurrence=none crf=false"),
    ("textcnn-bisru-attention", "self_attention=false textcnn=false recurrence=lstm"),
    ("bilstm-biaffine", "fusion=full-biaffine fusion_width=8"),
    ("bilstm-biaffine", "fusion=attention heads=2"),
    ("bilstm-biaffine", "fusion=mean"),
    ("bilstm-biaffine", "fusion=first recurrence=none crf=false"),
]
TEXTS = ["口服维生素B1后好转。", "痛", "", "检查见左肺正常，予布洛芬治疗。" * 9]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_recipe_fits_forty_sentences_and_is_served(tmp_path, encoder, name):
    run, model = prepared(tmp_path, encoder, "training.epochs=20", name=name)
    run.fit(model)
    assert evaluate(model, TRAIN).micro.f1 >= 0.8
    result = mner.Extractor.load(tmp_path).annotate("口服青霉素后好转。")
    assert [(each.text, each.label) for each in result.entities] == [("青霉素", "remedy")]


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_every_part_learns_and_is_saved_and_ignores_batch_mates(tmp_path, encoder, name, settings):
    changes = [f"model.{each}" for each in settings.split()]
    run, model = prepared(
        tmp_path, encoder, "training.epochs=1", "training.weight_decay=0", *changes, name=name
    )
    learned = {name: each for name, each in model.named_parameters() if each.requires_grad}
    before = {name: each.clone() for name, each in learned.items()}
    run.fit(model)
    assert [name for name in before if torch.equal(before[name], learned[name])] == []

    texts = [tokenize(text, model.featurizer.lowercase)[0] for text in TEXTS]
    loaded = load_model(tmp_path)
    with torch.inference_mode():
        alone = torch.cat([loaded.emissions([text])["mentions"] for text in texts])
        torch.testing.assert_close(model.emissions(texts)["mentions"], alone, atol=1e-4, rtol=1e-4)
