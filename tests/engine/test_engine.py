"""The native engine, against the torch models that define it."""

import dataclasses
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mner import _native
from mner.cancellation import Cancelled, supervised
from mner.engine.assembly import build_engine
from mner.engine.tagger import EngineTagger
from mner.errors import MnerError
from mner.loading import describe_engine, load_tagger
from mner.models.serving import TorchTagger
from mner.models.storage import load_model, save_model
from mner.models.weights import dump_weights, read_weights
from tests.engine.models import LETTERS, random_model
from tests.ops.parity import every_isa

BERT = {"is_factorised": False, "embedding_width": 18, "passes": [0, 1]}
PLAIN_BERT = {"architecture": "lebert-bilstm-crf", "encoder": BERT, "lexicon_adapter": False}
SHAPES = {
    "abs-hdl": {},
    "deep": {"recurrent_layers": 3, "attention_width": 8, "encoder": {"activation": "gelu_new"}},
    "ablated": {"inter_attention": False, "soft_attention": False, "recurrence": "none"},
    "no words": {"words": [], "crf": False, "encoder": {"activation": "relu"}},
    "bert": PLAIN_BERT | {"recurrence": "none"},
    "first piece": {"architecture": "bilstm-biaffine", "fusion": "first", "recurrence": "sru"},
}
TEXTS = ["", "甲", " \n", "甲乙 ab1 abab\n丙丙甲乙?" * 30, "丙 bab 乙乙", "甲乙丙" * 400]


def weights_of(model):
    return {name: each.numpy() for name, each in model.state_dict().items()}


def engine_of(model, kernel="fp32"):
    return build_engine(model.config, model.featurizer.lexicon, weights_of(model), kernel)


def tagger_of(model, kernel="fp32"):
    return EngineTagger(model.config, model.featurizer, engine_of(model, kernel))


def flatten(found):
    return [
        (number, head, span.start, span.end, span.label, span.score)
        for number, heads in enumerate(found)
        for head, spans in heads.items()
        for span in spans
    ]


def assert_same_spans(actual, expected):
    assert actual == expected
    scores = [[row[-1] for row in flatten(found)] for found in (actual, expected)]
    np.testing.assert_allclose(*scores, atol=2e-4)


@every_isa
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_each_shape_gives_torchs_spans_and_scores(isa, shape):
    model = random_model(**shape)
    expected = model.tag(TEXTS)
    assert len(flatten(expected)) > 20
    assert_same_spans(tagger_of(model).tag(TEXTS), expected)


def test_any_texts_give_torchs_spans():
    model = random_model()
    tagger = tagger_of(model)

    @settings(max_examples=25)
    @given(st.lists(st.text(LETTERS + " \n😷", max_size=60), max_size=4))
    def check(texts):
        assert_same_spans(tagger.tag(texts), model.tag(texts))

    check()


@pytest.mark.parametrize("kernel", ["fp32", *_native.int8_kernels()])
@pytest.mark.parametrize("width", [18, 516], ids=["a chunk a thread", "shared chunks"])
def test_a_text_depends_on_no_batch_mate_and_no_thread(kernel, width):
    tagger = tagger_of(random_model(encoder={"width": width, "passes": [0]}), kernel)
    texts = [text[:300] for text in TEXTS]

    def tag_on(threads):
        tagger.use_threads(threads)
        return flatten(tagger.tag(texts)), flatten([tagger.tag([text])[0] for text in texts])

    with ThreadPoolExecutor(3) as callers:
        first, *others = [each for pair in callers.map(tag_on, [1, 2, 5]) for each in pair]
    assert first
    assert all(each == first for each in others)


def test_a_call_is_cancelled_between_windows():
    model = random_model(encoder={"passes": [0] * 4000})
    tagger, asked = tagger_of(model), []

    def stop_at_the_second():
        asked.append(True)
        return len(asked) > 1  # the first is before the native call

    with supervised(stop_at_the_second), pytest.raises(Cancelled):
        tagger.tag(["甲乙丙" * 100_000])
    assert tagger.tag(["甲"])


@pytest.mark.parametrize("value", [-1, 10**6])
@pytest.mark.parametrize(
    "path",
    [
        *["offsets", "gaps", "core_rows", "pieces.offsets", "pieces.ids", "pieces.counts"],
        *["words.offsets", "words.ids", "words.starts", "words.lengths"],
    ],
)
def test_features_out_of_range_are_refused(path, value):
    model = random_model()
    tokens, _ = model.featurizer.tokenize("甲乙 ab")
    owner = features = model.featurizer.whole_batch([tokens])
    *groups, name = path.split(".")
    for group in groups:
        owner = getattr(owner, group)
    getattr(owner, name)[-1] = value
    with pytest.raises(IndexError):
        engine_of(model).tag(features, [0, len(tokens)], 1, lambda: None)


