"""Trains the small model that is bundled, on our notes and on text that the teacher labelled."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from msgspec.structs import replace

from mner.layers.settings import Table
from mner.models.architectures import build_model
from mner.models.config import build_featurizer
from mner.models.model import Model
from mner.models.settings import AbsHdlSettings
from mner.models.storage import load_model, save_model
from mner.tagger import IDENTIFIERS, MENTIONS
from mner.training.settings import TrainingSettings
from recipes.clinical.augmentation import Augmenter, Names, vary_layout
from recipes.clinical.corpus import LabelledText
from recipes.clinical.encoders import EncoderShape, shrink_encoder
from recipes.clinical.examples import Example, cut_passages, to_example
from recipes.clinical.labelling import UnlabelledText, load_labels
from recipes.clinical.lexicon import LabelledLexicon, build_lexicon
from recipes.clinical.teacher import encoder_of
from recipes.clinical.training import train


class StudentSettings(Table, frozen=True, kw_only=True):
    encoder: EncoderShape
    model: AbsHdlSettings
    training: TrainingSettings
    # In tokens. It should fit the window.
    longest_passage: int
    # The chance that a mention is swapped, in our notes and in the teacher's text.
    swap_in_notes: float
    swap_in_texts: float
    # The chance for an identifier. It is high, since no record has the identifiers of our notes.
    swap_identifiers: float
    # How many bare lists of names each epoch has.
    lists: int
    # The share of each source's passages that an epoch reads. Without one, it reads them all.
    shares: dict[str, float]


@dataclass(frozen=True)
class TeacherLabels:
    """Texts, and the folder of the step that labelled them."""

    folder: Path
    texts: Sequence[UnlabelledText]


def train_student(
    folder: Path,
    *,
    settings: StudentSettings,
    teacher: Path,
    notes: Sequence[LabelledText],
    texts: Mapping[str, TeacherLabels],
    words: TeacherLabels | None,
    terms: Names,
    names: Names,
) -> None:
    """Saves the student in `folder`. `words` and `terms` join its lexicon, and `names` do not."""
    large = load_model(teacher)
    marked = [to_example(note, large) for note in notes]
    labelled = {
        source: load_labels(each.folder, each.texts, large.featurizer)
        for source, each in texts.items()
    }
    guesses = _guess_labels(words, names, large) if words else {}
    lexicon = build_lexicon(labels=large.config.labels, notes=notes, terms=terms, guesses=guesses)
    examples = itertools.chain(marked, *labelled.values())
    model = _new_student(settings, large, lexicon, examples)
    guessed = _by_label((label, word) for word, label in guesses.items() if label)
    augmenter = Augmenter(model, [_marked_names(notes), terms, names, guessed])

    def passages(rng: random.Random) -> Iterator[Example]:
        for source, of_source in {"notes": marked, **labelled}.items():
            swap = settings.swap_in_notes if of_source is marked else settings.swap_in_texts
            chances = {MENTIONS: swap, IDENTIFIERS: settings.swap_identifiers}
            for example in of_source:
                for passage in cut_passages(example, settings.longest_passage, rng):
                    if rng.random() < settings.shares.get(source, 1):
                        yield vary_layout(augmenter.swap_names(passage, chances, rng), rng)
        yield from (augmenter.list_names(rng) for _ in range(settings.lists))

    train(model, passages, settings.training, folder, lexicon.dropout)
    save_model(model, folder, torch.float16)


def _new_student(
    settings: StudentSettings, large: Model, lexicon: LabelledLexicon, examples: Iterable[Example]
) -> Model:
    assert large.featurizer.piece_tokenizer
    torch.manual_seed(settings.training.seed)
    forms = itertools.chain(
        (form for example in examples for form in example.tokens.forms),
        (form for word in lexicon.words for form in large.featurizer.tokenize(word)[0].forms),
    )
    encoder, piece_tokenizer = shrink_encoder(
        encoder_of(large), large.featurizer.piece_tokenizer, settings.encoder, forms
    )
    model_settings = replace(settings.model, word_width=lexicon.vectors.shape[1])
    config = replace(large.config, settings=model_settings, encoder=encoder.settings)
    model = build_model(config, build_featurizer(config, lexicon.words, piece_tokenizer), encoder)
    model.backbone.word_vectors.weight.data.copy_(torch.from_numpy(lexicon.vectors))
    return model


def _guess_labels(words: TeacherLabels, names: Names, teacher: Model) -> dict[str, str | None]:
    """Gives each word the label of a list that has it, or else the teacher's for the whole word."""
    labels = teacher.config.labels
    listed = {name: label for label in labels for name in names.get(label, ())}
    guesses = {}
    examples = load_labels(words.folder, words.texts, teacher.featurizer)
    for word, example in zip(words.texts, examples, strict=True):
        first = example.tags[0, 0]
        is_whole = first > 0 and example.is_inside[1:, 0].all()
        guesses[word.text] = listed.get(word.text, labels[first // 2] if is_whole else None)
    return guesses


def _marked_names(notes: Iterable[LabelledText]) -> Names:
    return _by_label(
        (span.label, note.text[span.start : span.end])
        for note in notes
        for head in (MENTIONS, IDENTIFIERS)
        for span in note.spans.get(head, ())
    )


def _by_label(pairs: Iterable[tuple[str, str]]) -> Names:
    found = defaultdict(list)
    for label, name in sorted(set(pairs)):
        found[label].append(name)
    return found
