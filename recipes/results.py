"""Reproduces rows of docs/results.md: `python -m recipes.results DATA WORK ROW...`"""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from mner.corpus.reading import read_corpus

Row = dict[str, Any]

ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_MNER = [sys.executable, "-m", "mner"]


def settings_of(name: str) -> Row:
    """Returns the row's settings, with those of the rows that it is `like`."""
    row: Row = {"set": []} | ROWS[name]
    base = settings_of(row["like"]) if "like" in row else {"set": []}
    return base | row | {"set": base["set"] + row["set"]}


def reproduce(name: str, data: Path, work: Path) -> str:
    """Trains and scores a row. If it resumes a run, its minutes count only the rest."""
    row = settings_of(name)
    folder, suffix = row["corpus"]
    train, dev, test = (data / folder / (split + suffix) for split in ("train", "dev", "test"))
    if row.get("join"):
        dev = join_sentences(dev, work / f"{name}-dev.jsonl")
        test = join_sentences(test, work / f"{name}-test.jsonl")
    model = work / name
    minutes = _train(row, data, f"--train={train}", f"--dev={dev}", f"--output={model}")
    threshold = f"--min-score={row.get('min_score', 0)}"
    labels = [f"--labels={','.join(row['labels'])}"] if "labels" in row else []
    on_dev, on_test = _evaluate(model, dev, threshold), _evaluate(model, test, threshold, *labels)
    shares = [on_dev["f1"], on_test["precision"], on_test["recall"], on_test["f1"]]
    cells = [f"{100 * share:.2f}" for share in shares]
    return f"| `{name}` | {' | '.join(cells)} | {minutes:.1f} |"


def join_sentences(split: Path, joined: Path) -> Path:
    """Writes a split as one document with a sentence on each line, and returns the new file."""
    lines, entities, offset = [], [], 0
    for sentence in read_corpus(split):
        entities += [
            {"start": offset + span.start, "end": offset + span.end, "label": span.label}
            for span in sentence.spans
        ]
        lines.append(sentence.text)
        offset += len(sentence.text) + 1
    joined.parent.mkdir(parents=True, exist_ok=True)
    joined.write_text(json.dumps({"text": "\n".join(lines), "entities": entities}) + "\n")
    return joined


def _train(row: Row, data: Path, *paths: str) -> float:
    """Runs `mner train`, and returns its CPU time in minutes."""
    changes = [f"--set={change}" for change in row["set"]]
    if "lexicon" in row:
        changes.append(f"--lexicon={data / row['lexicon']}")
    if "init" in row:
        changes.append(f"--init={row['init']}")
    started = _children_seconds()
    command = [*_MNER, "train", row["recipe"], *paths, *changes]
    subprocess.run(command, stdout=sys.stderr, check=True)  # the output is for the rows alone
    return (_children_seconds() - started) / 60


def _evaluate(model: Path, split: Path, *flags: str) -> dict[str, float]:
    """Runs `mner evaluate` in float32, because int8 differs from one CPU to another."""
    command = [*_MNER, "evaluate", f"--model={model}", f"--data={split}", "--json", *flags]
    printed = subprocess.check_output(command, env=os.environ | {"MNER_PRECISION": "fp32"})
    scores: dict[str, float] = json.loads(printed)
    return scores


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    if len(sys.argv) < 4 or not set(sys.argv[3:]) <= ROWS.keys():
        sys.exit(f"usage: python -m recipes.results DATA WORK ROW...\nrows: {', '.join(ROWS)}")
    for row_name in sys.argv[3:]:
        print(reproduce(row_name, Path(sys.argv[1]), Path(sys.argv[2])), flush=True)
