"""Playing a training episode, and keeping what the advantage algorithm learns from.

A *step* is a courier in a round in which they are a candidate for some order. They get an offer, or are left alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.observations import Observation
from waimai.policies.dispatch.neural.pairs import Pairs
from waimai.policies.dispatch.neural.policy import Action, OfferExploration, ask_action
from waimai.policies.dispatch.neural.worker import RolloutWorker
from waimai.policies.rl.queries import AnyAsking
from waimai.policies.rl.settings import RewardSource

BOOKED_WHEN_DUE = ("delay", "late")
"""Ledger entries that count when they happen, so that an offer which holds up an earlier order pays for that."""


class Steps(NamedTuple):
    """A row for each step.

    Attributes:
        round: The round's number.
        courier_number: The courier's number in the fleet. It links even a withholder's steps, so no network reads it.
        courier: The courier's features.
        stops: Those of their stops.
        summary: Those of the market.
    """

    round: Tensor
    courier_number: Tensor
    courier: Tensor
    stops: Tensor
    summary: Tensor


class OfferRecords(NamedTuple):
    """A row for each offer. Money is in the critics' units.

    Attributes:
        step: The offer's row among the steps.
        score: What the critics took it to be worth, beyond letting its order wait.
        value_of_waiting: What its order is worth if it waits.
        mean_price: The mean of the distribution that its price was drawn from.
        price_cost: What raising that price by 1 would cost.
    """

    step: Tensor
    score: Tensor
    value_of_waiting: Tensor
    mean_price: Tensor
    price_cost: Tensor


@dataclass
class Experience:
    """What is kept of an episode that had offers.

    Attributes:
        steps: Its steps.
        alone: The rows of the steps in which the courier was left alone.
        offers: Its offers.
        pairs: What the network saw of each.
        price: The price of each, as the law left it.
        accepted: Whether each was accepted, as 0 or 1.
        rewards: What each courier brought in each round, as [round, courier], in the critics' units.
        refusal_cost: What a refusal costs, in the critics' units.
    """

    steps: Steps
    alone: Tensor
    offers: OfferRecords
    pairs: Pairs
    price: Tensor
    accepted: Tensor
    rewards: Tensor
    refusal_cost: float


class Episode(NamedTuple):
    """A finished episode: figures for its row, and its experience unless it had no offer."""

    figures: dict[str, float]
    experience: Experience | None


def explore(worker: RolloutWorker, number: int) -> AnyAsking[Episode]:
    """Play the training episode with this number."""
    settings = worker.settings
    observer = worker.observer
    value_scale = observer.acting.value_scale
    exploration = OfferExploration(stream(worker.seed, "noise", number), leave_alone=settings.leave_alone)
    model = yield from worker.training_model(number)

    steps: list[Steps] = []
    offers = []
    pairs = []
    step_count = 0
    while model.running:
        observation = observer.observe(model.observe())
        action = yield from ask_action(observer, observation, exploration)
        if action:
            offers.append(_offer_records(observation, action, step_count, value_scale))
            pairs.append(action.priced.pairs)
        if observation.has_pairs:
            steps.append(_steps(model, observation))
            step_count += len(observation.courier_row)
        model.apply(action.offers if action else [])

    figures = {"reward": model.ledger.reward()}
    if not offers:
        return Episode(figures, None)
    log = model.log.offers()
    records = OfferRecords(*map(torch.cat, zip(*offers, strict=True)))
    waiting_given_up = log.accepted * records.value_of_waiting.numpy() * value_scale
    rewards = reward_table(model, settings.reward or "settled", waiting_given_up)
    experience = Experience(
        steps=Steps(*map(torch.cat, zip(*steps, strict=True))),
        alone=torch.from_numpy(np.delete(np.arange(step_count), records.step.numpy())),
        offers=records,
        pairs=Pairs.join(pairs),
        price=_floats(log.price),
        accepted=_floats(log.accepted),
        rewards=_floats(rewards / value_scale),
        refusal_cost=model.config.reward.refusal / value_scale,
    )
    return Episode(figures | {"price": float(log.price.mean()), "refused": float(1 - log.accepted.mean())}, experience)


def reward_table(model: Model, source: RewardSource, waiting_given_up: Floats) -> Floats:
    """Return what each courier's offers brought in each round of a finished episode, as [round, courier].

    Args:
        model: The episode.
        source: Whether rewards are taken as they were quoted, or as they were settled.
        waiting_given_up: For each offer, the value of its order's waiting if it was accepted, and otherwise 0.
    """
    log = model.log.offers()
    round_min = model.config.rules.dispatch_every
    offer_round = np.rint(log.minute / round_min).astype(int)
    table = np.zeros((model.round, len(model.fleet)))
    np.subtract.at(table, (offer_round, log.courier), waiting_given_up)
    if source == "quoted":
        np.add.at(table, (offer_round, log.courier), log.reward)
        return table

    ledger = model.ledger
    entries = ledger.booked()
    entries = entries[entries["offer"] >= 0]
    offer = entries["offer"]
    # What happens on the minute of a round happens before that round's offers, so it belongs to the round before.
    own_round = np.ceil(entries["minute"] / round_min).astype(int) - 1
    own_round = own_round.clip(offer_round[offer], model.round - 1)
    counts_when_due = np.isin(entries["kind"], [ledger.kinds.index(kind) for kind in BOOKED_WHEN_DUE])
    entry_round = np.where(counts_when_due, own_round, offer_round[offer])
    np.add.at(table, (entry_round, log.courier[offer]), entries["amount"])
    return table


def _steps(model: Model, observation: Observation) -> Steps:
    sides = observation.sides
    count = len(observation.courier_row)
    return Steps(
        round=torch.full((count,), model.round),
        courier_number=torch.from_numpy(model.observed_couriers()[observation.courier_row]).long(),
        courier=sides.courier,
        stops=sides.stops,
        summary=sides.summary[:1].expand(count, -1),
    )


def _offer_records(observation: Observation, action: Action, first_step: int, value_scale: float) -> OfferRecords:
    rows, columns = observation.cells(action.quotes)
    price_cost = action.quotes.reward(1.0) - action.quotes.reward(2.0)
    return OfferRecords(
        step=torch.from_numpy(first_step + rows),
        score=_floats(action.scores / value_scale),
        value_of_waiting=_floats(observation.value_of_waiting[columns] / value_scale),
        mean_price=action.priced.mean,
        price_cost=_floats(price_cost / value_scale),
    )


def _floats(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))
