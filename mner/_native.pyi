"""The kernels that train are reached by name, through `mner.ops.native.native_op`."""

import enum
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mner.text.features import Features

class Launch:
    def __init__(self, threads: int = 1, device: int = -1, stream: int = 0) -> None: ...

has_cuda: bool

def supported_isas() -> list[str]: ...
def selected_isa() -> str: ...
def select_isa(name: str, /) -> None: ...
def is_intel() -> bool: ...
def int8_kernels() -> list[str]: ...
def self_attention(*arguments: object) -> None: ...

class Tokenizer:
    def __init__(self, classify: Callable[[str], str], fold: Callable[[str], str]) -> None: ...
    def tokenize(
        self, text: str, splits_digits: bool
    ) -> tuple[list[str], NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...

class WordMatcher:
    def __init__(self, forms: list[str], lengths: Sequence[int]) -> None: ...
    def match(
        self, forms: list[str]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...

# The engine, which csrc/engine describes.

class Activation(enum.Enum):
    NONE = 0
    GELU = 1
    TANH_GELU = 2
    RELU = 3
    SILU = 4
    TANH = 5

class Linear:
    def __init__(
        self, weight: ArrayLike, bias: ArrayLike | None, kernel: str, activation: Activation = ...
    ) -> None: ...
    def __call__(self, input: ArrayLike, threads: int = 1) -> NDArray[np.float32]: ...

class LayerNorm:
    def __init__(self, gains: ArrayLike, shifts: ArrayLike, epsilon: float) -> None: ...

class Layer: ...

class Embeddings(Layer):
    def __init__(
        self, pieces: ArrayLike, positions: ArrayLike, norm: LayerNorm, widen: Linear | None
    ) -> None: ...

class EncoderLayer(Layer):
    def __init__(
        self,
        heads: int,
        query_key_value: Linear,
        attention_output: Linear,
        attention_norm: LayerNorm,
        expand: Linear,
        contract: Linear,
        output_norm: LayerNorm,
    ) -> None: ...

class TokenPooling(Layer):
    def __init__(self, gaps: ArrayLike, takes_first: bool) -> None: ...

class WordAttention:
    def __init__(
        self,
        vectors: ArrayLike,
        keys: Linear,
        values: Linear,
        key_bias: Linear,
        table: ArrayLike,
        null_relation: ArrayLike,
    ) -> None: ...

class WordMixing(Layer):
    def __init__(
        self, queries: Linear, attention: WordAttention | None, norm: LayerNorm
    ) -> None: ...

class BiSru(Layer):
    def __init__(self, project: Linear, skip: Linear | None, gates: ArrayLike) -> None: ...

class SoftAttention(Layer):
    def __init__(self, project: Linear, score: Linear) -> None: ...

class Head:
    def __init__(self, transitions: ArrayLike) -> None: ...

class Engine:
    def __init__(self, layers: Sequence[Layer], emit: Linear, heads: Sequence[Head]) -> None: ...
    def tag(
        self,
        features: Features,
        text_offsets: ArrayLike,
        threads: int,
        checkpoint: Callable[[], None],
    ) -> list[tuple[NDArray[np.int64], NDArray[np.float32]]]: ...
