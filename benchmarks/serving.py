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
from benchmarks.bert_peers import BERT, Bert, Peer, save_bundled_encoder
from benchmarks.load import Server
from mner.corpus.reading import read_corpus
from mner.models.storage import save_model
from mner.training.assembly import assemble
from mner.training.recipes import load_recipe

ROUNDS = 3
# Characters in each round, for each that a bundled model gets. They make the rounds about as long.
PREVIOUS_SHARE, BERT_INT8_SHARE, PIPELINE_SHARE = 1 / 2, 1 / 40, 1 / 150
LATENCY_LENGTH = 400
NO_STAGES = ["--no-sections", "--no-assertion", "--no-attributes"]
# The two figures that each ratio divides.
RATIOS = {
    "vs_pipeline": ("mner", "pipeline"),
    "vs_batched_pipeline": ("mner", "batched_pipeline"),
    "workers_vs_pipeline": ("mner_workers", "pipeline"),
    "vs_workers": ("mner", "mner_workers"),
    "vs_onnx_int8": ("mner", "onnx_int8"),
    "vs_previous": ("mner", "previous"),
    "previous_model_vs_previous": ("mner_previous_model", "previous"),
    "small_vs_onnx_int8": ("mner_small", "onnx_int8_small"),
    "bert_vs_onnx_int8": ("mner_bert", "onnx_int8"),
    "latency_vs_pipeline": ("pipeline_p50_ms", "mner_p50_ms"),
    "first_answer_vs_import_torch": ("first_answer_seconds", "import_torch_seconds"),
}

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
    command = [*server.mner, "extract", str(file), "--server", server.address]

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


def save_plain_tagger(encoder: str, corpus: Path, folder: Path) -> str:
    """Saves an encoder under a CRF. It always says O, as the peers do, and costs as if trained."""
    plain = {"encoder": encoder, "model": {"lexicon_adapter": False, "recurrence": "none"}}
    model = assemble(load_recipe("lebert-bilstm-crf", [plain]), read_corpus(corpus))
    model.get_parameter("heads.mentions.emit.bias").data[0] = 100
    save_model(model, folder)
    return str(folder)


def measure_start(scratch: Path) -> dict[str, float]:
    """Times a new process that answers one record, and one that only imports torch."""
    (scratch / "one.txt").write_text("发热三天，伴咳嗽。", encoding="utf-8")
    commands = {
        "first_answer_seconds": ["-m", "mner", "extract", str(scratch / "one.txt")],
        "import_torch_seconds": ["-c", "import torch"],
    }

    def workload_of(arguments: list[str]) -> Workload:
        def run() -> int:
            subprocess.check_output([sys.executable, *arguments])
            return 1

        return run

    rates = measure_rates({name: workload_of(each) for name, each in commands.items()})
    return {name: 1 / rate for name, rate in rates.items()}


def measure(options: argparse.Namespace, scratch: Path) -> dict[str, float]:
    texts = [document.text for document in read_corpus(options.corpus)]
    figures = measure_start(scratch)
    with contextlib.ExitStack() as servers:

        def serve(*flags: str, python: str = sys.executable) -> Server:
            return servers.enter_context(contextlib.closing(Server(*flags, python=python)))

        def extract(server: Server, share: float = 1, *flags: str) -> Workload:
            records = take_characters(texts, options.characters * share)
            return extraction_workload(server, records, scratch / f"{share}.jsonl", *flags)

        def call(peer: Peer, share: float = 1) -> Workload:
            return peer_workload(peer, take_characters(texts, options.characters * share))

        small, bert = str(scratch / "albert"), Bert()
        save_bundled_encoder(Path(small))
        server, pipeline = serve(), bert.in_pipeline()
        small_server = serve("--model", save_plain_tagger(small, options.corpus, scratch / "small"))
        bert_server = serve("--model", save_plain_tagger(BERT, options.corpus, scratch / "bert"))
        workloads = {
            "mner": extract(server),
            "mner_without_stages": extract(server, 1, *NO_STAGES),
            "mner_workers": extract(serve(f"--workers={torch.get_num_threads()}")),
            "mner_small": extract(small_server),
            "onnx_int8_small": call(Bert(small).in_onnx_runtime(scratch)),
            "mner_bert": extract(bert_server, BERT_INT8_SHARE),
            "onnx_int8": call(bert.in_onnx_runtime(scratch), BERT_INT8_SHARE),
            "pipeline": call(pipeline, PIPELINE_SHARE),
            "batched_pipeline": call(bert.in_batched_pipeline(), PIPELINE_SHARE),
        }
        if previous := options.previous:
            old_server = serve(python=str(previous / ".venv/bin/python"))
            old_model = serve("--model", str(previous / "mner/bundled/zh-clinical"))
            workloads["previous"] = extract(old_server, PREVIOUS_SHARE)
            workloads["mner_previous_model"] = extract(old_model, PREVIOUS_SHARE)
        if options.english:
            reports = [document.text for document in read_corpus(options.english)]
            workloads["mner_english"] = extraction_workload(
                server, take_characters(reports, options.characters), scratch / "english.jsonl"
            )
        figures |= measure_rates(workloads) | compare_latencies(server, pipeline, texts)
        figures |= {"ready_seconds": server.start_seconds, "peak_mb": server.peak_megabytes()}
    return figures | {
        name: figures[ours] / figures[theirs]
        for name, (ours, theirs) in RATIOS.items()
        if theirs in figures
    }


def compare_latencies(server: Server, pipeline: Peer, texts: Sequence[str]) -> dict[str, float]:
    lone = [text[:LATENCY_LENGTH] for text in texts if len(text) >= LATENCY_LENGTH]
    with mner.Client(server.address) as client:
        samples = {"mner": list(measure_latencies(client.annotate, lone))}
    samples["pipeline"] = list(measure_latencies(lambda text: pipeline([text]), lone[:20]))
    return {
        f"{name}_p{percentile}_ms": float(np.percentile(times, percentile))
        for name, times in samples.items()
        for percentile in (50, 99)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="Chinese records, such as cehrner/train.jsonl")
    parser.add_argument("--english", type=Path, help="English ones, such as maccrobat/train")
    parser.add_argument("--previous", type=Path, help="an earlier checkout, installed in its .venv")
    parser.add_argument("--characters", type=int, default=500_000, help="in each of our rounds")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(options, Path(scratch))
    figures["share_of_stages"] = 1 - figures["mner"] / figures["mner_without_stages"]
    if options.json:
        print(json.dumps({name: round(figure, 3) for name, figure in figures.items()}))
    else:
        print("Rates are in characters a second.")
        print(*(f"{name:30}{figure:12,.2f}" for name, figure in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
