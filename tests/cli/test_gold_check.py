import json

import pytest

from mner import MnerError
from tests.cli.command import RECORDS, in_process

IN_BYTES = {
    "text": "伴发热三天",
    "entities": [{"start": 3, "end": 9, "label": "x", "text": "发热"}],
}


@pytest.mark.parametrize(
    "command", [("train", "abs-hdl"), ("distill", RECORDS, "--teacher=zh-clinical")]
)
def test_bad_gold_is_refused_first_unless_an_option_answers(tmp_path, command):
    (gold := tmp_path / "gold.json").write_text(json.dumps(IN_BYTES))
    # The folder is not empty, which is the next thing to be refused.
    arguments = (*command, "--train", gold, "--dev", gold, "--output", tmp_path)
    with pytest.raises(MnerError, match="1 of 1 training spans seem to count UTF-8 bytes"):
        in_process(*arguments)
    for option in ("--offset-unit=utf8", "--trust-gold"):
        with pytest.raises(MnerError, match="holds other files"):
            in_process(*arguments, option)
