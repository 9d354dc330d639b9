"""The four papers' models, by the names that recipes and saved folders use."""

from collections.abc import Callable, Sequence

from mner.layers.encoder import Encoder
from mner.models.abs_hdl import AbsHdl
from mner.models.bilstm_biaffine import BilstmBiaffine
from mner.models.lebert_bilstm_crf import LebertBilstmCrf
from mner.models.paper import EncodedTagger, PaperSettings, PaperTagger
from mner.models.textcnn_bisru_attention import TextCnnBisruAttention
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller

ARCHITECTURES: dict[str, type[PaperTagger]] = {
    kind.architecture: kind
    for kind in (AbsHdl, LebertBilstmCrf, TextCnnBisruAttention, BilstmBiaffine)
}


def build(
    architecture: str,
    labels: Sequence[str],
    settings: PaperSettings,
    words: Sequence[str],
    get_encoder: Callable[[], tuple[Encoder, Speller]],
) -> PaperTagger:
    """`get_encoder` is called only for a model that has one."""
    kind: Callable[..., PaperTagger] = ARCHITECTURES[architecture]
    encoding = get_encoder() if issubclass(ARCHITECTURES[architecture], EncodedTagger) else ()
    return kind(labels, settings, Lexicon(words, settings.lowercase), *encoding)
