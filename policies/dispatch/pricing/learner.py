"""Fitting the pricing network to labelled offers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from waimai.policies.dispatch.pricing.examples import PricingExamples
from waimai.policies.dispatch.pricing.formulas import curve_parameters
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.replay_learner import ReplayLearner

REPLAY = 200_000  # Offers that are kept. Log-offs are rare, so it takes many.
BATCH = 1024
LEAST_PROBABILITY = 1e-5  # Of any answer, so that no loss is infinite.
REFUSAL_WEIGHT = 10.0  # Brings the squared error of a share of the stake to the size of the other losses.
LOSSES = ("acceptance_loss", "log_off_loss", "refusal_loss")


def pricing_losses(network: nn.Module, columns: Sequence[Tensor]) -> Tensor:
    """The `LOSSES` of some `PricingExamples`: the means of two negative log-likelihoods and of a squared error."""
    batch: Any = PricingExamples._make(columns)  # Its fields are tensors here.
    parameters = curve_parameters(torch, batch.features, network(batch.features))
    chance = parameters.chance(torch, batch.log_wage)
    answer_probability = torch.where(batch.accepted > 0, chance, 1 - chance)
    acceptance_loss = -torch.log(answer_probability + LEAST_PROBABILITY)

    hazard = parameters.log_off_hazard(torch, batch.log_wage)
    leaving_loss = -torch.log(LEAST_PROBABILITY - torch.expm1(-hazard))
    log_off_loss = torch.where(batch.logged_off > 0, leaving_loss, hazard) * batch.log_off_known

    refusal_loss = REFUSAL_WEIGHT * (parameters.refusal_share - batch.refusal_share) ** 2 * batch.refusal_known
    return torch.stack([acceptance_loss, log_off_loss, refusal_loss]).mean(dim=1)


class PricingLearner(ReplayLearner):
    """Fits a pricing network. Any trainer can hold one.

    Args:
        network: What is trained. It is moved to `device`.
        device: Where the updates are computed.
        replay: How many offers are kept.
    """

    def __init__(self, network: nn.Module, device: torch.device, replay: int = REPLAY) -> None:
        network.to(device)
        super().__init__(network, Optimizer(network.parameters()), device, replay)

    def add(self, examples: PricingExamples) -> None:
        """Keep an episode's examples."""
        self.buffer.add([torch.from_numpy(column).to(self.device) for column in examples])

    def update(self, steps: int, rate: float, rng: np.random.Generator, batch: int = BATCH) -> dict[str, float]:
        """Take gradient steps on batches from the buffer, and return the mean of each of the `LOSSES`.

        Args:
            steps: How many.
            rate: Their learning rate.
            rng: Draws the batches.
            batch: Offers in each.
        """
        if not len(self.buffer) or not steps:
            return {}
        total = torch.zeros(len(LOSSES), device=self.device)
        for _ in range(steps):
            losses = pricing_losses(self.network, self.buffer.sample(batch, rng))
            self.optimizer.step(losses.sum(), rate)
            total += losses.detach()
        return dict(zip(LOSSES, (total / steps).tolist(), strict=True))
