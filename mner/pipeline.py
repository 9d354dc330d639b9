"""The stages that a record goes through, in their order."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from mner.cancellation import checkpoint
from mner.clinical.assertion import assign_assertions
from mner.clinical.attributes import link_attributes
from mner.clinical.codes import Terms, link_codes, split_field
from mner.clinical.cues import find_cues
from mner.clinical.forms import read_answers
from mner.clinical.headings import find_headings
from mner.clinical.overlaps import separate_mentions
from mner.clinical.roles import correct_kinds
from mner.clinical.sections import assign_sections
from mner.clinical.sentences import split_sentences
from mner.clinical.splitting import split_mentions
from mner.clinical.tagging import tag_mentions
from mner.clinical.trimming import trim_mentions
from mner.clinical.vocabulary import Vocabulary
from mner.clinical.word_list import WordList, add_listed_names, hide_listed_names
from mner.doc import Doc
from mner.tagger import Tagger

# A stage takes a batch of docs and adds to them.
Stage = Callable[[Sequence[Doc]], None]


def build_pipeline(
    taggers: Mapping[str, Tagger], vocabulary: Vocabulary, terms: Terms | None, words: WordList
) -> list[Stage]:
    """Returns the stages. Each may read what those before it have added."""
    return [
        partial(tag_mentions, taggers=taggers, vocabulary=vocabulary),
        for_each_doc(partial(split_field, terms=terms, vocabulary=vocabulary)),
        for_each_doc(split_mentions),
        for_each_doc(partial(add_listed_names, words=words)),
        for_each_doc(partial(separate_mentions, vocabulary=vocabulary)),
        for_each_doc(partial(find_headings, vocabulary=vocabulary)),
        for_each_doc(partial(trim_mentions, vocabulary=vocabulary, listed=words.labels)),
        for_each_doc(hide_listed_names),
        for_each_doc(partial(assign_sections, vocabulary=vocabulary)),
        for_each_doc(read_answers),
        for_each_doc(partial(find_cues, vocabulary=vocabulary)),
        for_each_doc(partial(split_sentences, vocabulary=vocabulary)),
        for_each_doc(correct_kinds),
        for_each_doc(link_attributes),
        for_each_doc(partial(assign_assertions, vocabulary=vocabulary)),
        for_each_doc(partial(link_codes, terms=terms)),
    ]


def for_each_doc(step: Callable[[Doc], None]) -> Stage:
    """Makes a stage of a function that takes one doc. It is also called on each side doc."""

    def stage(docs: Sequence[Doc]) -> None:
        for doc in docs:
            for each in doc.with_side_docs():
                checkpoint()
                step(each)

    return stage
