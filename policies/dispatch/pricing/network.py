"""The pricing network."""

from torch import Tensor, nn

from waimai.policies.dispatch.pricing.features import FEATURES
from waimai.policies.dispatch.pricing.formulas import OUTPUTS

WIDTH = 48


class PricingNetwork(nn.Module):
    """Maps [job, feature] to [job, output]: corrections to the prior's curves.

    Its last layer starts at zero, so that an untrained network prices by the prior.
    """

    def __init__(self, inputs: int = len(FEATURES), outputs: int = OUTPUTS) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.head = nn.Linear(WIDTH, outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.hidden(features))
