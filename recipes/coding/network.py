"""Trains the reranker. `mner/clinical/codes/reranker.py` computes the same layers in numpy."""

import torch
from torch import Tensor, nn

from mner.clinical.codes.reranker import ROLES
from recipes.coding.samples import Samples

_EMBEDDING, _FIRST, _SECOND = 16, 64, 32
_EPOCHS, _BATCH, _LEARNING_RATE = 8, 128, 4e-3
# The share of texts that see only a few of their candidates, as they would in a small table.
_THINNED = 0.2
_UNIT_DROPOUT = 0.3
_ABSENT = -1e4


class Network(nn.Module):
    """Scores each candidate from its features, and from the units that either side lacks."""

    def __init__(self, rows: int, features: int) -> None:
        super().__init__()
        self.mention, self.name = nn.Embedding(rows, _EMBEDDING), nn.Embedding(rows, _EMBEDDING)
        nn.init.zeros_(self.mention.weight)
        nn.init.zeros_(self.name.weight)
        self.first = nn.Linear(features + 2 * _EMBEDDING, _FIRST)
        self.second = nn.Linear(_FIRST, _SECOND)
        self.output = nn.Linear(_SECOND, 1)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """Returns the log odds, in the shape (texts, candidates)."""
        of_mention = batch["mention_only"].float() @ self.mention(batch["mention_rows"])
        rows = batch["name_rows"].flatten(end_dim=1).long()
        counts = (rows >= 0).sum(dim=1)
        of_name = nn.functional.embedding_bag(
            rows[rows >= 0], self.name.weight, counts.cumsum(0) - counts, mode="sum"
        )
        embeddings = [of_mention, of_name.view_as(of_mention)]
        if self.training:  # so that it also ranks names whose words it does not know
            is_kept = torch.rand(len(of_mention), 1, 1) > _UNIT_DROPOUT
            embeddings = [embedding * is_kept for embedding in embeddings]
        # In serving, each embedding follows its side's weights by role.
        front, back = batch["features"].float().tensor_split([-ROLES], dim=-1)
        hidden = self.first(torch.cat([front, embeddings[0], back, embeddings[1]], dim=-1)).relu()
        logits: Tensor = self.output(self.second(hidden).relu()).squeeze(-1)
        return logits


def train(samples: Samples, rows: int) -> Network:
    """Returns a network that has learned to put the right candidate first, or none."""
    tensors = _to_tensors(samples)
    network = Network(rows, samples.features.shape[-1])
    embeddings = [network.mention.weight, network.name.weight]
    layers = [p for p in network.parameters() if all(p is not each for each in embeddings)]
    optimiser = torch.optim.AdamW(layers, weight_decay=0.01)
    optimiser.add_param_group({"params": embeddings, "weight_decay": 0.5})
    batches = [
        b for _ in range(_EPOCHS) for b in torch.randperm(len(samples.features)).split(_BATCH)
    ]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, len(batches))
    for chosen in batches:
        batch = {name: tensor[chosen] for name, tensor in tensors.items()}
        loss = _compute_loss(network(batch), *_thin(batch))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def calibrate(network: Network, held_out: Samples) -> tuple[float, float]:
    """Scales the output to fit held-out texts. Returns their accuracy and mean first score."""
    batch = _to_tensors(held_out)
    is_present, is_right = batch["is_present"], batch["is_right"]
    with torch.no_grad():
        logits = network(batch)
        scales = (torch.arange(10, 31) / 20).tolist()
        scale = min(scales, key=lambda s: _compute_loss(logits * s, is_present, is_right).item())
        network.output.weight.mul_(scale)
        network.output.bias.mul_(scale)
        chances = _add_none(logits * scale, is_present).softmax(dim=1)[:, 1:]
    scores, firsts = chances.max(dim=1)
    return is_right.gather(1, firsts[:, None]).float().mean().item(), scores.mean().item()


def _to_tensors(samples: Samples) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in samples._asdict().items()}


def _thin(batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Hides most candidates of some texts. Returns which are left, and which of those are right."""
    is_present, is_right = batch["is_present"], batch["is_right"]
    is_thinned = torch.rand(len(is_present), 1) < _THINNED
    is_kept = torch.rand(is_present.shape) < torch.where(is_right | batch["is_broader"], 0.5, 0.15)
    is_present = is_present & (is_kept | ~is_thinned)
    is_right = is_right & is_present
    is_lost = is_thinned & ~is_right.any(dim=1, keepdim=True)
    return is_present, torch.where(is_lost, batch["is_broader"] & is_present, is_right)


def _add_none(logits: Tensor, is_present: Tensor) -> Tensor:
    return nn.functional.pad(logits.masked_fill(~is_present, _ABSENT), (1, 0))


def _compute_loss(logits: Tensor, is_present: Tensor, is_right: Tensor) -> Tensor:
    """Returns the cross entropy of any right candidate, or of none if none is right."""
    chances = _add_none(logits, is_present).log_softmax(dim=1)
    targets = torch.cat([~is_right.any(dim=1, keepdim=True), is_right], dim=1)
    return -chances.masked_fill(~targets, _ABSENT).logsumexp(dim=1).mean()
