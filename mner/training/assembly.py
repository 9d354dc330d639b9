"""Builds the model that a run starts from: a new one by its recipe, or a saved one."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.layers.encoder import Encoder
from mner.models.architectures import build
from mner.models.catalogue import LEXICON_FILE, bundled_for, bundled_names, locate
from mner.models.paper import EncodedTagger, PaperSettings, PaperTagger
from mner.models.pretrained import load_pretrained
from mner.models.storage import load_model
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.text.tokens import tokenize
from mner.training import word_vectors
from mner.training.recipes import Recipe, load_recipe
from mner.training.word_vectors import WordVectors

_log = logging.getLogger(__name__)


def labels_in(documents: Sequence[Document]) -> list[str]:
    spans = (
        span for each in documents for part in (*each.entities, each.uncertain) for span in part
    )
    return sorted({span.label for span in spans})


def resolved(recipe: Recipe, train: Sequence[Document]) -> Recipe:
    """`bundled` becomes the bundled model for the corpus's language."""
    name = bundled_for("\n".join(document.text[:1000] for document in train[:1000]))
    encoder, lexicon = (
        name if each == "bundled" else each for each in (recipe.encoder, recipe.lexicon)
    )
    return dataclasses.replace(recipe, encoder=encoder, lexicon=lexicon)


def assemble(
    recipe: Recipe,
    train: Sequence[Document],
    encoding: str = "utf-8",
    lexicon: WordVectors | None = None,
) -> PaperTagger:
    recipe = resolved(recipe, train)
    _check_sizes(recipe.model)
    words, vectors = lexicon or _lexicon(recipe, train, encoding)
    settings = dataclasses.replace(recipe.model, word_width=vectors.shape[1])

    def encoder() -> tuple[Encoder, Speller]:
        loaded = _encoder(recipe.encoder)
        torch.manual_seed(recipe.training.seed)
        return loaded

    torch.manual_seed(recipe.training.seed)
    model = build(recipe.architecture, labels_in(train), settings, words, encoder)
    if recipe.encoder and not isinstance(model, EncodedTagger):
        _log.warning("%s has no encoder, so %s is not used", recipe.architecture, recipe.encoder)
    model.word_vectors.weight.data.copy_(vectors)
    return model


def fine_tuned(
    source: str, recipe: Recipe, train: Sequence[Document]
) -> tuple[PaperTagger, Recipe]:
    """A saved model to start from, and the recipe as that model settles it."""
    saved = load_model(locate(source))
    if saved.architecture != recipe.architecture:
        raise MnerError(f"{source} can be fine-tuned only with the recipe {saved.architecture}")
    built_in = load_recipe(recipe.architecture)
    if recipe.model not in (built_in.model, saved.settings) or (recipe.encoder, recipe.lexicon) != (
        built_in.encoder,
        built_in.lexicon,
    ):
        raise MnerError("--init brings its own encoder, lexicon and model settings")
    settled = dataclasses.replace(recipe, encoder="", lexicon="", model=saved.settings)
    return with_labels(saved, labels_in(train), recipe.training.seed), settled


def with_labels(saved: PaperTagger, labels: Sequence[str], seed: int) -> PaperTagger:
    """All that `saved` has learned, under new labels. Those that it knows keep their weights."""
    if set(labels) == set(saved.labels):
        return saved
    torch.manual_seed(seed)
    model = build(
        saved.architecture, labels, saved.settings, saved.lexicon.words, lambda: _encoding_of(saved)
    )
    pairs = [(0, 0)]
    for new, label in enumerate(labels):
        if (name := saved.label_aliases.get(label, label)) in saved.labels:
            pairs += [(2 * new + tag, 2 * saved.labels.index(name) + tag) for tag in (1, 2)]
    ours, theirs = torch.tensor(pairs).T
    weights, fresh = saved.state_dict(), model.state_dict()
    for name in ("emit.weight", "emit.bias"):
        weights[name] = fresh[name].index_copy(0, ours, weights[name][theirs])
    fresh["crf.scores"][ours[:, None], ours] = weights["crf.scores"][theirs[:, None], theirs]
    model.load_state_dict(weights | {"crf.scores": fresh["crf.scores"]})
    return model


def _check_sizes(settings: PaperSettings) -> None:
    if settings.window < 32:
        raise MnerError("model.window must be at least 32")
    if getattr(settings, "attention_width", 0) % getattr(settings, "heads", 1):
        raise MnerError("model.attention_width must be a multiple of model.heads")


def _is_ours(source: str) -> bool:
    return source in bundled_names() or Path(source, LEXICON_FILE).is_file()


def _encoder(source: str) -> tuple[Encoder, Speller]:
    return _encoding_of(load_model(locate(source))) if _is_ours(source) else load_pretrained(source)


def _encoding_of(model: PaperTagger) -> tuple[Encoder, Speller]:
    if not isinstance(model, EncodedTagger):
        raise MnerError(f"a {model.architecture} model has no encoder to lend")
    return model.encoder, model.speller


def _lexicon(recipe: Recipe, train: Sequence[Document], encoding: str) -> WordVectors:
    settings, source = recipe.model, recipe.lexicon
    if not settings.word_lengths:
        return WordVectors([], torch.zeros(0, settings.word_width))
    if source and _is_ours(source):
        lender = load_model(locate(source))
        return _fitting(WordVectors(lender.lexicon.words, lender.word_vectors.weight), recipe)
    if source and not Path(source).is_file():
        raise MnerError(f"the lexicon {source} is neither a file nor a model")
    if source and word_vectors.is_word2vec(Path(source)):
        return _fitting(word_vectors.read_word2vec(Path(source), encoding), recipe)
    texts = [tokenize(document.text, settings.lowercase)[0] for document in train]
    words = word_vectors.read_word_list(Path(source), encoding) if source else []
    if settings.word_lengths.stop == 2:
        words += sorted({form for text in texts for form in text.forms})
    elif not source:
        words = sorted(map(word_vectors.written, word_vectors.cohesive_ngrams(texts)))
    lexicon = Lexicon(words, settings.lowercase)
    vectors = word_vectors.train_vectors(lexicon, texts, settings.word_width, recipe.training.seed)
    return _fitting(WordVectors(words, vectors), recipe)


def _fitting(lexicon: WordVectors, recipe: Recipe) -> WordVectors:
    """Those of the words whose length in tokens the model can use."""
    lengths = Lexicon(lexicon.words, recipe.model.lowercase).lengths.tolist()
    kept = [index for index, length in enumerate(lengths) if length in recipe.model.word_lengths]
    if lengths and not kept:
        raise MnerError(
            f"the lexicon {recipe.lexicon} has no word that {recipe.architecture} can use"
        )
    if left_out := len(lengths) - len(kept):
        longest = recipe.model.word_lengths.stop - 1
        _log.warning("leaving out %d lexicon entries not of 1 to %d tokens", left_out, longest)
    return WordVectors([lexicon.words[index] for index in kept], lexicon.vectors.detach()[kept])
