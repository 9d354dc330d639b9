"""Builds BIASRU's attention to the lexicon, with all that depends only on weights done once."""

import numpy as np

from mner import _native
from mner.engine.parameters import Floats, Parameters
from mner.hardware import FLOAT_KERNEL
from mner.layers.tables import distance_codes
from mner.models.settings import AbsHdlSettings


def build_word_mixing(
    biasru: Parameters, settings: AbsHdlSettings, vectors: Floats, longest_word: int
) -> _native.Layer:
    """Returns the layer that computes `LayerNorm(Q + a·InterAtt(Q, words))`.

    The kernel's scores are `(Q + v)·(K + R) + (u - v)·K`. So `v` joins the queries' bias. The
    attention's weights sum to one, so values of `a·V - v` take it out again.
    """
    if not settings.inter_attention:
        return _native.WordMixing(biasru["queries"].take_linear(), None, biasru["norm"].take_norm())
    attention, heads = biasru["attention"], settings.heads
    width, head_width = settings.attention_width, settings.attention_width // heads
    u, v = attention.take("biases", 2, heads, head_width)
    gain = biasru.take("attention_gain").item()
    keys = attention.take("keys.weight", width, settings.word_width)
    key_bias = np.einsum("hc,hcw->hw", u - v, keys.reshape(heads, head_width, -1))
    values = gain * attention.take("values.weight")
    value_bias = gain * attention.take("values.bias", width) - v.ravel()
    table = _compute_table(attention["relation"], settings, longest_word)
    words = _native.WordAttention(
        vectors=np.concatenate([vectors, attention.take("null_word", 1, settings.word_width)]),
        keys=_native.Linear(keys, None, FLOAT_KERNEL),
        values=_native.Linear(values, value_bias, FLOAT_KERNEL),
        key_bias=_native.Linear(key_bias, None, FLOAT_KERNEL),
        table=table,
        null_relation=table[:, 0, :, settings.band].ravel(),
    )
    query_bias = biasru.take("queries.bias", width) + v.ravel()
    queries = _native.Linear(biasru.take("queries.weight"), query_bias, biasru.kernel)
    return _native.WordMixing(queries, words, biasru["norm"].take_norm())


def _compute_table(relation: Parameters, settings: AbsHdlSettings, longest_word: int) -> Floats:
    """Returns R for each word length and distance: `[heads, lengths, width, distances]`."""
    codes = distance_codes(longest_word, settings.band)
    first = _native.Linear(
        relation.take("0.weight"), relation.take("0.bias"), FLOAT_KERNEL, _native.Activation.RELU
    )
    second = _native.Linear(relation.take("2.weight"), None, FLOAT_KERNEL)
    relations = second(first(codes.reshape(-1, codes.shape[2])))
    return relations.reshape(*codes.shape[:2], settings.heads, -1).transpose(2, 0, 3, 1)
