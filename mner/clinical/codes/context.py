"""Links a mention with the help of the record around it."""

import functools

from mner.clinical.codes.abbreviations import Abbreviations, list_senses
from mner.clinical.codes.ranking import HIGHEST_SCORE
from mner.clinical.codes.terms import Link, Terms, merge_links
from mner.patterns import lazy_pattern
from mner.records import Kind

# How many of a long form's candidates may confirm the table's own reading of its abbreviation.
_CONFIRMING = 3
_GUESS_SCORE = 0.5
# A mention that ends inside brackets has only a part of what they say.
_OPEN_ASIDE = lazy_pattern(r"(?<=\w) ?[(（][^()（）]*$")


def link_in_context(
    text: str, kind: Kind, label: str, count: int, terms: Terms, abbreviations: Abbreviations
) -> Link:
    """Returns the link of a mention, with its abbreviations spelt out."""
    link = functools.partial(terms.link, kind=kind, label=label, count=count)
    if (aside := _OPEN_ASIDE.search(text)) and not terms.has_name(text):
        text = text[: aside.start()]
    spelt = abbreviations.spell_out(text)
    if senses := list_senses(spelt):
        chosen = abbreviations.choose_sense(spelt)
        if chosen is None:
            return _link_ambiguous(link(text), [link(sense) for sense in senses])
        spelt = chosen
    written = link(text)
    if spelt == text:
        # The other name may fit by chance, so it gives only candidates.
        guess = None if written.codes else abbreviations.guess_other_name(text)
        return merge_links([written, _offer(link(guess))]) if guess else written
    if written.score < 1:
        return link(spelt).cap_scores(HIGHEST_SCORE)
    return _reconcile(written, link(spelt, count=max(count, _CONFIRMING)), text)


def _offer(link: Link) -> Link:
    return link.cap_scores(_GUESS_SCORE)._replace(codes=())


def _link_ambiguous(written: Link, senses: list[Link]) -> Link:
    """Offers every sense, and no code, unless the table itself lists the abbreviation."""
    if written.score == 1:
        return written
    return merge_links([link.cap_scores(1 / len(senses)) for link in senses])._replace(codes=())


def _reconcile(written: Link, spelt: Link, text: str) -> Link:
    """Chooses between the table's own reading of an abbreviation, and the record's."""
    likely = [(code.system, code.code) for code in spelt.candidates[:_CONFIRMING]]
    confirmed = tuple(code for code in written.codes if (code.system, code.code) in likely)
    if confirmed and (not spelt.codes or likely[0] in [(c.system, c.code) for c in confirmed]):
        first = min(confirmed, key=lambda code: likely.index((code.system, code.code)))
        others = tuple(code for code in written.candidates if code != first)
        return written._replace(codes=(first,), candidates=(first, *others))
    # A name in another script, or no more than the abbreviation, cannot contradict the record.
    name = written.candidates[0].display
    is_silent = name.lower() == text.lower() or not name.isascii()
    if is_silent and not spelt.codes:
        return written
    # The record may mean something that the table lacks, so the table's reading is only offered.
    return merge_links([spelt.cap_scores(HIGHEST_SCORE), _offer(written)])
