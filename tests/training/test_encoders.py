"""Each family of encoders through training, saving and serving, and the check of its vocabulary."""

import pytest
import torch

from mner import MnerError
from mner.corpus.documents import Document
from mner.engine.assembly import build_engine
from mner.engine.tagger import EngineTagger
from mner.models.storage import load_model
from mner.models.weights import read_weights
from mner.spans import Span
from mner.training.assembly import start_run
from mner.training.recipes import load_recipe
from tests.models.encoders import save_encoder
from tests.training.corpus import documents
from tests.training.runs import TRAIN, prepared

SMALL = ["model.recurrent_width=16", "model.word_width=8", "model.dropout=0"]
FAST = [
    "training.epochs=3",
    "training.learning_rate=4e-2",
    "training.encoder_learning_rate=1e-2",
    *(f"training.augmentation.{name}=0" for name in ("short_passage", "hide_token", "add_list")),
]
# With these, the native engine can run each recipe.
NATIVE = {
    "abs-hdl": ["model.attention_width=16", "model.heads=2"],
    "lebert-bilstm-crf": ["model.lexicon_adapter=false", 'model.recurrence="sru"'],
    "bilstm-biaffine": ['model.fusion="first"', 'model.recurrence="sru"'],
}
FAMILIES = ["distilbert", "electra", "roberta", "xlm-r"]
FIRST = (Span(0, 1, "organ"),)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {family: tmp_path_factory.mktemp(family) for family in FAMILIES}
    for family, folder in made.items():
        save_encoder(folder, family, std=0)
    return {family: str(folder) for family, folder in made.items()}


@pytest.mark.parametrize("recipe", NATIVE)
@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_and_both_engines_give_exact_offsets(tmp_path, folders, family, recipe):
    run, model = prepared(tmp_path, folders[family], *SMALL, *FAST, *NATIVE[recipe], name=recipe)
    run.fit(model)
    saved = load_model(tmp_path)
    engine = build_engine(saved.config, saved.featurizer.lexicon, read_weights(tmp_path), "fp32")
    notes = list(documents(10, seed=2))
    # Each character here is longer in UTF-8, in pieces or once folded. The last note is long.
    opening = "😷 Ⅱ\r\n\u200b "
    texts = [note.text for note in notes] + [opening + "".join(note.text for note in notes)]
    found = saved.tag(texts)
    assert EngineTagger(saved.config, saved.featurizer, engine).tag(texts) == found
    gold = {(number, span) for number, note in enumerate(notes) for span in note.spans}
    tagged = {(number, span) for number, each in enumerate(found) for span in each["mentions"]}
    assert len(gold & tagged) >= 0.7 * len(gold)
    quotes = {texts[-1][span.start : span.end] for span in found[-1]["mentions"]}
    assert len(quotes & {notes[number].text[span.start : span.end] for number, span in gold}) >= 4


@pytest.mark.parametrize("recipe", ["lebert-bilstm-crf", "bilstm-biaffine"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_papers_own_layers_train_the_encoder(tmp_path, folders, family, recipe):
    run, model = prepared(tmp_path, folders[family], *SMALL, "training.epochs=1", name=recipe)
    before = model.backbone.encoder.norm.bias.clone()
    run.fit(model)
    assert not load_model(tmp_path).backbone.encoder.norm.bias.equal(before)


def check(folder, train):
    recipe = load_recipe("bilstm-biaffine", [{"encoder": folder}])
    start_run(recipe, train, train, init=None, encoding="utf-8", device=torch.device("cpu"))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_vocabulary_that_spells_the_text_passes_in_silence(folders, family, caplog):
    check(folders[family], TRAIN)
    assert not caplog.messages


@pytest.mark.parametrize("family", ["electra", "xlm-r"])
def test_unknown_tokens_are_warned_of_and_then_refused(folders, family, caplog):
    check(folders[family], [Document("肝脏正常 咳", FIRST)])
    assert caplog.messages[0].startswith("20% of the training tokens are unknown")
    with pytest.raises(MnerError, match=r"^75% of the training tokens are unknown") as caught:
        check(folders[family], [Document("肝咳嗽痰", FIRST)])
    assert (caplog.text + str(caught.value)).isascii()


def test_characters_that_are_spelt_as_bytes_are_warned_of(folders, caplog):
    check(folders["roberta"], [Document("肝咳嗽痰", FIRST)])
    assert caplog.messages[0].startswith("75% of the training tokens are characters")
