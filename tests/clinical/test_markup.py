"""Runs the marked-up cases, also as other systems would have saved the same notes."""

import textwrap
from pathlib import Path

import pytest

from mner import Certainty
from tests.clinical.markup import CASES, annotate, facts, lines_of, parse

SHARED = Path(__file__).parents[3] / "shared/cases/context.txt"
ASSERTION = ["assertion_en", "assertion_zh", "wards_en", "wards_zh", "notes_en", "notes_zh"]
ASSERTION += ["courses", "others", "forms"]
FULL_WIDTH = {point: point + 0xFEE0 for point in range(0x21, 0x7F)} | {0x20: 0x3000}
SPELLINGS = {
    "as written": str,
    "upper case": str.upper,
    "lower case": str.lower,
    "full width": lambda text: text.translate(FULL_WIDTH),
    "half width": lambda text: text.translate({wide: each for each, wide in FULL_WIDTH.items()}),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
}


def with_defaults(claim):
    certainty = set() if claim & {"any", *Certainty} else {"present"}
    return claim - {"any"} | certainty | ({"patient"} if "other" not in claim else set())


def failures(name, respell=str):
    wrong = []
    for case in lines_of(CASES / f"{name}.txt"):
        text, mentions, claims = parse(case, respell=respell)
        for entity, claim in zip(annotate(text, mentions), claims, strict=True):
            found = facts(entity)
            unmet = with_defaults(claim) - found
            if name in ("facts", "courses") and "past" not in claim:
                unmet |= {"current"} - found
            if name in ("attributes", "facts"):
                unmet |= {fact for fact in found - claim if "=" in fact}
            if unmet:
                wrong.append((case, entity.text, unmet))
    return wrong


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", ASSERTION)
def test_assertion(name, spelling):
    assert failures(name, SPELLINGS[spelling]) == []


@pytest.mark.parametrize("spelling", ["as written", "full width", "CRLF"])
def test_sections(spelling):
    assert failures("sections", SPELLINGS[spelling]) == []


@pytest.mark.parametrize("name", ["attributes", "facts"])
def test_attributes(name):
    assert failures(name) == []


@pytest.mark.parametrize("spelling", ["upper case", "lower case", "full width"])
def test_attributes_mean_the_same_however_spelt(spelling):
    def meanings(case, respell):
        entities = annotate(*parse(case, respell=respell)[:2])
        return [
            [(a.kind, a.start, a.end, a.value, a.low, a.high, a.unit) for a in entity.attributes]
            for entity in entities
        ]

    for case in lines_of(CASES / "attributes.txt"):
        assert meanings(case, SPELLINGS[spelling]) == meanings(case, str), case


def wrapped(text, mentions, width):
    if text.isascii():  # each break takes the place of a space
        return "\n".join(textwrap.wrap(text, width, break_on_hyphens=False)), mentions
    width //= 2
    moved = [(s + s // width, e + (e - 1) // width, *rest) for s, e, *rest in mentions]
    return "\n".join(text[at : at + width] for at in range(0, len(text), width)), moved


@pytest.mark.parametrize("width", [32, 46, 60, 72, 80])
@pytest.mark.parametrize("name", ["notes_en", "notes_zh"])
def test_hard_wraps_change_no_verdict(name, width):
    def verdicts(text, mentions):
        entities = annotate(text, mentions)
        return [{fact for fact in facts(each) if "=" not in fact} for each in entities]

    for case in lines_of(CASES / f"{name}.txt"):
        text, mentions, _ = parse(case)
        assert verdicts(*wrapped(text, mentions, width)) == verdicts(text, mentions), case


@pytest.mark.skipif(not SHARED.exists(), reason="shared/cases is not in the repository")
@pytest.mark.parametrize("is_label_known", [True, False])
def test_every_line_of_the_shared_cases(is_label_known):
    def label_for(claim):
        kinds = {word.partition("=")[0] for word in claim}
        return "drug" if "dose" in kinds else "lab_test" if "value" in kinds else "disease"

    cases = lines_of(SHARED)
    assert len(cases) > 20
    for case in cases:
        text, mentions, claims = parse(case)
        labelled = [
            (start, end, label_for(claim) if is_label_known else "entity", score)
            for (start, end, _, score), claim in zip(mentions, claims, strict=True)
        ]
        for entity, claim in zip(annotate(text, labelled), claims, strict=True):
            assert claim <= facts(entity), case
