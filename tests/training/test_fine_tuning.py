import dataclasses
import json
import shutil
from pathlib import Path

import pytest
import torch

from benchmarks.fine_tuning import fine_tune, score_other_wards
from mner import MnerError
from mner.corpus.documents import Document
from mner.models.catalogue import REHEARSAL_FILE, bundled_names, fingerprint, locate
from mner.models.storage import load_model
from mner.spans import Span
from mner.text.tokens import tokenize
from mner.training import metrics
from mner.training.assembly import start_run
from mner.training.recipes import load_recipe, parse_assignment
from mner.training.rehearsal import RehearsalNotes, read_rehearsal_notes, write_rehearsal_notes
from mner.training.run import Outcome, Run
from recipes.clinical import corpus
from tests.cli.command import in_process
from tests.models.saved import FORMATS
from tests.training.corpus import documents
from tests.training.test_released_checkpoints import stop_at_the_first_checkpoint

# The saved model has the labels organ and 药物, which is also called drug.
NOTES = RehearsalNotes(labels=("organ", "药物"), texts=("检查见胃窦正常，予布洛芬治疗。" * 9,))


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rehearsal_notes(NOTES, Path(shutil.copytree(FORMATS / "2/two-heads", "saved")))
    return load_model(Path("saved"))


def marked(count=12, seed=0, **names):
    """Documents in which only these labels are marked, under these names."""
    return [
        Document(each.text, tuple(s for s in each.spans if s.label in names)).rename_labels(names)
        for each in documents(count, seed)
    ]


def start(train, *settings, dev=None):
    recipe = load_recipe("abs-hdl", map(parse_assignment, settings))
    cpu = torch.device("cpu")
    return start_run(recipe, train, dev or train, init="saved", encoding="utf-8", device=cpu)


def command(train, dev, *flags):
    for name, each in (("train", train), ("dev", dev)):
        rows = ({"text": d.text, "entities": list(map(dataclasses.asdict, d.spans))} for d in each)
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    paths = "--train train.jsonl --dev dev.jsonl --init saved --output ward"
    return ["train", "abs-hdl", *paths.split(), "--epochs", 1, *flags]


@pytest.mark.parametrize(
    ("names", "choice", "labels", "held"),
    [
        ({"organ": "organ", "remedy": "药物"}, "auto", "organ 药物", "organ 药物"),
        ({"remedy": "药物"}, "auto", "organ 药物", "organ 药物"),
        ({"remedy": "drug"}, "auto", "drug", ""),
        ({"remedy": "drug"}, "keep", "drug organ", "organ drug"),
        ({"organ": "site", "remedy": "药物"}, "auto", "site 药物", ""),
        ({"organ": "drug", "remedy": "药物"}, "auto", "drug 药物", ""),
        ({"organ": "site", "remedy": "药物"}, "keep", "organ site 药物", "organ 药物"),
        ({"remedy": "drug"}, "replace", "drug", ""),
    ],
)
def test_which_labels_the_new_model_has(names, choice, labels, held, caplog):
    model, _, fine_tuning = start(marked(**names), f"fine_tuning.labels={choice}")
    assert list(model.config.labels) == labels.split()
    assert list(fine_tuning.notes.labels) == held.split()
    assert list(model.heads) == ["mentions", "attributes"]
    assert ("these are dropped: organ" in caplog.text) == (choice == "auto" and not held)


def test_under_other_names_the_model_starts_with_the_same_answers(saved):
    model, _, _ = start(marked(remedy="drug"), "fine_tuning.labels=keep")
    assert model.config.label_aliases == {"药物": "drug"}
    assert model.config.kinds == {"drug": "drug", "organ": "anatomy"}
    assert model.config.heads["attributes"] == saved.config.heads["attributes"]
    texts = [each.text for each in documents(10)]
    tokens = [tokenize(text)[0] for text in texts]
    ours, theirs = (each.queue_lattices(tokens) for each in (model.eval(), saved))
    torch.testing.assert_close(ours["attributes"].marginals, theirs["attributes"].marginals)
    torch.testing.assert_close(
        ours["mentions"].marginals, theirs["mentions"].marginals[:, [0, 3, 4, 1, 2]]
    )


def test_another_language_gets_just_its_labels_and_no_rehearsal():
    config = json.loads(Path("saved/config.json").read_bytes()) | {"language": "en"}
    Path("saved/config.json").write_text(json.dumps(config))
    model, _, fine_tuning = start(marked(remedy="药物"))
    assert (model.config.labels, list(model.heads)) == (("药物",), ["mentions"])
    assert not fine_tuning.notes.texts


def test_the_starting_score_counts_only_what_the_dev_set_marks(saved):
    whole = metrics.evaluate(saved, marked(organ="organ", remedy="药物"))
    assert whole.labels["organ"].predicted
    assert start(marked(remedy="drug"))[2].before.labels == {"drug": whole.labels["药物"]}
    dev = marked(organ="organ", remedy="drug")
    _, _, fine_tuning = start(marked(remedy="drug"), "fine_tuning.labels=keep", dev=dev)
    assert fine_tuning.before.micro == whole.micro


