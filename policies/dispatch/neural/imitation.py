"""The warm start: learning a hand rule's score for every pair, and its prices. That rule is called the teacher."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from waimai.model.arrays import Floats, Ints
from waimai.model.core.model import Model
from waimai.policies.dispatch.matching import match
from waimai.policies.dispatch.neural.pairs import Pairs, RoundFeatures
from waimai.policies.dispatch.neural.policy import Actor, Observation
from waimai.policies.dispatch.neural.updates import imitation_loss, price_distribution, top_k_agreement
from waimai.policies.dispatch.rule import PricedMatcher

# The most that a demonstration keeps of a round.
MAX_COURIERS = 192
MAX_ORDERS = 128
MAX_PRICES = 16

STARTING_DEVIATION = 0.02  # The teacher draws no prices, so the price's deviation is taught to be this.
PRICE_HUBER_BETA = 0.02


@dataclass(frozen=True)
class Demonstration:
    """What the teacher made of a random part of one round.

    Attributes:
        sides: The features of that part's couriers and orders.
        values: The teacher's [courier, order] in the critics' units, with -inf for pairs that it did not score.
        scored_pairs: The pairs with a finite value. It is None for a network that scores whole tables.
        priced_pairs: A few pairs that could be matched.
        prices: The teacher's price for each of those.
    """

    sides: RoundFeatures
    values: Tensor
    scored_pairs: Pairs | None
    priced_pairs: Pairs
    prices: Tensor


def collect_demonstrations(
    actor: Actor, model: Model, teacher: PricedMatcher, rng: np.random.Generator
) -> list[Demonstration]:
    """Let the teacher play an episode, and return a demonstration for each round that had a pair to match."""
    model.policy = teacher
    demonstrations = []
    while model.running:
        observation = actor.observe(model.observe())
        if observation.has_pairs and (demonstration := _demonstrate(actor, observation, teacher, rng)):
            demonstrations.append(demonstration)
        model.step()
    return demonstrations


def _demonstrate(
    actor: Actor, observation: Observation, teacher: PricedMatcher, rng: np.random.Generator
) -> Demonstration | None:
    rows = _sorted_sample(len(observation.courier_row), MAX_COURIERS, rng)
    columns = _sorted_sample(len(observation.order_row), MAX_ORDERS, rng)
    is_candidate = observation.candidate_mask()[np.ix_(rows, columns)]
    if not is_candidate.any():
        return None
    candidate_rows, candidate_columns = is_candidate.nonzero()
    quotes = observation.quote(rows[candidate_rows], columns[candidate_columns])
    scores = np.full(is_candidate.shape, -np.inf, np.float32)
    prices = np.full(is_candidate.shape, -np.inf, np.float32)
    scores[is_candidate], prices[is_candidate] = teacher.rate(observation.market, quotes)

    priced_rows, priced_columns = _cells_to_price(scores, rng)
    if not len(priced_rows):
        return None
    priced_quotes = observation.quote(rows[priced_rows], columns[priced_columns])

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(actor.device)

    scored_pairs = None
    if not actor.scores_tables:
        is_scored = np.isfinite(scores[is_candidate])
        scored_pairs = actor.pairs(observation, quotes).take(tensor(np.flatnonzero(is_scored)))
    values = (scores + observation.value_of_waiting[columns]) / actor.acting.value_scale
    return Demonstration(
        sides=observation.sides.take(tensor(rows), tensor(columns)),
        values=tensor(values.astype(np.float32)),
        scored_pairs=scored_pairs,
        priced_pairs=actor.pairs(observation, priced_quotes),
        prices=tensor(prices[priced_rows, priced_columns]),
    )


def _cells_to_price(scores: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Prices are learned where they will be needed: on pairs that could be matched, even at a score below 0."""
    is_scored = np.isfinite(scores)
    positive_scores = scores - scores[is_scored].min(initial=0) + 1
    rows, columns = match(np.where(is_scored, positive_scores, 0))
    kept = _sorted_sample(len(rows), MAX_PRICES, rng)
    return rows[kept], columns[kept]


def _sorted_sample(size: int, count: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.permutation(size)[:count])


def demonstration_loss(actor: Actor, demonstrations: Sequence[Demonstration], top_k: int) -> Tensor:
    """Return the loss of the network's critics and prices against the teacher's."""
    tables = _critic_tables(actor, demonstrations)
    value_losses = [
        imitation_loss(table, demonstration.values, top_k)
        for table, demonstration in zip(tables, demonstrations, strict=True)
    ]

    acting = actor.acting
    outputs = actor.network.price(Pairs.join([demonstration.priced_pairs for demonstration in demonstrations]))
    mean, deviation = price_distribution(outputs, acting.price_range, acting.deviation_range)
    target_mean = torch.cat([demonstration.prices for demonstration in demonstrations]).clamp(*acting.price_range)
    target_deviation = torch.full_like(deviation, STARTING_DEVIATION)
    price_loss = functional.smooth_l1_loss(mean, target_mean, beta=PRICE_HUBER_BETA)
    price_loss += functional.smooth_l1_loss(deviation, target_deviation, beta=PRICE_HUBER_BETA)
    return torch.stack(value_losses).mean() + price_loss


def _critic_tables(actor: Actor, demonstrations: Sequence[Demonstration]) -> list[Tensor]:
    """The network's [critic, courier, order] for each demonstration."""
    if actor.scores_tables:
        return actor.network.critic_tables([demonstration.sides for demonstration in demonstrations])
    tables = []
    for demonstration in demonstrations:
        values = demonstration.values
        table = values.new_zeros(2, *values.shape)
        table[:, values.isfinite()] = actor.network.score(demonstration.scored_pairs).T
        tables.append(table)
    return tables


@torch.no_grad()
def measure_agreement(actor: Actor, model: Model, teacher: PricedMatcher, top_k: int) -> dict[str, float | None]:
    """Let the teacher play an episode, and count how often the network agrees with it.

    Returns:
        As `top_K_agreement`, for K of 1 and `top_k`: the share of orders whose best courier, by the teacher, is among
        the network's best K. It is None if no round had a pair.
    """
    model.policy = teacher
    agreements: dict[int, list[np.ndarray]] = {1: [], top_k: []}
    while model.running:
        observation = actor.observe(model.observe())
        if observation.has_pairs:
            is_candidate = observation.candidate_mask()
            quotes = observation.quote(*is_candidate.nonzero())
            teacher_scores = np.full(is_candidate.shape, -np.inf)
            teacher_scores[is_candidate], _ = teacher.rate(observation.market, quotes)
            (network_scores,) = actor.scores([observation])
            for k, by_round in agreements.items():
                by_round.append(top_k_agreement(network_scores, teacher_scores, k))
        model.step()
    return {
        f"top_{k}_agreement": float(np.concatenate(by_round).mean()) if by_round else None
        for k, by_round in agreements.items()
    }
