"""Damages saved models at random, and has the engine load and run them.

None may crash, hang or raise anything but `MnerError` as it loads. `make fuzz` adds the sanitizers.
"""

import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import mner

# The folder of another build of the native core, such as that of `make sanitize`.
if native_folder := os.environ.get("MNER_TEST_NATIVE"):
    mner.__path__.insert(0, native_folder)

from mner.loading import load_tagger
from mner.models.catalogue import CONFIG_FILE, LEXICON_FILE, TOKENIZER_FILE, WEIGHTS_FILE
from mner.models.weights import dump_weights, read_weights

SEED_MODEL = Path(__file__).parents[1] / "tests/models/formats/2/two-heads"
TEXTS = ["", "发热咳嗽3天，COPD加重。\n" * 40, "x" * 99]
ODD_NUMBERS = [0, 1, 2, 3, 7, 1000, 2**31, 2**32 - 1, -1, 1e30]
ODD_VALUES: list[object] = [*ODD_NUMBERS, True, False, None, "", "sru", [], {}]
LONGEST_SECONDS = 10


def change_json(folder: Path, rng: random.Random) -> None:
    file = folder / rng.choice([CONFIG_FILE] * 4 + [LEXICON_FILE, TOKENIZER_FILE])
    root = parent = json.loads(file.read_bytes())
    while True:
        key: Any = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.9):
            break
        parent = parent[key]
    if rng.random() < 0.1:
        del parent[key]
    else:
        parent[key] = rng.choice([*ODD_VALUES, "热" * 100_000])
    file.write_text(json.dumps(root))


def change_weight(folder: Path, rng: random.Random) -> None:
    """Changes an array and writes a right checksum, as a faulty converter would."""
    weights = read_weights(folder)
    name = rng.choice(sorted(weights))
    array = weights[name]
    shape = [max(size + rng.choice([0, 0, -1, 1, -size]), 0) for size in array.shape]
    weights[name] = rng.choice(
        [
            np.resize(array, shape),
            np.ascontiguousarray(array.T),
            array.reshape(-1),
            array.astype(rng.choice([np.float16, np.float64, np.int8, np.bool_])),
            np.full(array.shape, rng.choice([np.nan, np.inf, -np.inf, 3e38, 1e-44]), np.float32),
        ]
    )
    (folder / WEIGHTS_FILE).write_bytes(dump_weights(weights))


def change_bytes(folder: Path, rng: random.Random) -> None:
    file = folder / rng.choice([CONFIG_FILE, LEXICON_FILE, TOKENIZER_FILE, WEIGHTS_FILE])
    content = bytearray(file.read_bytes())
    start = rng.randrange(min(len(content), 4000))
    content[start : start + rng.choice([1, 1, 8, len(content)])] = rng.randbytes(1)
    file.write_bytes(content)


def try_damaged_model(seed: int, folder: Path) -> str:
    rng = random.Random(seed)
    shutil.copytree(SEED_MODEL, folder, dirs_exist_ok=True)
    rng.choice([change_json, change_weight, change_bytes])(folder, rng)
    os.environ["MNER_PRECISION"] = rng.choice(["auto", "fp32"])
    try:
        tagger = load_tagger(folder, "cpu")
    except mner.MnerError:
        return "refused"
    try:
        tagger.tag(TEXTS)
    except Exception:  # the extractor makes it that record's error
        return "failed on a record"
    return "answered"


def main(count: int = 5000) -> None:
    outcomes = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(count):
            began = time.process_time()
            try:
                outcomes[try_damaged_model(seed, Path(scratch))] += 1
            except BaseException as error:
                error.add_note(f"with the seed {seed}")
                raise
            if time.process_time() - began > LONGEST_SECONDS:
                sys.exit(f"the seed {seed} took over {LONGEST_SECONDS} s")
    print(", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.items()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
