"""The form of the two value networks."""

from torch import Tensor, nn


class ValueNetwork(nn.Module):
    """Maps [row, feature] to a value for each row: a linear part, plus a perceptron of two hidden layers.

    Both parts end in zeros, so an untrained network says 0.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, 1)
        self.hidden = nn.Sequential(nn.Linear(features, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.head = nn.Linear(width, 1, bias=False)
        for parameter in (*self.linear.parameters(), *self.head.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        return (self.linear(features) + self.head(self.hidden(features))).squeeze(1)
