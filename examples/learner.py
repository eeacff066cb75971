"""A learner of your own: a network, a loss and an update. waimai does the rest.

The agent gives each order a probability for each of its nearest couriers. It learns them by REINFORCE, from the
settled rewards of its offers.

    waimai train tiny --policy examples/learner.py:Chooser --out mine
    waimai compare tiny --policy nearest --policy mine
"""

import torch
from torch import Tensor, nn

import waimai

QUOTED_REWARD = 6  # The feature that holds a pair's quoted reward, in tens.
PRICE_ACTION = 0.5  # Stands for 1.1 times base pay.


class Reinforce(waimai.AgentTrainer):
    """Makes a courier more likely where the offer brought more than the order's average quote."""

    def setup(self) -> None:
        self.optimizer = torch.optim.Adam(self.policy.parameters(), lr=0.03)

    def update(self, rollouts: list[waimai.Rollout]) -> dict[str, Tensor]:
        pairs = torch.cat([rollout.pairs for rollout in rollouts])
        mask = torch.cat([rollout.mask for rollout in rollouts])
        offered = torch.cat([rollout.offered for rollout in rollouts])
        rewards = torch.cat([rollout.offer_rewards for rollout in rollouts])

        couriers_shown = mask.sum(-1, keepdim=True).clamp(min=1)
        baseline = 10 * pairs[..., QUOTED_REWARD].sum(-1, keepdim=True) / couriers_shown
        advantages = (rewards - baseline)[offered]
        log_probabilities = self.policy.logits(pairs, mask).log_softmax(-1)[offered]
        loss = -((advantages - advantages.mean()) * log_probabilities).mean()

        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss}


class Chooser(waimai.DispatchAgent):
    """Scores each pair by the probability that the order chooses that courier."""

    trainer = Reinforce
    orders = 16

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(10, width), nn.Tanh(), nn.Linear(width, 1))

    def logits(self, pairs: Tensor, mask: Tensor) -> Tensor:
        return self.network(pairs).squeeze(-1).masked_fill(mask == 0, -1e9)

    def forward(self, pairs: Tensor, mask: Tensor, noise: Tensor | float = 0.0) -> Tensor:
        scores = (self.logits(pairs, mask) + noise).softmax(-1)
        return torch.stack([scores, torch.full_like(scores, PRICE_ACTION)], dim=1)

    def explore(self, pairs: Tensor, mask: Tensor) -> Tensor:
        # With Gumbel noise, an order's best courier is a draw from its probabilities.
        return self(pairs, mask, noise=-torch.empty_like(mask).exponential_().log())
