"""From an episode's experience to the rows of the replay buffer, with their λ-returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.policies.dispatch.neural.advantage.experience import Experience
from waimai.policies.dispatch.neural.advantage.networks import Baseline
from waimai.policies.dispatch.neural.pairs import Pairs
from waimai.policies.rl.buffers import sample_rows
from waimai.policies.rl.targets import lambda_returns


class Samples(NamedTuple):
    """A row for each offer, with money in the critics' units.

    Each row also holds a random step of the same episode in which a courier was left alone. The two kinds of step are
    then equally old, and their targets come from the same estimates.

    Attributes:
        pairs: What the network saw of the offer.
        target: What the baseline and a critic should add up to.
        price: The price that was offered.
        accepted: The answer, as 0 or 1.
        mean_price: The mean of the distribution that the price was drawn from.
        price_cost: What raising the price by 1 would cost.
        stake: What the offer was taken to be worth, beyond a refusal that is certain.
        alone_courier: The features of the courier who was left alone.
        alone_stops: Those of their stops.
        alone_summary: Those of the market at the time.
        alone_target: What the baseline should be for them.
        has_alone: 1, or 0 if nobody was left alone in the episode.
    """

    pairs: Pairs
    target: Tensor
    price: Tensor
    accepted: Tensor
    mean_price: Tensor
    price_cost: Tensor
    stake: Tensor
    alone_courier: Tensor
    alone_stops: Tensor
    alone_summary: Tensor
    alone_target: Tensor
    has_alone: Tensor

    def columns(self) -> list[Tensor]:
        """Return the tensors as one list, for a replay buffer."""
        return [*self.pairs, *self[1:]]

    @staticmethod
    def from_columns(columns: Sequence[Tensor]) -> "Samples":
        """The reverse of `columns`."""
        width = len(Pairs._fields)
        return Samples(Pairs(*columns[:width]), *columns[width:])


@torch.no_grad()
def make_samples(
    experience: Experience, baseline: Baseline | None, return_lambda: float, rng: np.random.Generator
) -> Samples:
    """Return the samples of an episode."""
    steps = experience.steps
    offers = experience.offers
    returns = _step_returns(experience, baseline, return_lambda)
    has_alone = len(experience.alone) > 0
    alone = offers.step
    if has_alone:
        drawn = sample_rows(len(experience.alone), len(offers.step), rng, returns.device, replace=True)
        alone = experience.alone[drawn]
    return Samples(
        pairs=experience.pairs,
        target=returns[offers.step] + offers.value_of_waiting,
        price=experience.price,
        accepted=experience.accepted,
        mean_price=offers.mean_price,
        price_cost=offers.price_cost,
        stake=offers.score + experience.refusal_cost,
        alone_courier=steps.courier[alone],
        alone_stops=steps.stops[alone],
        alone_summary=steps.summary[alone],
        alone_target=returns[alone],
        has_alone=torch.full_like(offers.score, has_alone),
    )


def _step_returns(experience: Experience, baseline: Baseline | None, return_lambda: float) -> Tensor:
    """The λ-return from each step on."""
    steps = experience.steps
    offers = experience.offers
    rewards = experience.rewards
    step_cells = (steps.round, steps.courier_number)
    offer_cells = (steps.round[offers.step], steps.courier_number[offers.step])

    values = torch.zeros_like(rewards)
    has_value = torch.zeros_like(rewards, dtype=torch.bool)
    has_value[offer_cells] = True
    if baseline:
        # Taking the same amount from everybody changes no advantage, and spares the baseline the market's level.
        is_working = torch.zeros_like(rewards[0]).index_fill(0, steps.courier_number, 1)
        rewards = rewards - rewards.sum(dim=1, keepdim=True) / is_working.sum()
        values[step_cells] = baseline(steps.courier, steps.stops, steps.summary)
        has_value[step_cells] = True
    values[offer_cells] += offers.score
    return lambda_returns(rewards, values, return_lambda, has_value)[step_cells]
