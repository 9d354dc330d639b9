import pytest
import torch

from mner.training.optimizer import Optimizer
from mner.training.process_group import ProcessGroup
from tests.training.runs import prepared

RATES = ["learning_rate=0.1", "encoder_learning_rate=0.01", "weight_decay=0"]
END_OF_WARM_UP = 0.04


@pytest.mark.parametrize("decay", [1, 0.5])
def test_each_layer_steps_at_its_share_of_the_rate_above(tmp_path, decay):
    """Adam's first step moves each weight by its learning rate, whatever the gradient's size."""
    changes = [f"training.{each}" for each in (*RATES, f"layer_decay={decay}")]
    run, model = prepared(tmp_path, "zh-clinical", *changes, name="lebert-bilstm-crf")
    expected = {
        "heads.mentions.emit.bias": 0.1,
        "backbone.adapter.norm.bias": 0.01,
        "backbone.encoder.layers.1.expand.bias": 0.01,
        "backbone.encoder.layers.0.expand.bias": 0.01 * decay,
        "backbone.encoder.norm.bias": 0.01 * decay**2,
    }
    before = {name: model.get_parameter(name).clone() for name in expected}
    loss = torch.stack([model.get_parameter(name).sum() for name in expected]).sum()
    Optimizer(model, run.recipe.training, ProcessGroup()).step(loss, END_OF_WARM_UP)
    moved = {name: (before[name] - model.get_parameter(name)).mean().item() for name in expected}
    assert moved == pytest.approx(expected, rel=1e-3)
