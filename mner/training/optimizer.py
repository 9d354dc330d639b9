"""AdamW, with a gentler rate for the encoder, a short warm-up and a straight fall to zero."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from mner.models.paper import EncodedTagger, PaperTagger
from mner.training.checkpoints import Tensors
from mner.training.settings import TrainingSettings
from mner.training.team import Team

_WARM_UP = 0.04
# Encoders this wide forget their pre-training at the rate that suits a small one.
_LARGE_ENCODER_WIDTH = 512
_SMALL_ENCODER_RATE, _LARGE_ENCODER_RATE = 6e-4, 5e-5
# LEBERT's adapter feeds the encoder's later layers, and at the head's rate would unsettle them.
_ENCODER_PARTS = ("encoder.", "adapter.")


class Optimizer:
    def __init__(self, model: PaperTagger, settings: TrainingSettings, team: Team) -> None:
        self._team = team
        self._parameters = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }
        encoder_rate = settings.encoder_learning_rate
        if encoder_rate is None:
            width = model.encoder.settings.width if isinstance(model, EncodedTagger) else 0
            encoder_rate = (
                _SMALL_ENCODER_RATE if width < _LARGE_ENCODER_WIDTH else _LARGE_ENCODER_RATE
            )
        groups: defaultdict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in self._parameters.items():
            rate = encoder_rate if name.startswith(_ENCODER_PARTS) else settings.learning_rate
            groups[rate, settings.weight_decay if parameter.dim() == 2 else 0].append(parameter)
            # Kept for good, so that every process has every gradient and no step allocates one.
            parameter.grad = torch.zeros_like(parameter)
        self._adam = torch.optim.AdamW(
            [
                {"params": parameters, "peak_lr": rate, "weight_decay": decay}
                for (rate, decay), parameters in groups.items()
            ],
            fused=True,
        )

    def step(self, loss: Tensor, progress: float) -> float:
        """Takes this process's part of the loss, and returns the whole. `progress` is 0 to 1."""
        share = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        for group in self._adam.param_groups:
            group["lr"] = share * group["peak_lr"]
        self._adam.zero_grad(set_to_none=False)
        if loss.requires_grad:  # a process may get no passage of a small batch
            torch.autograd.backward(loss)
        total = loss.detach().clone()
        grads = [each.grad for each in self._parameters.values() if each.grad is not None]
        self._team.add_up([total, *grads])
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
