"""Playing a training episode, and linking each courier's offers once it is over."""

from dataclasses import dataclass

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.core.log import Offers
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.policy import OfferExploration, PricedPairs, ask_action
from waimai.policies.dispatch.neural.worker import RolloutWorker
from waimai.policies.rl.queries import AnyAsking
from waimai.policies.rl.rewards import offer_rewards


@dataclass
class Episode:
    """What is kept of a finished episode. It is little enough to be sent back from another machine.

    Attributes:
        minutes: For how long orders arrived.
        reward: The run's reward.
        offers: The log of its offers.
        offer_rewards: The reward that is learned from, for each offer.
        priced: The offers as the network saw and priced them, or None if there was none.
    """

    minutes: float
    reward: float
    offers: Offers
    offer_rewards: Floats
    priced: PricedPairs | None


def links(offers: Offers) -> tuple[Ints, Floats]:
    """Return for each offer the row of the same courier's next one (-1 after the last), and the minutes until it."""
    by_courier = np.argsort(offers.courier, kind="stable")
    same_courier = np.diff(offers.courier[by_courier]) == 0
    next_row = np.full(len(by_courier), -1)
    next_row[by_courier[:-1][same_courier]] = by_courier[1:][same_courier]
    minutes_until = np.where(next_row >= 0, offers.minute[next_row] - offers.minute, 0)
    return next_row, minutes_until


def explore(worker: RolloutWorker, task: tuple[int, float]) -> AnyAsking[Episode]:
    """Play a training episode. The task is its number and its ε."""
    number, epsilon = task
    observer = worker.observer
    exploration = OfferExploration(stream(worker.seed, "noise", number), epsilon)
    model = yield from worker.training_model(number)
    rounds = []
    while model.running:
        action = yield from ask_action(observer, observer.observe(model.observe()), exploration)
        model.apply(action.offers if action else [])
        if action:
            rounds.append(action.priced)
    rewards = offer_rewards(model, worker.settings.reward or "quoted")
    priced = PricedPairs.join(rounds) if rounds else None
    return Episode(model.config.end_min, model.ledger.reward(), model.log.offers(), rewards, priced)
