"""The stage that links mentions to the codes of a hospital's own term table."""

from mner.clinical.codes.terms import Terms
from mner.doc import Doc
from mner.settings import Settings

__all__ = ["Terms", "link_codes", "load_terms"]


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
