"""What an agent's trainer is given of each episode."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass
class Rollout:
    """One training episode of a `DispatchAgent`. Its tensors are on the training's device.

    A cell is one [order, courier] of one step. A boolean tensor picks cells out of the others, so
    `rollout.pairs[rollout.offered]` and `rollout.offer_rewards[rollout.offered]` have a row for each offer.

    Attributes:
        pairs: [step, order, courier, feature]: the observations' features.
        mask: [step, order, courier]: 1 where a pair was shown, and otherwise 0.
        actions: [step, 2, order, courier]: what `explore` returned.
        rewards: [step]: what each round added to the run's reward, in the scenario's currency.
        offered: [step, order, courier]: True where the pair was offered.
        accepted: [step, order, courier]: True where the offer was accepted.
        offer_rewards: [step, order, courier]: each offer's reward in the scenario's currency, and 0 in other cells.
            It is the settled reward, unless `train.reward` is "quoted".
        couriers: [step, order, courier]: the number of each offer's courier, and -1 in other cells.
        summary: The episode's seed, and the figures of a run's summary.json, such as `reward` and `lost`.
    """

    pairs: Tensor
    mask: Tensor
    actions: Tensor
    rewards: Tensor
    offered: Tensor
    accepted: Tensor
    offer_rewards: Tensor
    couriers: Tensor
    summary: dict[str, Any]
