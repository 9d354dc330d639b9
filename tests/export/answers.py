"""Records with their results, written out so that no model decides what a format is tested on."""

import itertools
from dataclasses import replace

from hypothesis import strategies as st

from mner.export.formats import Format, choose_layout
from mner.export.writers import open_writer
from mner.records import (
    Assertion,
    Attribute,
    Certainty,
    Code,
    Cue,
    Entity,
    ErrorCode,
    Experiencer,
    Kind,
    Record,
    RecordError,
    Result,
    Temporality,
)

TEXT = "𠀀否认高血压。母亲患哮喘。予阿莫西林0.5g口服。\r\n白细胞4-6×10⁹/L，2型糖\n尿病。"
KINDS = {str(kind): kind for kind in Kind} | {"lab_test": Kind.TEST}
LABELS = list(KINDS)
ASSERTIONS = [
    None,
    *itertools.starmap(Assertion, itertools.product(Certainty, Experiencer, Temporality)),
]


def span(words):
    return TEXT.index(words), TEXT.index(words) + len(words)


def entity(words, label, assertion=None, attributes=(), codes=()):
    facts = ("", assertion or Assertion(), attributes, codes)
    return Entity(*span(words), words, label, 0.9, *facts, kind=KINDS[label])


ENTITIES = (
    entity("高血压", "disease", Assertion(Certainty.ABSENT, cues=(Cue(*span("否认")),))),
    entity(
        "哮喘",
        "disease",
        Assertion(experiencer=Experiencer.OTHER, cues=(Cue(*span("母亲")),)),
        codes=(Code("ICD 10", "J45.9", "哮喘", 1.0), Code("ICD 10", "J46", "哮喘持续状态", 0.8)),
    ),
    entity(
        "阿莫西林",
        "drug",
        attributes=(
            Attribute("dose", *span("0.5g"), "0.5g", value=0.5, unit="g"),
            Attribute("route", *span("口服"), "口服"),
        ),
    ),
    entity(
        "白细胞",
        "lab_test",
        attributes=(
            Attribute("value", *span("4-6×10⁹/L"), "4-6×10⁹/L", low=4, high=6, unit="10*9/L"),
        ),
    ),
    entity("2型糖\n尿病", "disease", Assertion(temporality=Temporality.PAST)),
)


def answer(record_id, text, entities, patient_id=""):
    return Record(record_id, text, patient_id), Result(record_id, "model", tuple(entities))


def whole(text, label="disease", record_id="7", **facts):
    """A record that is one entity."""
    facts.setdefault("kind", KINDS.get(label, Kind.UNKNOWN))
    return answer(record_id, text, [Entity(0, len(text), text, label, **facts)], "p1")


FULL = answer("41", TEXT, ENTITIES, "p1")
DATED = (
    replace(FULL[0], date="2024-03-05T14:07:00", metadata={"病区": "七"}),
    replace(FULL[1], model_version="0a1b"),
)
EMPTY = answer("42", "", [])
REFUSED = (
    Record("bad\ud800", ""),
    Result("bad\ud800", error=RecordError(ErrorCode.RECORD_TOO_LARGE, "split the record")),
)


@st.composite
def awkward_answers(draw):
    """Any text, with entities that may overlap, cross lines or be blank."""
    text = draw(st.text(" \t\r\n\x0c\u2028\0;,\"'=<&%咳𠀀a1", min_size=1, max_size=20))
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    entities = [
        Entity(
            start,
            end,
            text[start:end],
            draw(st.sampled_from(LABELS)),
            assertion=draw(st.sampled_from(ASSERTIONS)),
            kind=draw(st.sampled_from(Kind)),
        )
        for start, end in sorted(draw(st.lists(edges, max_size=4)))
    ]
    return answer(draw(st.text(max_size=8)), text, entities, draw(st.text(max_size=8)))


def export(output_format, path, answers):
    with open_writer(choose_layout(Format(output_format)), path) as writer:
        writer.begin(iter([]))
        for record, result in answers:
            writer.write(record, result)
        writer.finish()
    return path
