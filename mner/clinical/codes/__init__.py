"""The stage that links mentions to the codes of a hospital's own term table."""

from mner.clinical.codes.terms import Terms
from mner.clinical.vocabulary import Vocabulary
from mner.doc import Doc
from mner.settings import Settings
from mner.spans import Span

__all__ = ["Terms", "link_codes", "load_terms", "split_field"]


def load_terms(settings: Settings) -> Terms | None:
    """Reads the term table that the settings name, if there is one."""
    if not settings.terms:
        return None
    return Terms.load(settings.terms[-1], settings.table_encoding or settings.encoding)


def link_codes(doc: Doc, terms: Terms | None) -> None:
    """Gives each reported mention the codes of the closest name in the table, if there is one."""
    if terms is None or doc.options.skip_codes:
        return
    for mention in doc.all_mentions():
        if span := mention.facts.source_span:
            name = doc.source[span.start : span.end]
            mention.facts.codes = terms.candidates(name, mention.kind, mention.label)


def split_field(doc: Doc, terms: Terms | None, vocabulary: Vocabulary) -> None:
    """Makes a mention of a field of diagnoses or operations."""
    if doc.options.as_field and not doc.mentions and doc.text.strip():
        label = doc.options.field_label or "disease"
        doc.set_mentions([Span(0, len(doc.source), label)], {label: vocabulary.kind_of(label)})
