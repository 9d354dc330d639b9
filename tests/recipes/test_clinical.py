"""The recipe of the bundled models, from a tiny random BERT and a few notes."""

import random
import string

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from transformers import BertConfig, BertModel, BertTokenizer

from mner.models.catalogue import fingerprint
from mner.models.storage import load_model
from mner.spans import Span
from mner.tagger import ASSERTIONS, IDENTIFIERS, MENTIONS
from mner.text.folding import fold
from mner.text.tokens import Gap
from mner.training.checkpoints import Checkpoint
from mner.training.settings import TrainingSettings
from recipes.clinical import corpus, scoring, training
from recipes.clinical.__main__ import export, load_recipe
from recipes.clinical.augmentation import Augmenter, vary_layout
from recipes.clinical.corpus import HEADS, LabelledText
from recipes.clinical.encoders import EncoderShape, shrink_encoder
from recipes.clinical.examples import OPEN, cut_passages, join, to_example
from recipes.clinical.labelling import UnlabelledText, label_batch, label_texts
from recipes.clinical.lexicon import build_lexicon, read_terms
from recipes.clinical.steps import run_step
from recipes.clinical.student import TeacherLabels, train_student
from recipes.clinical.teacher import TeacherSettings, encoder_of, train_teacher
from recipes.notes.marks import parse

NOTES = corpus.training_notes("zh", "01.txt")[:4]
BRIEF = TrainingSettings(epochs=1, batch_tokens=512)
SHAPE = EncoderShape(
    vocabulary=200,
    positions=64,
    embedding_width=32,
    width=32,
    heads=2,
    feed_forward_width=16,
    layers=1,
)


@pytest.fixture(scope="module")
def teacher_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"##{each}" for each in letters)]
    pieces += sorted({*letters, *"".join(note.text for note in NOTES).lower()} - {" ", "\n"})
    BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(
        folder / "b"
    )
    sizes = {"hidden_size": 48, "intermediate_size": 24, "num_attention_heads": 2}
    torch.manual_seed(0)
    bert = BertModel(BertConfig(vocab_size=len(pieces), num_hidden_layers=3, **sizes))
    bert.save_pretrained(folder / "b")
    settings = TeacherSettings(language="zh", encoder=str(folder / "b"), layers=2, fixed_layers=1)
    train_teacher(folder, settings=settings, earlier=None, notes=NOTES, training=BRIEF)
    return folder


@pytest.fixture
def teacher(teacher_folder):
    return load_model(teacher_folder)


