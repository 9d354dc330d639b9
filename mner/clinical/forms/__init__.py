"""The stage that reads a form's answers: tick boxes, and a written yes or no.

A box may stand before its words or after them. The words are either a choice of answers, as in
哮喘 □有 ☑无, or an option, as in `[x] gout [ ] asthma`.
"""

import re

from mner.clinical.context import Context
from mner.clinical.forms.choices import CHOICE, read_choices
from mner.clinical.forms.options import read_options
from mner.clinical.forms.signs import ANY_BOX
from mner.clinical.forms.written import read_written_answers
from mner.doc import ANSWERS, Doc
from mner.records import Kind
from mner.spans import Span


def read_answers(doc: Doc) -> None:
    """Gives each mention that a form asks about its answer, and adds the layer of the answers."""
    context = Context(doc.text, doc.mentions)
    answers = dict(read_written_answers(doc, context))
    choices: list[re.Match[str]] = []
    if ANY_BOX.search(doc.text):
        choices = list(CHOICE.finditer(doc.text))
        answers.update(read_choices(context, choices))
        answers.update(read_options(context, choices))
    for mention, answer in answers.items():
        for each in (mention, *mention.nested):
            if each.kind is not Kind.ANATOMY:
                each.facts.answer = answer
    places = {choice.span() for choice in choices}
    places.update((each.words.start, each.words.end) for each in answers.values())
    doc.layers[ANSWERS] = [Span(*place) for place in sorted(places)]
