"""Rebuilds the bundled reranker of codes, in about two minutes on one core.

python -m recipes.coding DATA
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from mner.clinical.codes.reranker import WEIGHTS_FILE, Reranker
from recipes.coding.lessons import list_courses
from recipes.coding.network import calibrate, train
from recipes.coding.samples import Sampler, Samples, count_vocabulary, stack

_SEED = 0


def main() -> None:
    """Makes the samples, trains the network, calibrates it and saves it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds code-tables and ncbi-disease")
    parser.add_argument("--output", type=Path, default=WEIGHTS_FILE)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(_SEED)

    courses = list_courses(arguments.data, random.Random(_SEED))
    vocabulary, rarities = count_vocabulary(courses)
    # With embeddings of no width, the features are only those that need no training.
    empty = np.zeros((len(rarities), 0), np.float32)
    tensors = {"rarities": rarities, "mention.weight": empty, "name.weight": empty}
    untrained = Reranker(vocabulary, tensors)
    samples: list[Samples | None] = []
    held_out: list[Samples | None] = []
    for course in courses:
        sampler = Sampler(course, untrained)
        samples += map(sampler.make_sample, course.lessons)
        held_out += map(sampler.make_sample, course.held_out)

    network = train(stack(samples), rows=len(rarities))
    accuracy, score = calibrate(network, stack(held_out))
    print(f"Learned {len(vocabulary):,} units from {len(samples):,} texts.")
    print(
        f"Of {len(held_out)} held-out wordings, {accuracy:.1%} are right; mean score {score:.2f}."
    )
    tensors |= {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    save_file(
        {name: tensor.astype(np.float16) for name, tensor in tensors.items()},
        arguments.output,
        metadata={"vocabulary": json.dumps(vocabulary, ensure_ascii=False)},
    )
    arguments.output.chmod(0o644)


if __name__ == "__main__":
    main()
