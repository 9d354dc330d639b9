"""Builds the model that a run starts from: a new one, a saved one, or that of its checkpoint."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from msgspec.structs import replace

from mner.clinical.kinds import guess_kind
from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.layers.encoder import Encoder
from mner.models.architectures import build_model
from mner.models.backbone import EncoderBackbone
from mner.models.catalogue import LEXICON_FILE, bundled_for, bundled_names, locate
from mner.models.config import (
    HeadConfig,
    ModelConfig,
    ModelFiles,
    build_featurizer,
    parse_model_files,
    read_model_files,
)
from mner.models.model import Model
from mner.models.pretrained import load_pretrained
from mner.models.storage import load_model
from mner.models.validation import describe_choices
from mner.records import Kind
from mner.tagger import MENTIONS
from mner.text.language import detect_language
from mner.text.lexicon import Lexicon
from mner.text.pieces import PieceTokenizer
from mner.text.tokens import tokenize
from mner.training import word_vectors
from mner.training.fine_tuning import FineTuning, prepare_fine_tuning, replace_labels
from mner.training.piece_coverage import check_piece_coverage
from mner.training.recipes import Recipe, load_recipe
from mner.training.rehearsal import RehearsalNotes, read_rehearsal_notes
from mner.training.settings import FineTuningSettings
from mner.training.word_vectors import WordVectors

_log = logging.getLogger(__name__)

# Its README says why it is kept.
_FIRST_RELEASE = Path(__file__).with_name("first_release")

# Loads the mner model that `--init`, `--encoder` or `--lexicon` names.
SourceLoader = Callable[[str], Model]


class Start(NamedTuple):
    """What a run starts from."""

    model: Model
    # With its open choices settled.
    recipe: Recipe
    fine_tuning: FineTuning | None = None


def start_run(
    recipe: Recipe,
    train: Sequence[Document],
    dev: Sequence[Document],
    *,
    init: str | None,
    encoding: str,
    device: torch.device,
) -> Start:
    """Returns the start of a new run."""
    if not init:
        if recipe.fine_tuning != FineTuningSettings():
            _log.warning("the settings in fine_tuning have no effect without --init")
        model = assemble(recipe, train, encoding)
        check_piece_coverage(model.featurizer, train)
        return Start(model, _resolve_bundled(recipe, train))
    saved = _check_architecture(_load_source(init), init, recipe)
    recipe = _settle_for_init(recipe, saved)
    check_piece_coverage(saved.featurizer, train)
    model, fine_tuning = prepare_fine_tuning(
        saved.to(device),
        read_rehearsal_notes(locate(init)) if recipe.fine_tuning.rehearsal else RehearsalNotes(),
        recipe,
        marked=_labels_in(train),
        language=detect_language(_sample_text(train)),
        dev=dev,
    )
    return Start(model, recipe, fine_tuning)


def resume_run(
    recipe: Recipe,
    train: Sequence[Document],
    files: ModelFiles,
    *,
    init: str | None,
    encoding: str,
    folder: Path,
) -> Start:
    """Returns the start of a run whose checkpoint has these files, and will supply the weights.

    A checkpoint of version 1 has no files, so its model is built as the first release built it.
    """
    if files:
        model = build_model(*parse_model_files(files, folder))
    elif init:
        saved = _check_architecture(_load_first_release(init), init, recipe)
        language = detect_language(_sample_text(train))
        model = replace_labels(saved, _labels_in(train), language, recipe.training.seed)
    else:
        model = assemble(recipe, train, encoding, load=_load_first_release)
    recipe = _settle_for_init(recipe, model) if init else _resolve_bundled(recipe, train)
    return Start(model, recipe, FineTuning.from_files(files, folder))


def assemble(
    recipe: Recipe,
    train: Sequence[Document],
    encoding: str = "utf-8",
    lexicon: WordVectors | None = None,
    load: SourceLoader | None = None,
) -> Model:
    """Returns a new model for the labels of `train`, with the recipe's encoder and lexicon."""
    recipe, load = _resolve_bundled(recipe, train), load or _load_source
    words, vectors = lexicon or _lexicon(recipe, train, encoding, load)
    encoder, piece_tokenizer = None, None
    if recipe.model.has_encoder:
        encoder, piece_tokenizer = _encoder(recipe.encoder, load)
    elif recipe.encoder:
        _log.warning("%s has no encoder, so %s is not used", recipe.architecture, recipe.encoder)
    labels = _labels_in(train)
    config = ModelConfig(
        architecture=recipe.architecture,
        language=detect_language(_sample_text(train)),
        heads={MENTIONS: HeadConfig(labels=labels)},
        kinds={label: guess_kind(label) for label in labels},
        settings=replace(recipe.model, word_width=vectors.shape[1]),
        encoder=encoder.settings if encoder else None,
    )
    torch.manual_seed(recipe.training.seed)
    model = build_model(config, build_featurizer(config, words, piece_tokenizer), encoder)
    model.backbone.word_vectors.weight.data.copy_(vectors)
    return model


