import pytest

from mner import MnerError
from mner.corpus.reading import read_corpus
from mner.training.recipes import load_recipe, parse_assignment
from recipes.results import ROWS, join_sentences, settings_of

RECIPE = 'architecture = "bilstm-biaffine"\n[model]\nfusion = "first"\n[training]\nepochs = 7\n'


@pytest.mark.parametrize("saved", [RECIPE, "\ufeff" + RECIPE.replace("\n", "\r\n")])
def test_a_file_holds_what_differs_and_flags_override_it(tmp_path, saved):
    (tmp_path / "mine.toml").write_bytes(saved.encode())
    recipe = load_recipe(str(tmp_path / "mine.toml"), [parse_assignment("training.seed=3")])
    assert (recipe.model.fusion, recipe.training.epochs, recipe.training.seed) == ("first", 7, 3)
    assert recipe.encoder == load_recipe("bilstm-biaffine").encoder
    assert "biobert" in recipe.encoder


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ("model.dropuot=0.1", "try model.dropout"),
        ("epochs=3", "try training.epochs"),
        ("training.swap_mention=0", "try training.augmentation.swap_mention"),
        ("model.recurrence=LSTM", "did you mean lstm"),
        ("model.dropout=2", "a number from 0 to 1"),
        ("training.layer_decay=0", "a number above 0, up to 1"),
        ("training.epochs=0", "a whole number from 1"),
        ("model.crf=no", "true or false"),
        ("model=3", "must be a table"),
        ("architecture=abs_hdl", "did you mean abs-hdl"),
        ("training.epochs=true", "training.epochs must be a whole number from 1, not True"),
        ("training.learning_rate=nan", "a number from 0, not nan"),
        ("training.encoder_learning_rate=-1", "a number from 0, not -1"),
        ("training.augmentation.add_list=2", "augmentation.add_list must be a number from 0 to 1"),
        ("recurrence=lstm", "try model.recurrence"),
        ("model.zzz=1", "there are lowercase, split_digits"),
        ("model.window=16", "^model.window must be at least 32$"),
        ("model.heads=7", "a multiple of model.heads"),
        ("kinds.remedy=drugs", r"kinds.remedy must be one of disease, .*did you mean drug\?"),
        ("kinds=drug", "kinds must be a table"),
        ("dropout", "NAME=VALUE"),
    ],
)
def test_a_slip_is_an_error_that_names_the_remedy(change, remedy):
    with pytest.raises(MnerError, match=remedy):
        load_recipe("abs-hdl", [parse_assignment(change)])


def test_a_misspelt_architecture_key_is_named(tmp_path):
    (tmp_path / "mine.toml").write_text('architechture = "abs-hdl"')
    with pytest.raises(MnerError, match="try architecture"):
        load_recipe(str(tmp_path / "mine.toml"))


def test_the_rows_of_the_results_page_are_valid_and_all_differ():
    rows = list(map(settings_of, ROWS))
    runs = {
        (
            repr(load_recipe(row["recipe"], map(parse_assignment, row["set"]))),
            row["corpus"][0],
            row.get("lexicon"),
            row.get("min_score"),
        )
        for row in rows
    }
    assert len(runs) == len(rows)


def test_joined_sentences_keep_their_entities(tmp_path):
    rows = "Give O\nIFS B-drug\n\nRest O\n\nfolic B-drug\nacid I-drug\n"
    (tmp_path / "dev.tsv").write_text(rows)
    [joined] = read_corpus(join_sentences(tmp_path / "dev.tsv", tmp_path / "work" / "dev.jsonl"))
    assert joined.text == "Give IFS\nRest\nfolic acid"
    assert [joined.text[span.start : span.end] for span in joined.spans] == ["IFS", "folic acid"]
