"""The doc, its offset map and its layers."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mner import Options
from mner.clinical.characters import normalize_characters
from mner.clinical.normalization import normalize
from mner.clinical.vocabulary import standard_vocabulary
from mner.clinical.word_list import WordList
from mner.doc import CLAUSES, CUES, HEADINGS, SENTENCES, Doc
from mner.pipeline import build_pipeline
from mner.spans import Span
from tests.clinical.markup import FixedTagger, parse

PIECES = [*" \n\r\t\u3000Ａ發痛。,:😷", "\r\n", "  ", "no", "but", "否认", "及", "PMH:", "查体："]
SOURCES = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def processed(case, **other_heads):
    source, mentions, _ = parse(case)
    text, offsets = normalize(source)
    doc = Doc(source=source, text=text, offsets=offsets, options=Options(), model="fixed")
    taggers = {"fixed": FixedTagger(mentions, **other_heads)}
    for stage in build_pipeline(taggers, standard_vocabulary(), None, WordList({}, {}, {})):
        stage([doc])
    return doc


def texts(doc, layer):
    return [doc.text[span.start : span.end].strip() for span in doc.layers[layer]]


@settings(max_examples=300)
@given(SOURCES)
def test_the_offset_map_pairs_each_character_with_its_source(source):
    text, offsets = normalize(source)
    kept = [index for index, character in enumerate(source) if not character.isspace()]
    found = [index for index, character in enumerate(text) if not character.isspace()]
    for origin, index in zip(kept, found, strict=True):
        assert text[index] == normalize_characters(source[origin])
        assert offsets.to_text(origin) == index
        assert offsets.to_source(index, index + 1) == (origin, origin + 1)


@settings(max_examples=300)
@given(SOURCES)
def test_each_layer_is_in_order_and_each_clause_is_in_a_sentence(source):
    doc = processed(source)
    for spans in doc.layers.values():
        assert all(a.end <= b.start for a, b in itertools.pairwise(spans))
    for clause in doc.layers[CLAUSES]:
        assert doc.span_at(SENTENCES, clause.start).holds(clause)


def test_sentences_end_at_stops_and_headings_and_clauses_also_at_turns():
    doc = processed(
        "HPI: Dr. Li saw 2.5 cm of {E. coli cellulitis}, but no {pus}. 发热但无汗 Plan: rest"
    )
    first = "dr. li saw 2.5 cm of e. coli cellulitis,"
    assert texts(doc, HEADINGS) == ["hpi", "plan"]
    assert texts(doc, SENTENCES) == [f": {first} but no pus", "发热但无汗", ": rest"]
    assert texts(doc, CLAUSES) == [f": {first}", "no pus", "发热", "无汗", ": rest"]


@pytest.mark.parametrize(("case", "cues"), [("无尿", ["无"]), ("{无尿}", [])])
def test_a_mention_hides_the_cues_in_it(case, cues):
    assert texts(processed(case), CUES) == cues


def test_a_models_other_heads_become_layers_of_the_normalised_text():
    doc = processed("{Gout}   since   MAY", times=[Span(15, 18, "date")])
    assert texts(doc, "times") == ["may"]