def spans_in(example, model, head):
    """Reads the tags back as labels and folded text, and fails on an I that follows no B."""
    found, previous = [], 0
    for form, tag in zip(example.tokens.forms, example.tags[:, HEADS.index(head)], strict=True):
        if tag > 0 and tag % 2:
            found.append((model.head(head).crf.labels[tag // 2], form))
        elif tag > 0:
            assert previous in (tag - 1, tag)
            found[-1] = (found[-1][0], found[-1][1] + form)
        previous = tag
    return found


@pytest.mark.parametrize("language", ["zh", "en"])
def test_no_model_learns_from_a_held_out_note(language):
    held_out = {note.text for note in corpus.dev_notes(language)}
    learned = corpus.training_notes(language) + corpus.mention_notes(language)
    assert held_out
    assert held_out.isdisjoint(note.text for note in learned)
    assert read_terms(language).keys() <= set(corpus.head_labels(language)[MENTIONS])


def test_a_step_is_made_again_only_if_it_changed_or_was_stopped(tmp_path):
    made = []

    def stop(folder):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run_step(tmp_path, "step", {"notes": NOTES}, stop)
    relabelled = [*NOTES[:-1], LabelledText(NOTES[-1].text, {MENTIONS: []})]
    folders = [
        run_step(tmp_path, "step", {"notes": notes}, made.append)
        for notes in (NOTES, NOTES, relabelled)
    ]
    assert made == [folders[0], folders[2]]
    assert folders[0] == folders[1] != folders[2]


def test_a_name_is_cut_from_its_value_and_a_shared_token_is_left_open(teacher):
    spans = {
        MENTIONS: [Span(0, 3, "lab_test"), Span(7, 9, "drug"), Span(9, 11, "drug")],
        "attributes": [Span(3, 6, "value")],
    }
    example = to_example(LabelledText("FT34.5 NSKC", spans), teacher)
    assert spans_in(example, teacher, MENTIONS) == [("lab_test", "ft3")]
    assert spans_in(example, teacher, "attributes") == [("value", "4.5")]
    assert example.tags[-1].tolist() == [OPEN, 0, OPEN, OPEN]


@pytest.mark.parametrize("seed", range(4))
def test_cutting_and_changing_the_layout_keep_every_span(teacher, seed):
    rng, example = random.Random(seed), to_example(NOTES[seed], teacher)
    passages = [vary_layout(each, rng) for each in cut_passages(example, 30, rng)]
    for head in set(HEADS) - {ASSERTIONS}:
        found = [span for each in passages for span in spans_in(each, teacher, head)]
        assert found == spans_in(example, teacher, head)
    assert to_example(NOTES[seed], teacher).tokens.gaps.tolist() == example.tokens.gaps.tolist()


def test_a_swap_changes_only_the_names_of_a_label_that_has_a_list(teacher):
    example = to_example(NOTES[0], teacher)
    augmenter = Augmenter(teacher, [{"symptom": ["耳鸣"], "name": ["周桂兰"]}])
    swapped = augmenter.swap_names(example, {MENTIONS: 1, IDENTIFIERS: 0}, random.Random(0))
    before = spans_in(example, teacher, MENTIONS)
    expected = [(label, "耳鸣" if label == "symptom" else text) for label, text in before]
    assert spans_in(swapped, teacher, MENTIONS) == expected != before
    for head in ("attributes", IDENTIFIERS):
        assert spans_in(swapped, teacher, head) == spans_in(example, teacher, head)
    asserted = [label for label, _ in spans_in(example, teacher, ASSERTIONS)]
    names = [text for label, text in expected if label != "anatomy"]
    assert spans_in(swapped, teacher, ASSERTIONS) == list(zip(asserted, names, strict=True))


def test_a_fact_gets_one_assertion_and_a_stopped_drug_is_past():
    _, marks = parse(
        "{腹|ana}软，父无{痛风|dis no other}，{停|stop>}{地高辛|drug}，予{呋塞米|drug}"
    )
    assert [span.label for span in corpus.label_assertions(marks)] == ["absent", "past", "present"]


def test_a_passage_that_cuts_a_sentence_teaches_no_assertion_in_it(teacher):
    text = "有咳。无喘、痛。有吐。"
    spans = [Span(1, 2, "present"), Span(4, 5, "absent"), Span(6, 7, "absent")]
    example = to_example(
        LabelledText(text, {ASSERTIONS: [*spans, Span(9, 10, "present")]}), teacher
    )
    outcomes = set()
    for seed in range(200):
        for passage in cut_passages(example, 6, random.Random(seed)):
            words = "".join(passage.tokens.forms)
            is_taught = ("absent", "痛") in spans_in(passage, teacher, ASSERTIONS)
            assert is_taught == ("无喘、痛。" in words)
            outcomes.add((is_taught, "痛" in words))
    assert outcomes >= {(True, True), (False, True)}


def test_a_list_has_a_name_on_each_line(teacher):
    augmenter = Augmenter(teacher, [{"drug": ["黄芪"], "name": ["周桂兰"]}])
    lines = join([augmenter.list_names(random.Random(seed)) for seed in range(5)])
    assert set(spans_in(lines, teacher, MENTIONS)) == {("drug", "黄芪")}
    assert (lines.tokens.gaps == Gap.LINE_BREAK).sum() == len(lines) // 2 - 5


def test_the_lexicon_says_what_is_known_of_a_word_and_hides_rare_mentions_most():
    def note(text, label):
        return LabelledText(text, {MENTIONS: [Span(0, len(text), label)]})

    lexicon = build_lexicon(
        labels=["disease", "symptom"],
        notes=[note("贫血", "symptom"), note("耳鸣", "symptom"), note("ＣＯＰＤ", "disease")],
        terms={"disease": ["贫血", "copd"]},
        guesses={"贫血": None, "风疹": "disease", "医院": None},
    )
    assert dict(zip(lexicon.words, (lexicon.vectors / 3).tolist(), strict=True)) == {
        "贫血": [0.5, 0.5, 0, 0],
        "耳鸣": [0, 1, 0, 0],
        "copd": [1, 0, 0, 0],
        "风疹": [1, 0, 1, 0],
        "医院": [0, 0, 0, 1],
    }
    assert [lexicon.words[row] for row in np.flatnonzero(lexicon.dropout > 0.5)] == ["耳鸣"]


def test_a_hint_moves_the_soft_tags_of_its_own_tokens(teacher):
    plain = [UnlabelledText("咳嗽"), UnlabelledText("患者 发热3天")]
    hinted = [plain[0], UnlabelledText(plain[1].text, [Span(3, 5, "symptom")])]
    change = label_batch(teacher, hinted)[1] - label_batch(teacher, plain)[1]
    begin = teacher.head(MENTIONS).crf.begin_tag("symptom")
    expected = [[row, tag] for row in (4, 5) for tag in (begin, begin + 1)]
    assert (change > 0).nonzero().tolist() == expected


def test_a_narrow_encoder_starts_by_reading_its_neighbours(teacher):
    shape = replace(SHAPE, embedding_width=48, width=64)
    small, _ = shrink_encoder(encoder_of(teacher), teacher.featurizer.piece_tokenizer, shape, [])
    rows = small.widen(small.norm(small.pieces(torch.arange(100, 164)) + small.positions.weight))
    queries, keys, _ = small.layers[0].query_key_value(rows).view(64, 3, 2, -1).unbind(dim=1)
    read = torch.einsum("qhw,khw->hqk", queries, keys).argmax(dim=2) - torch.arange(64)
    assert read[:, 1:-1].tolist() == [[-1] * 62, [1] * 62]


@pytest.mark.parametrize("language", ["zh", "en"])
def test_a_changed_note_has_the_same_mentions(language):
    def mentions(note):
        quotes = (note.text[span.start : span.end] for span in note.spans[MENTIONS])
        return ["".join(fold(each) for each in quote if not each.isspace()) for quote in quotes]

    note = corpus.dev_notes(language)[0]
    for change in scoring.changes(language).values():
        assert change(note).text != note.text
        assert mentions(change(note)) == mentions(note)


def test_a_stopped_student_ends_as_an_unbroken_one(teacher_folder, tmp_path, monkeypatch):
    recipe = load_recipe("zh")
    texts = [UnlabelledText("咳嗽3天，予雾化。"), UnlabelledText("风疹")]
    label_texts(tmp_path, teacher=teacher_folder, texts=texts)
    inputs = {
        "settings": replace(recipe.student, encoder=SHAPE, training=BRIEF, lists=3),
        "teacher": teacher_folder,
        "notes": NOTES,
        "texts": {"questions": TeacherLabels(tmp_path, texts)},
        "words": TeacherLabels(tmp_path, texts),
        "terms": {"symptom": ["耳鸣"]},
        "names": {"disease": ["蚕豆病"]},
    }
    train_student(tmp_path / "unbroken", **inputs)
    save, stopped = Checkpoint.save, tmp_path / "stopped"

    def save_and_stop(checkpoint, path):
        save(checkpoint, path)
        raise InterruptedError

    stopped.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(training, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(Checkpoint, "save", save_and_stop)
        for _ in range(2):
            with pytest.raises(InterruptedError):
                train_student(stopped, **inputs)
    assert len(Checkpoint.load(stopped / "checkpoint.safetensors").progress.losses) == 2
    train_student(stopped, **inputs)
    assert fingerprint(stopped) == fingerprint(tmp_path / "unbroken")

    monkeypatch.setattr(corpus, "dev_notes", lambda language: NOTES[:1])
    export(recipe, stopped, tmp_path / "exported")
    model = load_model(tmp_path / "exported")
    assert tuple(model.config.heads) == HEADS
    assert {"耳鸣", "风疹"} <= set(model.featurizer.lexicon.words)
    assert "蚕豆病" not in model.featurizer.lexicon.words
    assert model.featurizer.tokenize("FT34")[0].forms == ["ft", "3", "4"]
