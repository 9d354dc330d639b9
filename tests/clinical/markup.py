"""Cases as a clinician can read them: `否认{肝炎|absent}`, `{aspirin|@drug dose=81_mg}`.

`@label` is the span's label. A word is a value of the assertion, or a section; `any` leaves the
certainty open. `kind=text` is an attribute, with `_` for a space. `\\n` is a line break.
"""

import re
from pathlib import Path

from mner import Entity, Extractor, Kind, Record
from mner.spans import Span

MARK = re.compile(r"\{([^{}|]+)(?:\|([^{}]*))?\}")
WITHOUT_MODELS = Extractor([])
CASES = Path(__file__).parent / "cases"


class FixedTagger:
    """Answers every text with the same mentions. By default, a label is its own kind."""

    batch_characters = 10_000

    def __init__(self, mentions, kinds=None, **other_heads):
        self.heads = {"mentions": [Span(*each) for each in mentions], **other_heads}
        self.kinds = kinds or {label: Kind(label) for _, _, label, _ in mentions}

    def tag(self, texts):
        return [self.heads for _ in texts]


def lines_of(path):
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n") for line in lines if line and not line.startswith("#")]


def parse(case, label="disease", respell=str):
    """The text, its mentions, and the claims on each."""
    text, mentions, claims = "", [], []
    position = 0
    for mark in MARK.finditer(case):
        text += respell(case[position : mark.start()])
        words = (mark[2] or "").split()
        own = next((word[1:] for word in words if word.startswith("@")), label)
        mentions.append((len(text), len(text) + len(respell(mark[1])), own, 1.0))
        claims.append({word for word in words if not word.startswith("@")})
        text += respell(mark[1])
        position = mark.end()
    return text + respell(case[position:]), mentions, claims


def annotate(text, mentions, extractor=WITHOUT_MODELS):
    spans = [Entity(start, end, "", label, score) for start, end, label, score in mentions]
    return extractor.annotate(Record("case", text, entities=spans)).entities


def entities_of(case, label="disease", extractor=WITHOUT_MODELS):
    text, mentions, _ = parse(case, label)
    return annotate(text, mentions, extractor)


def facts(entity):
    assertion = entity.assertion
    attributes = {f"{each.kind}={each.text.replace(' ', '_')}" for each in entity.attributes}
    verdicts = {assertion.certainty, assertion.experiencer, assertion.temporality}
    return {*map(str, verdicts), entity.section or "unheaded", *attributes}
