"""Playing several episodes side by side, and linking each courier's offers once an episode is over."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from waimai.model.arrays import Floats, Ints
from waimai.model.core.log import Offers
from waimai.model.core.model import Model
from waimai.policies.dispatch.neural.pairs import Pairs
from waimai.policies.dispatch.neural.policy import Action, Actor, OfferExploration
from waimai.policies.dispatch.neural.transitions import OfferTransitions
from waimai.policies.rl.rewards import offer_rewards
from waimai.policies.rl.settings import RewardSource


@dataclass
class Episode:
    """What is kept of a finished episode. It is little enough to be sent back from another machine.

    Attributes:
        minutes: For how long orders arrived.
        reward: The run's reward.
        offers: The log of its offers.
        offer_rewards: The reward that is learned from, for each offer.
        actions: The action of each round that had offers. It is empty unless the episode explored.
    """

    minutes: float
    reward: float
    offers: Offers
    offer_rewards: Floats
    actions: list[Action]

    def transitions(self, discount: float, value_scale: float) -> OfferTransitions:
        """Return a transition for each offer.

        Args:
            discount: γ, per minute.
            value_scale: The reward that a critic's 1 stands for.
        """
        pairs = Pairs.join([action.pairs for action in self.actions])
        next_row, minutes_until = links(self.offers)
        has_next = next_row >= 0
        return OfferTransitions(
            pairs=pairs,
            next_pairs=pairs.take(torch.from_numpy(next_row).to(pairs.quote.device)),
            reward=pairs.quote.new_tensor(self.offer_rewards / value_scale),
            discount=pairs.quote.new_tensor(discount**minutes_until * has_next),
        )


def links(offers: Offers) -> tuple[Ints, Floats]:
    """Return for each offer the row of the same courier's next one (-1 after the last), and the minutes until it."""
    by_courier = np.argsort(offers.courier, kind="stable")
    same_courier = np.diff(offers.courier[by_courier]) == 0
    next_row = np.full(len(by_courier), -1)
    next_row[by_courier[:-1][same_courier]] = by_courier[1:][same_courier]
    minutes_until = np.where(next_row >= 0, offers.minute[next_row] - offers.minute, 0)
    return next_row, minutes_until


def play_together(
    actor: Actor,
    models: Sequence[Model],
    explorations: Sequence[OfferExploration | None],
    reward_source: RewardSource = "quoted",
) -> list[Episode]:
    """Play the models to their ends, with one forward pass a round for all of them."""
    kept: list[list[Action]] = [[] for _ in models]
    while running := [index for index, model in enumerate(models) if model.running]:
        markets = [models[index].observe() for index in running]
        actions = actor.act(markets, [explorations[index] for index in running])
        for index, action in zip(running, actions, strict=True):
            models[index].apply(action.offers if action else [])
            if action and explorations[index]:
                kept[index].append(action._replace(offers=[]))  # The log has the offers, as columns.
    return [
        Episode(
            model.config.end_min,
            model.ledger.reward(),
            model.log.offers(),
            offer_rewards(model, reward_source),
            actions,
        )
        for model, actions in zip(models, kept, strict=True)
    ]
