"""The sizes and switches of each architecture, as recipes and configs give them. Needs no torch."""

from typing import ClassVar, Literal

from mner.layers.settings import Cell, Count, CountOrZero, Probability, Table

LONGEST_WORD = 16


class ModelSettings(Table, frozen=True, kw_only=True):
    """The settings that every architecture has."""

    has_encoder: ClassVar[bool] = True
    # Whether the backbone reads `Features.words`.
    matches_words: ClassVar[bool] = False

    # Whether tokens are in lower case. A cased encoder sees their capitals anyway.
    lowercase: bool = True
    # Whether each digit that follows a letter is a token, so that a span can end inside `FT34.5`.
    split_digits: bool = False
    # In pieces: what the model reads at once, and how much of each end is only context.
    window: Count = 256
    margin: CountOrZero = 24
    # Whether each line is read alone, for text with a sentence on each.
    separate_lines: bool = False
    # In tokens: how near a word's repeats must be to share in deciding whether it is in a mention.
    repeat_reach: CountOrZero = 0
    word_width: Count = 64
    dropout: Probability = 0.2
    # In training, the chance that the encoder is shown a random piece. The lexicon still sees the
    # token, so the model learns to trust it for words that the encoder does not know.
    piece_dropout: Probability = 0.0
    # If false, each token is learned by a softmax of its own.
    crf: bool = True

    @property
    def word_lengths(self) -> range:
        """The lengths, in tokens, of the lexicon words that the model can use."""
        return range(1, LONGEST_WORD + 1)

    @property
    def covering_words(self) -> int:
        """How many of the words over each token the backbone reads."""
        return 0


class AbsHdlSettings(ModelSettings, frozen=True, kw_only=True):
    matches_words: ClassVar[bool] = True

    attention_width: Count = 256
    inter_attention: bool = True
    heads: Count = 8
    # In tokens: how far from a word's start it is still seen.
    band: CountOrZero = 10
    recurrence: Cell = "sru"
    recurrent_layers: Count = 1
    recurrent_width: Count = 192
    soft_attention: bool = True
    soft_attention_width: Count = 128

    @property
    def word_lengths(self) -> range:
        return super().word_lengths if self.inter_attention else range(0)


class LebertSettings(ModelSettings, frozen=True, kw_only=True):
    word_width: Count = 200
    dropout: Probability = 0.1
    # If false, the encoder is plain BERT.
    lexicon_adapter: bool = True
    words_per_token: Count = 5
    recurrence: Cell = "lstm"
    recurrent_width: Count = 128

    @property
    def word_lengths(self) -> range:
        return super().word_lengths if self.lexicon_adapter else range(0)

    @property
    def covering_words(self) -> int:
        return self.words_per_token if self.lexicon_adapter else 0


class TextCnnSettings(ModelSettings, frozen=True, kw_only=True):
    has_encoder: ClassVar[bool] = False

    word_width: Count = 128
    dropout: Probability = 0.3
    textcnn: bool = True
    filters: Count = 96
    recurrence: Cell = "sru"
    recurrent_layers: Count = 2
    recurrent_width: Count = 192
    self_attention: bool = True
    attention_width: Count = 128
    heads: Count = 2

    @property
    def word_lengths(self) -> range:
        return range(1, 2)

    @property
    def covering_words(self) -> int:
        return 1


class BiaffineSettings(ModelSettings, frozen=True, kw_only=True):
    lowercase: bool = False
    dropout: Probability = 0.1
    # How a word's pieces become one vector. `full-biaffine` keeps U whole, and is slow.
    fusion: Literal["biaffine", "full-biaffine", "attention", "mean", "first"] = "biaffine"
    fusion_width: Count = 256
    rank: Count = 256
    # For `attention`: one is self-attention, and more are multi-head.
    heads: Count = 1
    recurrence: Cell = "lstm"
    recurrent_width: Count = 128

    @property
    def word_lengths(self) -> range:
        return range(0)


# By the names that recipes and configs use.
ARCHITECTURES: dict[str, type[ModelSettings]] = {
    "abs-hdl": AbsHdlSettings,
    "lebert-bilstm-crf": LebertSettings,
    "textcnn-bisru-attention": TextCnnSettings,
    "bilstm-biaffine": BiaffineSettings,
}
