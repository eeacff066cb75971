"""The two small networks that only training needs. They are kept in checkpoints, and not with the policy's weights."""

import torch
from torch import Tensor, nn

from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS, QUOTE_FIELDS, STOP_FIELDS, SUMMARY_FIELDS

WIDTH = 64
PLANNED_COLUMN = STOP_FIELDS.index("planned")

# The acceptance curve starts at one half for a price of 1, and with this slope of its logit.
STARTING_STEEPNESS = 20.0
THRESHOLD_SCALE = 0.2  # The change in the threshold price that an output of 1 stands for.


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    """Two hidden layers, and outputs that start at 0."""
    last = nn.Linear(WIDTH, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), last)


class Baseline(nn.Module):
    """The value of a courier who is left alone in this round: what they will bring from now on, beyond the average."""

    def __init__(self) -> None:
        super().__init__()
        self.stop = nn.Sequential(nn.Linear(len(STOP_FIELDS), WIDTH), nn.SiLU())
        self.value = _mlp(len(COURIER_FIELDS) + WIDTH + len(SUMMARY_FIELDS), 1)

    def forward(self, courier: Tensor, stops: Tensor, summary: Tensor) -> Tensor:
        """Return a value for each row, in the critics' units."""
        route = (self.stop(stops) * stops[..., PLANNED_COLUMN, None]).sum(dim=1)
        return self.value(torch.cat([courier, route, summary], dim=1))[:, 0]


class AcceptanceCurve(nn.Module):
    """The chance that an offer is accepted: a logistic curve in its price, whose threshold and slope are learned."""

    def __init__(self) -> None:
        super().__init__()
        self.shape = _mlp(len(COURIER_FIELDS) + len(QUOTE_FIELDS), 2)

    def forward(self, courier: Tensor, quote: Tensor, prices: Tensor) -> Tensor:
        """Return the logit of acceptance at each of `prices`, which are [pair, price]."""
        shift, log_factor = self.shape(torch.cat([courier, quote], dim=1)).split(1, dim=1)
        threshold = 1 + THRESHOLD_SCALE * shift
        return STARTING_STEEPNESS * log_factor.exp() * (prices - threshold)