def test_a_weight_of_any_wrong_shape_is_refused():
    model = random_model(recurrent_layers=2, attention_width=8)
    weights, lexicon = weights_of(model), model.featurizer.lexicon
    for name, array in weights.items():
        cuts = [np.delete(array, 0, axis) for axis in range(array.ndim)]
        for wrong in [*cuts, np.stack([array, array])]:
            with pytest.raises((ValueError, LookupError)):
                build_engine(model.config, lexicon, weights | {name: wrong}, "fp32")


def test_features_of_another_model_are_refused():
    model = random_model()
    longer = dataclasses.replace(model.featurizer, capacity=99)
    with pytest.raises(IndexError, match="positions"):
        EngineTagger(model.config, longer, engine_of(model)).tag(["甲" * 50])


@pytest.mark.parametrize("load", [lambda folder: load_tagger(folder, "cpu"), load_model])
def test_damaged_weights_are_refused(tmp_path, load):
    save_model(random_model(), tmp_path)
    file = tmp_path / "weights.safetensors"
    weights, content = read_weights(tmp_path), file.read_bytes()
    file.write_bytes(content[:-400] + bytes(400))
    with pytest.raises(MnerError, match="checksum"):
        load(tmp_path)
    file.write_bytes(dump_weights(weights | {"backbone.stray": np.ones(1, np.float32)}))
    with pytest.raises(MnerError, match=r"damaged.*stray"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("shape", "served_by", "description"),
    [
        ({}, EngineTagger, "native"),
        ({"recurrence": "lstm"}, TorchTagger, "torch, because it has an LSTM"),
        ({"separate_lines": True}, TorchTagger, "torch, because it has the setting separate_lines"),
        ({"repeat_reach": 9}, TorchTagger, "torch, because it has the setting repeat_reach"),
        (PLAIN_BERT | {"lexicon_adapter": True}, TorchTagger, "torch, because it has a lexicon"),
    ],
)
def test_torch_serves_what_the_engine_cannot(tmp_path, shape, served_by, description):
    save_model(random_model(**shape), tmp_path)
    assert isinstance(load_tagger(tmp_path, "cpu"), served_by)
    assert describe_engine(tmp_path).startswith(description)


@pytest.mark.unsanitized
def test_extracting_and_serving_import_no_training_library():
    program = """
import json, sys, mner, mner.cli.main, mner_server.server
assert mner.Extractor.load(device="cpu").annotate("发热三天").entities
print(json.dumps(list(sys.modules)))
"""
    modules = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert not {"torch", "transformers", "gensim", "scipy", "pyarrow", "duckdb"} & set(modules)


@pytest.mark.unsanitized
def test_a_panic_in_the_tokenizer_is_reported_as_damage(tmp_path):
    save_model(random_model(), tmp_path)
    file = tmp_path / "tokenizer.json"
    tokenizer = json.loads(file.read_bytes())
    tokenizer["post_processor"]["single"][0]["SpecialToken"]["id"] = "missing"
    file.write_text(json.dumps(tokenizer))
    with pytest.raises(MnerError, match="damaged"):
        load_tagger(tmp_path, "cpu")


def test_a_band_or_a_word_longer_than_any_window_changes_nothing():
    model = random_model(band=60, words=["甲乙", "丙" * 50])
    assert_same_spans(tagger_of(model).tag(TEXTS), model.tag(TEXTS))


@pytest.mark.unsanitized
def test_a_process_may_fork_and_may_exit_while_a_thread_tags(tmp_path):
    save_model(random_model(encoder={"width": 516, "passes": [0]}), tmp_path)
    program = """
import multiprocessing, pathlib, sys, threading, time
from mner.loading import load_tagger

tagger = load_tagger(pathlib.Path(sys.argv[1]), "cpu")
tagger.use_threads(2)
tagger.tag(["甲乙丙" * 6])
child = multiprocessing.get_context("fork").Process(target=tagger.tag, args=[["甲乙丙" * 6]])
child.start()
child.join(20)
child.kill()

def tag_for_ever():
    while True:
        tagger.tag(["甲乙丙"])

threading.Thread(target=tag_for_ever, daemon=True).start()
time.sleep(0.1)
sys.exit(child.exitcode != 0)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
