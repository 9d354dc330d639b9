"""Lines that are read alone, and the repeats of a word that then tie them together."""

from statistics import fmean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mner.models.repeats import pool_repeats
from mner.models.settings import TextCnnSettings
from mner.text.tokens import tokenize
from tests.taggers import dictionary_model
from tests.training.runs import prepared

WORDS = st.lists(st.sampled_from(["IFS", "ifs", "dose", "5", "-", "肺"]), max_size=20)


def log_odds(emissions):
    inside = emissions.double().softmax(dim=1)[:, 1:].sum(dim=1)
    return inside.logit().tolist()


@given(st.lists(WORDS, max_size=4), st.one_of(st.integers(1, 25), st.just(2**62)))
def test_a_word_takes_the_mean_odds_of_its_near_repeats_in_its_own_text(texts, reach):
    places = [
        (number, position, word)
        for number, words in enumerate(texts)
        for position, word in enumerate(words)
    ]
    emissions = 2 * torch.randn(len(places), 5, generator=torch.Generator().manual_seed(0))
    expected = [
        fmean(
            odds
            for odds, (number, position, word) in zip(log_odds(emissions), places, strict=True)
            if (number, word) == (our_number, our_word)
            and abs(position - our_position) <= (reach if word not in "5-" else 0)
        )
        for our_number, our_position, our_word in places
    ]
    tokens = [tokenize(" ".join(words), lowercase=False)[0] for words in texts]
    pooled = pool_repeats(emissions, tokens, reach)
    assert log_odds(pooled) == pytest.approx(expected, abs=1e-4)
    assert torch.equal(pooled[:, 1:], emissions[:, 1:])


@pytest.mark.parametrize(("reach", "starts"), [(0, [0, 5]), (9, [0, 5, 10])])
def test_sure_mentions_carry_a_repeat_that_the_model_misses(monkeypatch, reach, starts):
    model = dictionary_model(settings=TextCnnSettings(repeat_reach=reach))
    sure, missed = [0.0, 8.0, 0.0, 0.0, 0.0], [3.0, 1.0, 0.0, 0.0, 0.0]
    emissions = torch.tensor([sure, sure, missed])
    monkeypatch.setattr(model, "emissions", lambda texts: {"mentions": emissions})
    [found] = model.tag(["COPD COPD COPD"])
    assert [span.start for span in found["mentions"]] == starts


@pytest.mark.parametrize("name", ["abs-hdl", "bilstm-biaffine"])
@pytest.mark.parametrize("is_separate", [True, False])
def test_a_separate_line_is_tagged_as_it_would_be_alone(tmp_path, encoder, name, is_separate):
    setting = f"model.separate_lines={str(is_separate).lower()}"
    model = prepared(tmp_path, encoder, setting, name=name)[1].eval()
    model.head("mentions").emit.bias.data[2] += 2  # so that spans tend to run on
    lines = ["检查见肝脏 正常", "口服青霉素后好转。" * 20, "无"]

    def mentions(texts):
        return [
            (text[span.start : span.end], span.label, pytest.approx(span.score, abs=1e-4))
            for text, found in zip(texts, model.tag(texts), strict=True)
            for span in found["mentions"]
        ]

    assert (mentions(["", "\n" + "\r\n\n ".join(lines)]) == mentions(lines)) == is_separate
    assert mentions(["", "\n"]) == []
