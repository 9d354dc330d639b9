"""Reproduces rows of docs/results.md: `python -m recipes.results DATA WORK ROW...`"""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from mner.models.catalogue import HISTORY_FILE

ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_MNER = [sys.executable, "-m", "mner"]
_SCORES = ("precision", "recall", "f1")


def settings_of(name: str) -> dict[str, Any]:
    row: dict[str, Any] = {"set": []} | ROWS[name]
    base = settings_of(row["like"]) if "like" in row else {"set": []}
    return base | row | {"set": base["set"] + row["set"]}


def reproduce(name: str, data: Path, work: Path) -> str:
    """Trains and scores a row. If it resumes a run, its minutes count only the rest."""
    row = settings_of(name)
    folder, suffix = row["corpus"]
    train, dev, test = (data / folder / (split + suffix) for split in ("train", "dev", "test"))
    changes = [f"--set={change}" for change in row["set"]]
    if "lexicon" in row:
        changes.append(f"--lexicon={data / row['lexicon']}")
    if "init" in row:
        changes.append(f"--init={row['init']}")
    paths = [f"--train={train}", f"--dev={dev}", f"--output={work / name}"]
    started = _children_seconds()
    training = [*_MNER, "train", row["recipe"], *paths, *changes]
    subprocess.run(training, stdout=sys.stderr, check=True)  # the output is for the rows alone
    minutes = (_children_seconds() - started) / 60
    evaluation = [*_MNER, "evaluate", f"--model={work / name}", f"--data={test}", "--json"]
    if "labels" in row:
        evaluation.append(f"--labels={','.join(row['labels'])}")
    in_float32 = os.environ | {"MNER_PRECISION": "fp32"}  # int8 differs from one CPU to another
    scores = json.loads(subprocess.check_output(evaluation, env=in_float32))
    history = json.loads((work / name / HISTORY_FILE).read_bytes())
    shares = [max(epoch["dev_f1"] for epoch in history), *map(scores.get, _SCORES)]
    cells = [f"{100 * share:.2f}" for share in shares]
    return f"| `{name}` | {' | '.join(cells)} | {minutes:.1f} |"


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    if len(sys.argv) < 4 or not set(sys.argv[3:]) <= ROWS.keys():
        sys.exit(f"usage: python -m recipes.results DATA WORK ROW...\nrows: {', '.join(ROWS)}")
    for row_name in sys.argv[3:]:
        print(reproduce(row_name, Path(sys.argv[1]), Path(sys.argv[2])), flush=True)
