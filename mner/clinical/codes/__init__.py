"""The stage that links mentions to the codes of a hospital's own term table."""

from mner.clinical.codes.terms import Terms
from mner.doc import Doc

__all__ = ["Terms", "link_codes"]


def link_codes(doc: Doc, terms: Terms | None) -> None:
    """Gives each reported mention the codes of the closest name in the table, if there is one."""
    if terms is None or doc.options.skip_codes:
        return
    for mention in doc.all_mentions():
        if span := mention.facts.source_span:
            name = doc.source[span.start : span.end]
            mention.facts.codes = terms.candidates(name, mention.kind, mention.label)
