import pytest

from mner import MnerError
from mner.training.recipes import assignment, load_recipe
from recipes.results import ROWS, settings_of

RECIPE = 'architecture = "bilstm-biaffine"\n[model]\nfusion = "first"\n[training]\nepochs = 7\n'


@pytest.mark.parametrize("saved", [RECIPE, "\ufeff" + RECIPE.replace("\n", "\r\n")])
def test_a_file_holds_what_differs_and_flags_override_it(tmp_path, saved):
    (tmp_path / "mine.toml").write_bytes(saved.encode())
    recipe = load_recipe(str(tmp_path / "mine.toml"), [assignment("training.seed=3")])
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
        ("training.epochs=0", "a whole number from 1"),
        ("model.crf=no", "true or false"),
        ("model=3", "must be a table"),
        ("architecture=abs_hdl", "did you mean abs-hdl"),
        ("dropout", "NAME=VALUE"),
    ],
)
def test_a_slip_is_an_error_that_names_the_remedy(change, remedy):
    with pytest.raises(MnerError, match=remedy):
        load_recipe("abs-hdl", [assignment(change)])


def test_the_rows_of_the_results_page_are_valid_and_all_differ():
    rows = list(map(settings_of, ROWS))
    runs = {
        (load_recipe(row["recipe"], map(assignment, row["set"])), row["corpus"][0]) for row in rows
    }
    assert len(runs) == len(rows)
