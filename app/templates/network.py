"""A small network that scores and prices pairs.

Train it:  waimai train tiny --policy NAME.py:Template --set train.warm_episodes=8 --out NAME-trained
Run it:    waimai run tiny --policy NAME-trained
"""

import torch
from torch import nn

from waimai import Pairs


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    """A network with one hidden layer."""
    return nn.Sequential(nn.Linear(inputs, width), nn.LeakyReLU(), nn.Linear(width, outputs))


def features_of(pairs: Pairs) -> torch.Tensor:
    """What the network reads, as [pair, field]. `Pairs.FIELDS` names every input that there is."""
    return torch.cat([pairs.quote, pairs.courier], dim=1)


class Template(nn.Module):
    """Reads each pair's quote and courier. Each argument is a policy key, as in `--set policy.width=64`."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        inputs = len(Pairs.FIELDS["quote"]) + len(Pairs.FIELDS["courier"])
        self.critics = nn.ModuleList([mlp(inputs, width, 1), mlp(inputs, width, 1)])
        self.pricing = mlp(inputs, width, 2)

    def score(self, pairs: Pairs) -> torch.Tensor:
        """[pair, 2]: two separate estimates of what offering the pair is worth."""
        features = features_of(pairs)
        return torch.cat([critic(features) for critic in self.critics], dim=1)

    def price(self, pairs: Pairs) -> torch.Tensor:
        """[pair, 2]: the price's mean and deviation, each before the sigmoid that puts it into its range."""
        return self.pricing(features_of(pairs))
