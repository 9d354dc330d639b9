import itertools
import re
from dataclasses import astuple

import pytest
import torch

from mner.layers.crf import SpanCRF
from mner.layers.packing import offsets_of
from mner.spans import Span

# O, B-a, I-a, B-b, I-b as letters, so that a pattern can say what is legal.
LETTERS = "OAaBb"
ENTITY = re.compile("Aa*|Bb*")


def legal_paths(crf, emissions):
    """Each well-formed tag string, with its probability."""
    scores = {}
    for path in itertools.product(range(5), repeat=len(emissions)):
        letters = "".join(LETTERS[tag] for tag in path)
        if re.fullmatch("(O|Aa*|Bb*)*", letters):
            steps = sum(crf.scores[i, j] for i, j in itertools.pairwise([5, *path]))
            ending = crf.scores[6, path[-1]] if path else 0
            scores[letters] = float(steps + ending + emissions[range(len(path)), path].sum())
    return dict(zip(scores, torch.tensor(list(scores.values())).softmax(0).tolist(), strict=True))


def spans_of(letters):
    return [(*match.span(), match[0][0].lower()) for match in ENTITY.finditer(letters)]


@pytest.fixture
def crf():
    crf = SpanCRF(["a", "b"]).requires_grad_(False)
    crf.scores.normal_()
    return crf


@pytest.mark.parametrize("seed", range(8))
def test_emissions_that_favour_an_illegal_path_give_the_best_legal_one(crf, seed):
    torch.manual_seed(seed)
    crf.scores.normal_()
    favoured = ["", "a", "Oa", "ab", "Oab", "", "aOabb", "AaAa"]
    sequences = [torch.randn(len(letters), 5) for letters in favoured]
    for emissions, letters in zip(sequences, favoured, strict=True):
        emissions[range(len(letters)), [LETTERS.index(letter) for letter in letters]] += 4

    decoded = crf.decode(torch.cat(sequences), offsets_of(map(len, sequences)))

    for emissions, spans in zip(sequences, decoded, strict=True):
        paths = legal_paths(crf, emissions)
        assert [astuple(span)[:3] for span in spans] == spans_of(max(paths, key=paths.get))
        for span in spans:
            exact = sum(
                chance for path, chance in paths.items() if astuple(span)[:3] in spans_of(path)
            )
            assert span.score == pytest.approx(exact, abs=1e-5)


def test_an_uncertain_stretch_allows_any_entities_in_it_but_cannot_lengthen_a_gold_one(crf):
    emissions = torch.randn(5, 5)
    allowed = crf.allowed_tags(5, [Span(0, 2, "a")], uncertain=[Span(1, 4, "a")])
    paths = legal_paths(crf, emissions)
    chance = sum(paths[f"Aa{middle}O"] for middle in ("OO", "AO", "OA", "AA", "Aa"))
    assert (-crf.loss(emissions, offsets_of([5]), allowed)).exp().item() == pytest.approx(
        chance, 1e-4
    )
