"""The stage that runs the models."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mner.clinical.vocabulary import Vocabulary
from mner.doc import Doc
from mner.tagger import MENTIONS, Tagger


def tag_mentions(
    docs: Sequence[Doc], taggers: Mapping[str, Tagger], vocabulary: Vocabulary
) -> None:
    """Gives each doc the mentions that its model finds, and a layer for each other head.

    A model reads the source, since it must see the tokens and line breaks that it was trained on.
    """
    by_model: defaultdict[str, list[Doc]] = defaultdict(list)
    for doc in docs:
        if doc.model:
            by_model[doc.model].append(doc)
    for model, batch in by_model.items():
        tagger = taggers[model]
        kinds = vocabulary.override_kinds(tagger.kinds)
        for doc, heads in zip(batch, tagger.tag([doc.source for doc in batch]), strict=True):
            for head, spans in heads.items():
                if head == MENTIONS:
                    doc.set_mentions(spans, kinds)
                else:
                    doc.layers[head] = doc.from_source(spans)