def test_a_label_that_is_not_marked_is_not_learned_as_outside(saved):
    def recall_of_organs(leaves_open):
        train = marked(remedy="药物")
        settings = "fine_tuning.rehearsal=false", "training.epochs=3", "training.learning_rate=0.03"
        model, recipe, fine_tuning = start(train, *settings)
        fine_tuning = fine_tuning if leaves_open else None
        Run(
            recipe=recipe, train=train, dev=train, folder=Path("ward"), fine_tuning=fine_tuning
        ).fit(model)
        return metrics.evaluate(model, marked(organ="organ")).labels["organ"].recall

    assert recall_of_organs(leaves_open=False) < 0.5 < recall_of_organs(leaves_open=True)


def test_training_that_makes_the_model_worse_is_undone(saved, caplog):
    swapped, dev = (
        marked(organ="药物", remedy="organ"),
        marked(seed=1, organ="organ", remedy="药物"),
    )
    settings = ["--set", "training.learning_rate=0.1", "--set", "fine_tuning.drift=inf"]
    shown = in_process(*command(swapped, dev, *settings))
    before = metrics.evaluate(saved, dev).micro.f1
    assert "Saved the starting weights" in shown
    for text in (caplog.text, Path("ward/README.md").read_text("utf-8")):
        assert f"made the model worse: dev F1 fell from {before:.2%}" in text
    torch.testing.assert_close(load_model(Path("ward")).state_dict(), saved.state_dict())


def test_a_worse_model_with_other_labels_is_saved_with_a_warning():
    def report(correct):
        return metrics.Report({"drug": metrics.Score(correct, 4, 4)})

    outcome = Outcome(epoch=2, trained=report(1), before=report(3))
    assert "from 75.00% to 25.00% at best, but it is saved" in outcome.setback
    assert "| drug        |   75.0 |  25.0 |  -50.0 |" in outcome.as_markdown()
    assert not Outcome(epoch=2, trained=report(3), before=report(3)).setback


@pytest.mark.parametrize(("drift", "is_within"), [(1, True), ("inf", False)])
def test_the_saved_model_is_within_the_limit_of_its_drift(saved, drift, is_within):
    train = marked(organ="site", remedy="organ")
    settings = [
        "training.learning_rate=0.1",
        "fine_tuning.labels=keep",
        f"fine_tuning.drift={drift}",
    ]
    in_process(*command(train, train, *(f"--set={each}" for each in settings)))
    tokens = [tokenize(NOTES.texts[0])[0]]
    old = (saved.emissions(tokens)["mentions"] / 2).softmax(1)
    new = (load_model(Path("ward")).emissions(tokens)["mentions"][:, [0, 1, 2, 5, 6]] / 2).softmax(
        1
    )
    assert (4 * (old * (old / new).log()).sum(1).mean() <= 0.007) == is_within


def test_a_stopped_run_rehearses_the_same_without_its_source(monkeypatch):
    arguments = command(marked(organ="site", remedy="drug"), marked(seed=1, remedy="drug"))
    arguments += ["--set", "fine_tuning.labels=keep"]
    unbroken = in_process(*arguments, "--output", "unbroken")
    stop_at_the_first_checkpoint(arguments, monkeypatch)
    shutil.rmtree("saved")
    assert in_process(*arguments) == unbroken.replace("unbroken", "ward")
    assert "| before | after |" in unbroken

    # The notes go with the model, but are no part of its version.
    passed_on = RehearsalNotes(labels=("organ", "drug"), texts=NOTES.texts)
    assert read_rehearsal_notes(Path("ward")) == passed_on
    Path("ward", REHEARSAL_FILE).unlink()
    assert fingerprint(Path("ward")) == fingerprint(Path("unbroken"))


@pytest.mark.parametrize("content", ["", '{"texts": [1]}', '{"text": []}'])
def test_damaged_notes_are_one_clear_line(content):
    Path("saved", REHEARSAL_FILE).write_text(content)
    with pytest.raises(MnerError, match=r"rehearsal\.json is damaged"):
        start(marked(remedy="drug"))


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_model_rehearses_no_held_out_note(name):
    notes, config = read_rehearsal_notes(locate(name)), load_model(locate(name)).config
    assert notes.labels == config.labels
    assert len(notes.texts) > 100
    assert {note.text for note in corpus.dev_notes(config.language)}.isdisjoint(notes.texts)


def test_notes_that_contradict_a_bundled_model_cost_little_on_other_wards():
    """This ward calls each symptom a disease. Rehearsal of the mentions makes the difference."""
    symptoms = ["发热", "咳嗽", "乏力", "恶心", "呕吐", "头痛", "胸闷", "腹泻"]
    train = [Document(f"患者{each}3天。", (Span(2, 4, "disease"),)) for each in symptoms]
    train.append(Document("伴头晕。", (Span(1, 3, "symptom"),)))
    before = load_model(locate("zh-clinical"))
    heads = ["mentions", "attributes"]
    held, free = (
        fine_tune(train, train, ["training.epochs=1", f"fine_tuning.drift={drift}"])
        for drift in (1, "inf")
    )
    assert held.config.labels == before.config.labels
    assert list(held.heads) == list(before.heads)
    old, kept, lost = (score_other_wards(each, heads) for each in (before, held, free))
    assert old[0] - kept[0] < 0.04 < old[0] - lost[0]
    assert [kept[1], lost[1]] == pytest.approx([old[1]] * 2, abs=0.02)
