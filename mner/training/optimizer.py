"""AdamW, with a lower rate for the encoder, a short warm-up and a linear decay to zero."""

import re
from collections import defaultdict

import torch
from torch import Tensor, nn

from mner.layers.settings import EncoderSettings
from mner.models.model import Model
from mner.training.checkpoints import Tensors
from mner.training.process_group import ProcessGroup
from mner.training.settings import TrainingSettings

_WARM_UP = 0.04
# Encoders this wide forget their pre-training at the rate that suits a small one.
_LARGE_ENCODER_WIDTH = 512
_SMALL_ENCODER_RATE, _LARGE_ENCODER_RATE = 6e-4, 5e-5
# LEBERT's adapter feeds the encoder's later layers, and a higher rate would disturb them.
_ENCODER_PARTS = ("backbone.encoder.", "backbone.adapter.")
_ENCODER_LAYER = re.compile(r"backbone\.encoder\.layers\.(\d+)\.")


def _peak_rate(
    parameter: str, encoder: EncoderSettings | None, settings: TrainingSettings
) -> float:
    """Returns the peak learning rate of the parameter with that name."""
    if encoder is None or not parameter.startswith(_ENCODER_PARTS):
        return settings.learning_rate
    rate = settings.encoder_learning_rate
    if rate is None:
        rate = _SMALL_ENCODER_RATE if encoder.width < _LARGE_ENCODER_WIDTH else _LARGE_ENCODER_RATE
    if not parameter.startswith("backbone.encoder."):
        return rate
    layer = _ENCODER_LAYER.match(parameter)
    layers_above = max(encoder.passes) - (int(layer[1]) if layer else -1)
    return rate * settings.layer_decay**layers_above


class Optimizer:
    def __init__(
        self,
        model: Model,
        settings: TrainingSettings,
        processes: ProcessGroup,
        rate_scale: float = 1.0,
    ) -> None:
        self._processes = processes
        self._parameters = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }
        groups: defaultdict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in self._parameters.items():
            rate = _peak_rate(name, model.config.encoder, settings)
            groups[rate, settings.weight_decay if parameter.dim() == 2 else 0].append(parameter)
            # Never freed, so that every process has every gradient and no step allocates one.
            parameter.grad = torch.zeros_like(parameter)
        self._adam = torch.optim.AdamW(
            [
                {"params": parameters, "peak_lr": rate_scale * rate, "weight_decay": decay}
                for (rate, decay), parameters in groups.items()
            ],
            fused=True,
        )

    def step(self, loss: Tensor, progress: float) -> float:
        """Steps on this process's part of the loss, and returns the whole. `progress` is 0 to 1."""
        share = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        for group in self._adam.param_groups:
            group["lr"] = share * group["peak_lr"]
        self._adam.zero_grad(set_to_none=False)
        if loss.requires_grad:  # a process may get no passage of a small batch
            torch.autograd.backward(loss)
        total = loss.detach().clone()
        grads = [each.grad for each in self._parameters.values() if each.grad is not None]
        self._processes.add_up([total, *grads])
        nn.utils.clip_grad_norm_(self._parameters.values(), 1.0)
        self._adam.step()
        return total.item()

    @property
    def moments(self) -> Tensors:
        return {
            f"{name}:{moment}": value
            for name, parameter in self._parameters.items()
            for moment, value in self._adam.state.get(parameter, {}).items()
        }

    def restore(self, moments: Tensors) -> None:
        for key, value in moments.items():
            name, _, moment = key.partition(":")
            parameter = self._parameters[name]
            self._adam.state[parameter][moment] = value.to(parameter.device)
