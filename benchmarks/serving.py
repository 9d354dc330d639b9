"""Times the whole of `mner extract --server` against BERT-base. Run it on an idle machine."""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

# In place of this script's folder, where transformers would find our kernels.py and import it.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).parents[1]))

import mner
from benchmarks.bert_peers import BERT, Bert, Peer
from benchmarks.load import Server
from mner.corpus.reading import read_corpus
from mner.models.storage import save_model
from mner.training.assembly import assemble
from mner.training.recipes import load_recipe

ROUNDS = 3
# Characters in each round, for each that a bundled model gets. They make the rounds about as long.
BERT_INT8_SHARE, PIPELINE_SHARE = 1 / 25, 1 / 100
LATENCY_LENGTH = 400
NO_STAGES = ["--no-sections", "--no-assertion", "--no-attributes"]

# Does some work, and returns how many characters that was.
Workload = Callable[[], int]


def take_characters(texts: Sequence[str], characters: float) -> list[str]:
    """Returns whole records, and repeats them if they run out. No result is ever cached."""
    totals = itertools.accumulate(map(len, itertools.cycle(texts)))
    count = next(number for number, total in enumerate(totals, 1) if total >= characters)
    return list(itertools.islice(itertools.cycle(texts), count))


def extraction_workload(server: Server, texts: Sequence[str], file: Path, *flags: str) -> Workload:
    """Returns a workload that runs the client's process from its start to its last line."""
    rows = (json.dumps({"id": str(number), "text": text}) for number, text in enumerate(texts))
    file.write_text("\n".join(rows))
    command = [sys.executable, "-m", "mner", "extract", str(file), "--server", server.address]

    def run() -> int:
        if subprocess.check_output([*command, *flags]).count(b"\n") != len(texts):
            sys.exit("mner did not answer every record")
        return sum(map(len, texts))

    return run


def peer_workload(peer: Peer, texts: Sequence[str]) -> Workload:
    peer(texts[:1])

    def run() -> int:
        peer(texts)
        return sum(map(len, texts))

    return run


def measure_rates(workloads: dict[str, Workload]) -> dict[str, float]:
    """Returns the median characters a second. The workloads take turns."""
    samples: dict[str, list[float]] = {name: [] for name in workloads}
    for _, (name, workload) in itertools.product(range(ROUNDS), workloads.items()):
        began = time.perf_counter()
        samples[name].append(workload() / (time.perf_counter() - began))
    return {name: statistics.median(each) for name, each in samples.items()}


def measure_latencies(answer: Callable[[str], object], texts: Sequence[str]) -> Iterator[float]:
    answer(texts[0])
    for text in texts:
        began = time.perf_counter()
        answer(text)
        yield 1000 * (time.perf_counter() - began)


def save_bert_tagger(corpus: Path, folder: Path) -> None:
    """Saves BERT-base under a CRF. It always says O, as the peers do, and costs as if trained."""
    plain = {"encoder": BERT, "model": {"lexicon_adapter": False, "recurrence": "none"}}
    model = assemble(load_recipe("lebert-bilstm-crf", [plain]), read_corpus(corpus))
    model.get_parameter("heads.mentions.emit.bias").data[0] = 100
    save_model(model, folder)


def measure(corpus: Path, english: Path | None, work: int, scratch: Path) -> dict[str, float]:
    texts = [document.text for document in read_corpus(corpus)]
    bert = Bert()
    pipeline, runtime = bert.in_pipeline(), bert.in_onnx_runtime(scratch)
    save_bert_tagger(corpus, scratch / "bert")
    with (
        contextlib.closing(Server()) as server,
        contextlib.closing(Server(f"--workers={torch.get_num_threads()}")) as pool,
        contextlib.closing(Server("--model", str(scratch / "bert"))) as large,
    ):
        many, some = take_characters(texts, work), take_characters(texts, work * BERT_INT8_SHARE)
        workloads = {
            "mner": extraction_workload(server, many, scratch / "many.jsonl"),
            "mner_without_stages": extraction_workload(
                server, many, scratch / "many.jsonl", *NO_STAGES
            ),
            "mner_workers": extraction_workload(pool, many, scratch / "many.jsonl"),
            "mner_bert": extraction_workload(large, some, scratch / "some.jsonl"),
            "onnx_int8": peer_workload(runtime, some),
            "pipeline": peer_workload(pipeline, take_characters(texts, work * PIPELINE_SHARE)),
        }
        if english:
            reports = take_characters([each.text for each in read_corpus(english)], work)
            workloads["mner_english"] = extraction_workload(
                server, reports, scratch / "english.jsonl"
            )
        figures = measure_rates(workloads)
        lone = [text[:LATENCY_LENGTH] for text in texts if len(text) >= LATENCY_LENGTH]
        with mner.Client(server.address) as client:
            ours = list(measure_latencies(client.annotate, lone))
        theirs = list(measure_latencies(lambda text: pipeline([text]), lone[:20]))
        for percentile in (50, 99):
            figures[f"mner_p{percentile}_ms"] = float(np.percentile(ours, percentile))
            figures[f"pipeline_p{percentile}_ms"] = float(np.percentile(theirs, percentile))
        figures |= {"ready_seconds": server.start_seconds, "peak_mb": server.peak_megabytes()}
    return figures | {
        "vs_pipeline": figures["mner"] / figures["pipeline"],
        "workers_vs_pipeline": figures["mner_workers"] / figures["pipeline"],
        "vs_onnx_int8": figures["mner"] / figures["onnx_int8"],
        "latency_vs_pipeline": figures["pipeline_p50_ms"] / figures["mner_p50_ms"],
        "bert_vs_onnx_int8": figures["mner_bert"] / figures["onnx_int8"],
        "share_of_stages": 1 - figures["mner"] / figures["mner_without_stages"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="Chinese records, such as cehrner/train.jsonl")
    parser.add_argument("--english", type=Path, help="English ones, such as maccrobat/train")
    parser.add_argument("--characters", type=int, default=500_000, help="in each of our rounds")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(options.corpus, options.english, options.characters, Path(scratch))
    if options.json:
        print(json.dumps({name: round(figure, 3) for name, figure in figures.items()}))
    else:
        print("Rates are in characters a second.")
        print(*(f"{name:22}{figure:12,.2f}" for name, figure in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