def override_kinds(model: Model, kinds: Mapping[str, Kind]) -> None:
    """Gives these labels of the model these kinds."""
    for label in kinds:
        if label not in model.config.labels:
            choices = describe_choices(label, model.config.labels)
            raise MnerError(f"kinds.{label} must name a label of the training set: {choices}")
    model.config = replace(model.config, kinds={**model.config.kinds, **kinds})


def _check_architecture(saved: Model, source: str, recipe: Recipe) -> Model:
    if (architecture := saved.config.architecture) != recipe.architecture:
        raise MnerError(f"{source} can be fine-tuned only with the recipe {architecture}")
    return saved


def _settle_for_init(recipe: Recipe, model: Model) -> Recipe:
    """Returns the recipe with the settings of `model`, or refuses one that asks for others."""
    built_in, settings = load_recipe(recipe.architecture), model.config.settings
    has_own_sources = (recipe.encoder, recipe.lexicon) != (built_in.encoder, built_in.lexicon)
    if has_own_sources or recipe.model not in (built_in.model, settings):
        raise MnerError("--init brings its own encoder, lexicon and model settings")
    return replace(recipe, encoder="", lexicon="", model=settings)


def _resolve_bundled(recipe: Recipe, train: Sequence[Document]) -> Recipe:
    """Replaces `bundled` with the name of the bundled model for the corpus's language."""
    name = bundled_for(_sample_text(train))
    return replace(
        recipe,
        encoder=name if recipe.encoder == "bundled" else recipe.encoder,
        lexicon=name if recipe.lexicon == "bundled" else recipe.lexicon,
    )


def _sample_text(documents: Sequence[Document]) -> str:
    return "\n".join(document.text[:1000] for document in documents[:1000])


def _labels_in(documents: Sequence[Document]) -> tuple[str, ...]:
    spans = (
        span for each in documents for part in (*each.entities, each.uncertain) for span in part
    )
    if labels := tuple(sorted({span.label for span in spans})):
        return labels
    raise MnerError("the training data has no entities to learn from")


def _load_source(source: str) -> Model:
    return load_model(locate(source))


def _load_first_release(source: str) -> Model:
    """Loads a source as the first release had it, but a bundled model gets random weights."""
    folder = locate(source)
    for released in _FIRST_RELEASE.glob("*/"):
        if released.name in bundled_names() and folder == locate(released.name):
            return build_model(*parse_model_files(read_model_files(released), released))
    return load_model(folder)


def _is_mner_model(source: str) -> bool:
    return source in bundled_names() or Path(source, LEXICON_FILE).is_file()


def _encoder(source: str, load: SourceLoader) -> tuple[Encoder, PieceTokenizer | None]:
    if not _is_mner_model(source):
        return load_pretrained(source)
    model = load(source)
    if not isinstance(model.backbone, EncoderBackbone):
        raise MnerError(f"a {model.config.architecture} model has no encoder to lend")
    return model.backbone.encoder, model.featurizer.piece_tokenizer


def _lexicon(
    recipe: Recipe, train: Sequence[Document], encoding: str, load: SourceLoader
) -> WordVectors:
    settings, source = recipe.model, recipe.lexicon
    if not settings.word_lengths:
        return WordVectors([], torch.zeros(0, settings.word_width))
    if source and _is_mner_model(source):
        model = load(source)
        lent = WordVectors(model.featurizer.lexicon.words, model.backbone.word_vectors.weight)
        return _keep_usable_words(lent, recipe)
    if source and not Path(source).is_file():
        raise MnerError(f"the lexicon {source} is neither a file nor a model")
    if source and word_vectors.is_word2vec(Path(source)):
        return _keep_usable_words(word_vectors.read_word2vec(Path(source), encoding), recipe)
    texts = [tokenize(each.text, settings.lowercase, settings.split_digits)[0] for each in train]
    words = word_vectors.read_word_list(Path(source), encoding) if source else []
    if settings.word_lengths.stop == 2:
        words += sorted({form for text in texts for form in text.forms})
    elif not source:
        words = sorted(map(word_vectors.join_forms, word_vectors.cohesive_ngrams(texts)))
    lexicon = Lexicon(words, settings.lowercase, settings.split_digits)
    vectors = word_vectors.train_vectors(lexicon, texts, settings.word_width, recipe.training.seed)
    return _keep_usable_words(WordVectors(words, vectors), recipe)


def _keep_usable_words(lexicon: WordVectors, recipe: Recipe) -> WordVectors:
    """Returns the words whose length in tokens the model can use."""
    settings = recipe.model
    lengths = Lexicon(lexicon.words, settings.lowercase, settings.split_digits).lengths.tolist()
    kept = [index for index, length in enumerate(lengths) if length in settings.word_lengths]
    if lengths and not kept:
        raise MnerError(
            f"the lexicon {recipe.lexicon} has no word that {recipe.architecture} can use"
        )
    if left_out := len(lengths) - len(kept):
        longest = settings.word_lengths.stop - 1
        _log.warning("leaving out %d lexicon entries not of 1 to %d tokens", left_out, longest)
    return WordVectors([lexicon.words[index] for index in kept], lexicon.vectors.detach()[kept])
