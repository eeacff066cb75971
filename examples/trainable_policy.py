"""A trainable dispatch policy: it learns what an offer is worth from what its earlier offers really brought.

Train it, and then run the training folder:

    waimai train tiny --policy examples/trainable_policy.py:LinearValue --episodes 8 --out linear
    waimai run tiny --policy linear
"""

import numpy as np
import torch
from safetensors.torch import load_file

from waimai import Checkpoint, Market, Offer, PolicyTrainer, Quotes

FEATURE_COUNT = 5
RIDGE = 1.0  # Keeps the regression solvable while there are few offers.


def features_of(quotes: Quotes) -> torch.Tensor:
    """Return what the policy knows of each quoted job, as [quote, feature]."""
    columns = [np.ones(len(quotes)), quotes.direct_km, quotes.work_min, quotes.delay_min, quotes.late]
    return torch.from_numpy(np.stack(columns, axis=1))


class LeastSquares(PolicyTrainer):
    """Fits the policy's coefficients to the rewards of all its offers so far, by ridge regression."""

    def setup(self) -> None:
        # XᵀX and Xᵀy are all that the regression needs to remember of past offers.
        self.xtx = RIDGE * torch.eye(FEATURE_COUNT, dtype=torch.float64)
        self.xty = torch.zeros(FEATURE_COUNT, dtype=torch.float64)

    def learn(self, episodes: range) -> list[dict]:
        """Play the episodes, and fit again. Each returned row becomes a line of curves.csv."""
        rows = []
        for episode in episodes:
            model = self.play(self.episode_seed(episode))
            rewards = self.offer_rewards(model)
            for features, reward in zip(self.policy.offered, rewards, strict=True):
                self.xtx += features.outer(features)
                self.xty += features * reward
            rows.append({"reward": model.ledger.reward()})
        self.policy.coefficients = torch.linalg.solve(self.xtx, self.xty)
        return rows

    def get_weights(self) -> dict[str, torch.Tensor]:
        """What the trained policy runs with."""
        return {"coefficients": self.policy.coefficients}

    def get_state(self) -> Checkpoint:
        """What `--resume` carries on from."""
        return Checkpoint(self.get_weights() | {"xtx": self.xtx, "xty": self.xty})

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.policy.coefficients = checkpoint.tensors["coefficients"]
        self.xtx = checkpoint.tensors["xtx"]
        self.xty = checkpoint.tensors["xty"]


class LinearValue:
    """Offers the jobs with the highest predicted reward first. Untrained, it predicts 0 for all of them.

    Args:
        price: The price of every offer, as a multiple of its base pay.
        weights: The file of trained weights. waimai fills it in when a training folder is named as the policy.
    """

    trainer = LeastSquares

    def __init__(self, price: float = 1.1, weights: str | None = None) -> None:
        self.price = price
        if weights:
            self.coefficients = load_file(weights)["coefficients"]
        else:
            self.coefficients = torch.zeros(FEATURE_COUNT, dtype=torch.float64)
        self.reset()

    def reset(self) -> None:
        """Called before each episode."""
        self.offered: list[torch.Tensor] = []  # The features of each offer, for the trainer.

    def dispatch(self, market: Market) -> list[Offer]:
        """This round's offers: at most one for each courier and for each order."""
        quotes = market.quotes()
        features = features_of(quotes)
        predicted_rewards = features @ self.coefficients

        offers = []
        taken_couriers = set()
        taken_orders = set()
        for row in predicted_rewards.argsort(descending=True, stable=True).tolist():
            courier = quotes.courier[row]
            order = quotes.order[row]
            if courier not in taken_couriers and order not in taken_orders:
                taken_couriers.add(courier)
                taken_orders.add(order)
                offers.append(Offer(courier, [order], self.price))
                self.offered.append(features[row].clone())
        return offers
