"""The stages that link mentions, and the parts of a field, to the codes of term tables."""

from mner.cancellation import checkpoint
from mner.clinical.codes.abbreviations import Abbreviations
from mner.clinical.codes.context import link_in_context
from mner.clinical.codes.examples import read_examples
from mner.clinical.codes.fields import FieldSplitter
from mner.clinical.codes.learning import learn_examples
from mner.clinical.codes.loading import read_tables
from mner.clinical.codes.terms import Link, Terms
from mner.clinical.vocabulary import Vocabulary
from mner.doc import Doc, Facts
from mner.errors import MnerError
from mner.records import Kind, Options
from mner.settings import Settings
from mner.spans import Span

__all__ = ["Terms", "link_codes", "load_terms", "split_field"]


def load_terms(settings: Settings) -> Terms | None:
    """Reads the term tables that the settings name, if any, and learns from the examples."""
    if not settings.terms:
        if settings.examples or settings.systems:
            raise MnerError("--examples and --system need a table of codes; name it with --terms")
        return None
    encoding = settings.table_encoding or settings.encoding
    terms = Terms(*read_tables(settings.terms, encoding, settings.systems))
    if settings.examples:
        learn_examples(terms, read_examples(settings.examples, encoding, terms))
    return terms


def split_field(doc: Doc, terms: Terms | None, vocabulary: Vocabulary) -> None:
    """Makes a mention, with its codes, of each diagnosis or operation in a doc that is a field."""
    options = doc.options
    if not options.as_field or doc.mentions:
        return
    label = options.field_label
    kind = vocabulary.kind_of(label) if label else Kind.UNKNOWN
    if not label and terms and len(terms.usual_kinds) == 1:
        (kind,) = terms.usual_kinds
    splitter = FieldSplitter(doc.text, terms or Terms(), kind, label, options.candidates)
    parts = splitter.split()
    labels = [label or part.link.scope.choose_label(kind) for part in parts]
    spans = [
        Span(*doc.offsets.to_source(part.start, part.end), its)
        for part, its in zip(parts, labels, strict=True)
    ]
    doc.set_mentions(spans, {each: vocabulary.kind_of(each) for each in set(labels)})
    if terms and not options.skip_codes:
        for mention, part in zip(doc.mentions, parts, strict=True):
            _report(part.link, mention.facts, options)


def link_codes(doc: Doc, terms: Terms | None) -> None:
    """Gives each reported mention its sure codes, and candidates if they are asked for."""
    if terms is None or doc.options.skip_codes:
        return
    waiting = [
        (mention, doc.source[span.start : span.end], span.end)
        for mention in doc.all_mentions()
        if (span := mention.facts.source_span) and mention.facts.codes is None
    ]
    # A mention comes before those nested in it, so in reverse the longest is kept.
    abbreviations = Abbreviations(doc.source, {end: text for _, text, end in reversed(waiting)})
    for mention, text, _ in waiting:
        checkpoint()
        count = doc.options.candidates
        link = link_in_context(text, mention.kind, mention.label, count, terms, abbreviations)
        _report(link, mention.facts, doc.options)


def _report(link: Link, facts: Facts, options: Options) -> None:
    facts.codes = link.codes
    facts.candidates = link.candidates[: options.candidates] if options.candidates else None
