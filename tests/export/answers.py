"""Records with their results, written out so that no model decides what a format is tested on."""

import itertools
from dataclasses import replace

from hypothesis import strategies as st

from mner.export.formats import Format, choose_layout
from mner.export.options import FormatOptions
from mner.export.permissions import EVERYONE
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


def mention(text, name, label, *details, assertion=None, **facts):
    """A record with one entity. A detail is a kind, its words in the text, and perhaps fields."""
    attributes = [
        Attribute(kind, text.index(words), text.index(words) + len(words), words, **dict(*fields))
        for kind, words, *fields in details
    ]
    facts |= {"assertion": assertion or Assertion(), "attributes": tuple(attributes)}
    start = text.index(name)
    found = Entity(start, start + len(name), name, label, kind=KINDS[label], **facts)
    return answer("7", text, [found], "p1")


PAST = Assertion(temporality=Temporality.PAST)
DENIED = Assertion(Certainty.ABSENT)
TUMOUR = mention(
    "出院诊断：3天前发现左肺上叶腺癌，3cm，IIIA期",
    "腺癌",
    "disease",
    ("time", "3天前", {"date": "2024-03-02"}),
    ("side", "左"),
    ("site", "肺上叶"),
    ("size", "3cm", {"value": 3.0, "unit": "cm"}),
    ("stage", "IIIA期"),
    section="diagnosis",
    heading="出院诊断",
    codes=(),
    candidates=(Code("ICD-10", "C34.1", "上叶肺癌", 0.7), Code("ICD-10", "C34.9", "肺癌", 0.6)),
)
STOPPED = mention(
    "Stopped ibuprofen in March 2024: 200 mg tablets, 400 mg tid, max 1.2 g/day",
    "ibuprofen",
    "drug",
    ("action", "Stopped"),
    ("time", "March 2024", {"date": "2024-03"}),
    ("strength", "200 mg", {"value": 200.0, "unit": "mg"}),
    ("dose", "400 mg", {"value": 400.0, "unit": "mg"}),
    ("frequency", "tid"),
    ("max_dose", "1.2 g/day", {"value": 1.2, "unit": "g/d"}),
    assertion=PAST,
)
PRESSURE = mention(
    "血压130/85mmHg",
    "血压",
    "test",
    ("value", "130/85mmHg"),
    ("systolic", "130", {"value": 130.0, "unit": "mm[Hg]"}),
    ("diastolic", "85", {"value": 85.0, "unit": "mm[Hg]"}),
)
RANGED = mention(
    "CRP 48 mg/L (<5)",
    "CRP",
    "test",
    ("value", "48 mg/L", {"value": 48.0, "unit": "mg/L"}),
    ("range", "<5", {"value": 5.0, "comparator": "<", "unit": "mg/L"}),
)
SMOKER = mention(
    "吸烟30年，20支/天",
    "吸烟",
    "habit",
    ("duration", "30年", {"value": 30.0, "unit": "a"}),
    ("amount", "20支/天", {"value": 20.0, "unit": "{cigarette}/d"}),
)
DETAILED = [TUMOUR, STOPPED, PRESSURE, RANGED, SMOKER]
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


def export(output_format, path, answers, permissions=EVERYONE, **options):
    layout = choose_layout(Format(output_format), options=FormatOptions(**options))
    with open_writer(layout, path, permissions=permissions) as writer:
        writer.begin(iter([]))
        for record, result in answers:
            writer.write(record, result)
        writer.finish()
    return path
