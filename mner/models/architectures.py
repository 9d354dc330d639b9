"""Builds the model that a config describes."""

from collections.abc import Callable

from mner.layers.encoder import Encoder
from mner.models import settings
from mner.models.abs_hdl import AbsHdl
from mner.models.backbone import Backbone
from mner.models.bilstm_biaffine import BilstmBiaffine
from mner.models.config import ModelConfig
from mner.models.lebert_bilstm_crf import LebertBilstmCrf
from mner.models.model import Model
from mner.models.textcnn_bisru_attention import TextCnnBisruAttention
from mner.text.features import Featurizer

_BACKBONES: dict[type[settings.ModelSettings], Callable[..., Backbone]] = {
    settings.AbsHdlSettings: AbsHdl,
    settings.LebertSettings: LebertBilstmCrf,
    settings.TextCnnSettings: TextCnnBisruAttention,
    settings.BiaffineSettings: BilstmBiaffine,
}


def build_model(
    config: ModelConfig, featurizer: Featurizer, encoder: Encoder | None = None
) -> Model:
    """Returns a model with random weights, except for those of `encoder`, if one is given."""
    arguments: dict[str, object] = {"settings": config.settings, "lexicon": featurizer.lexicon}
    if config.encoder:
        arguments["encoder"] = encoder or Encoder(config.encoder)
    return Model(config, featurizer, _BACKBONES[type(config.settings)](**arguments))
