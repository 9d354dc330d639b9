"""Writes a tiny model of each architecture, and its answers. It runs only on commit 7ba2846."""

import json
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AlbertConfig, AlbertModel, BertTokenizer

from mner.corpus.reading import read_corpus
from mner.models.storage import load_model
from mner.text.tokens import tokenize
from mner.training.assembly import assemble
from mner.training.recipes import assignment, load_recipe
from mner.training.run import Run

HERE = Path(__file__).parent
CORPORA = HERE.parents[1] / "training/checkpoints/1"
# The language of each model's corpus, and its settings.
MODELS = {
    "abs-hdl": ("zh", "attention_width=8 heads=2 band=3 soft_attention_width=4"),
    "lebert-bilstm-crf": ("zh", "words_per_token=2"),
    "textcnn-bisru-attention": ("zh", "filters=2 attention_width=4 recurrent_layers=1"),
    "bilstm-biaffine": ("en", "fusion_width=3 rank=3"),
}
# Each is longer than a window.
TEXTS = {
    "zh": "检查见左肺正常，予布洛\n芬治疗。口服维生素Ｂ1后好转。CT示肝臟、胃窦无异常。 😷",
    "en": "Took Aspirin for asthma.\nCT of the liver showed no rash. Biopsy on day 12.",
}


def write_model(architecture: str, scratch: Path) -> None:
    language, settings = MODELS[architecture]
    corpus = read_corpus(CORPORA / f"{language}.jsonl")
    characters = sorted(set("".join(each.text for each in corpus).lower()) - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    pieces += [f"##{piece}" for piece in characters if piece.isascii()]
    BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)}).save_pretrained(scratch)
    torch.manual_seed(0)
    sizes = {"embedding_size": 4, "hidden_size": 8, "intermediate_size": 8}
    shape = {"num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 32}
    AlbertModel(AlbertConfig(vocab_size=len(pieces), **sizes, **shape)).save_pretrained(scratch)
    (scratch / "words.txt").write_text("左肺\n肝脏\n布洛芬\n洛芬\n维生素\n检查\n", "utf-8")

    has_encoder = not architecture.startswith("textcnn")
    sources = {"encoder": str(scratch), "lexicon": str(scratch / "words.txt")}
    training = {"epochs": 25, "patience": 25, "learning_rate": 0.02, "encoder_learning_rate": 0.02}
    settings += " window=32 word_width=4 recurrent_width=4 dropout=0"
    changes = [assignment(f"model.{each}") for each in settings.split()]
    recipe = load_recipe(
        architecture, [sources if has_encoder else {}, {"training": training}, *changes]
    )
    folder = HERE / "1" / architecture
    Run(recipe, corpus, corpus, folder).fit(assemble(recipe, corpus))
    for name in ("README.md", "history.json"):
        (folder / name).unlink()

    model, text = load_model(folder), TEXTS[language]
    emissions = model.emissions([tokenize(text, model.lowercase)[0]])
    spans = model.tag([text])[0]
    expected = {
        "text": text,
        "spans": [span[:3] for span in spans],
        "scores": [round(span.score, 5) for span in spans],
        "emissions": [[round(value, 4) for value in row] for row in emissions.tolist()],
    }
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        with tempfile.TemporaryDirectory() as scratch_folder:
            write_model(name, Path(scratch_folder))
