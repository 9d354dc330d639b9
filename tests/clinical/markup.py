"""Cases as a clinician can read them: `否认{肝炎|absent}`, `{aspirin|@drug dose=81_mg}`.

`@label` is the span's label. A word is a value of the assertion, or a section; `any` leaves the
certainty open. `kind=text` is an attribute, with `_` for a space. `\\n` is a line break.
"""

import re
from pathlib import Path

from mner.clinical.stages import Stages
from mner.records import Options

MARK = re.compile(r"\{([^{}|]+)(?:\|([^{}]*))?\}")
STAGES = Stages()
CASES = Path(__file__).parent / "cases"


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


def entities_of(case, label="disease", stages=STAGES):
    text, mentions, _ = parse(case, label)
    return stages.entities(text, mentions, Options())


def facts(entity):
    assertion = entity.assertion
    attributes = {f"{each.kind}={each.text.replace(' ', '_')}" for each in entity.attributes}
    verdicts = {assertion.certainty, assertion.experiencer, assertion.temporality}
    return {*map(str, verdicts), entity.section or "unheaded", *attributes}
