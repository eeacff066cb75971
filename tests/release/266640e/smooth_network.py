"""A small network that scores and prices pairs.

Train it:  waimai train tiny --policy network.py:Network --set train.warm_episodes=8 --out network-trained
Run it:    waimai run tiny --policy network-trained
"""

import torch
from torch import nn

from waimai import Pairs


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, outputs))


class Network(nn.Module):
    """Reads each pair's quote and courier. `Pairs.FIELDS` names every input that there is."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        inputs = len(Pairs.FIELDS["quote"]) + len(Pairs.FIELDS["courier"])
        self.critics = nn.ModuleList([mlp(inputs, width, 1), mlp(inputs, width, 1)])
        self.pricing = mlp(inputs, width, 2)

    def score(self, pairs: Pairs) -> torch.Tensor:
        """[pair, 2]: two separate estimates of what offering the pair is worth."""
        seen = torch.cat([pairs.quote, pairs.courier], dim=1)
        return torch.cat([critic(seen) for critic in self.critics], dim=1)

    def price(self, pairs: Pairs) -> torch.Tensor:
        """[pair, 2]: the price's mean and deviation, each before the sigmoid that puts it into its range."""
        return self.pricing(torch.cat([pairs.quote, pairs.courier], dim=1))
