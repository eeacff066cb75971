"""Watching the teacher: the policy that a warm start imitates.

A matcher shows its score and its price for every pair. Any other policy shows only the offers that it makes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.core.model import Model
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.protocols import Policy
from waimai.policies.dispatch.matching import match
from waimai.policies.dispatch.neural.features import quote_features
from waimai.policies.dispatch.neural.observations import Observation, Observer
from waimai.policies.dispatch.neural.pairs import Candidates, Pairs
from waimai.policies.dispatch.neural.policy import ask_scores
from waimai.policies.dispatch.neural.updates import top_k_agreement
from waimai.policies.dispatch.rule import PricedMatcher
from waimai.policies.rl.devices import CPU
from waimai.policies.rl.queries import AnyAsking

# The most that a demonstration keeps of a round.
MAX_COURIERS = 192
MAX_ORDERS = 128
MAX_PRICES = 16


@dataclass(frozen=True)
class Demonstration:
    """What the teacher made of a random part of one round. It has either `values` or `offered`.

    Attributes:
        candidates: That part's couriers and orders, and the pairs that are learned from. It lists no pairs for a
            network that scores whole tables.
        is_candidate: Those pairs, as a table of [courier, order].
        value_of_waiting: What each order is worth if it gets no offer, in the critics' units.
        priced_pairs: A few pairs that could be matched.
        prices: The teacher's price for each of those.
        values: A matcher's table of values in the critics' units, with -inf for pairs that it did not score.
        offered: For any other teacher, a table of the pairs that it offered.
        order_ids: With `offered`, the order of each column.
    """

    candidates: Candidates
    is_candidate: Tensor
    value_of_waiting: Tensor
    priced_pairs: Pairs
    prices: Tensor
    values: Tensor | None = None
    offered: Tensor | None = None
    order_ids: Ints | None = None


class _Part(NamedTuple):
    """Some rows and columns of an observation's tables."""

    rows: Ints
    columns: Ints

    def of(self, table: np.ndarray) -> np.ndarray:
        return table[np.ix_(self.rows, self.columns)]


def collect_demonstrations(
    observer: Observer, model: Model, teacher: Policy, rng: np.random.Generator
) -> list[Demonstration]:
    """Let the teacher play an episode, and return a demonstration for each round that has something to show."""
    model.policy = teacher
    demonstrations = []
    offered_ids: list[int] = []
    while model.running:
        observation = observer.observe(model.observe())
        if not observation.has_pairs:
            model.step()
        elif isinstance(teacher, PricedMatcher):
            demonstrations.append(_show_scores(observer, observation, teacher, rng))
            model.step()
        else:
            prices = _play_round(model, observation)
            offered_rows = observation.order_row[np.isfinite(prices).any(axis=0)]
            offered_ids += observation.market.orders.id[offered_rows].tolist()
            demonstrations.append(_show_offers(observer, observation, prices, rng))
    return [_without_waiting(demonstration, offered_ids) for demonstration in demonstrations if demonstration]


def measure_agreement(
    observer: Observer, model: Model, teacher: Policy, top_k: int
) -> AnyAsking[dict[str, float | None]]:
    """Let the teacher play an episode, and count how often the network agrees with it.

    Returns:
        As `top_K_agreement`, for K of 1 and `top_k`: the share of orders for which the teacher's courier is among the
        network's best K. That courier is the one whom a matcher scores best, or to whom any other teacher offers the
        order. It is None if there was no such order.
    """
    model.policy = teacher
    agreements: dict[int, list[bool]] = {1: [], top_k: []}
    while model.running:
        observation = observer.observe(model.observe())
        if not observation.has_pairs:
            model.step()
            continue
        network_scores, _ = yield from ask_scores(observer, observation)
        if isinstance(teacher, PricedMatcher):
            is_candidate = observation.candidate_mask()
            quotes = observation.quote(*is_candidate.nonzero())
            teacher_scores = np.full(is_candidate.shape, -np.inf)
            teacher_scores[is_candidate], _ = teacher.rate(observation.market, quotes)
            model.step()
        else:
            offered = np.isfinite(_play_round(model, observation))
            has_offer = offered.any(axis=0)
            teacher_scores = offered[:, has_offer]
            network_scores = network_scores[:, has_offer]
        for k, agrees in agreements.items():
            agrees += top_k_agreement(network_scores, teacher_scores, k).tolist()
    return {f"top_{k}_agreement": float(np.mean(agrees)) if agrees else None for k, agrees in agreements.items()}


def _play_round(model: Model, observation: Observation) -> Floats:
    """Let the teacher play a round. Returns a table of the prices that it offered, with NaN for no offer."""
    decisions = model.decide()
    model.apply(decisions)  # First, since it checks them.
    return _offered_prices(observation, decisions)


def _offered_prices(observation: Observation, decisions: Iterable[Offer | Move]) -> Floats:
    market = observation.market
    row_of_courier = {courier: row for row, courier in enumerate(market.couriers.id[observation.courier_row].tolist())}
    column_of_order = {order: column for column, order in enumerate(market.orders.id[observation.order_row].tolist())}
    prices = np.full(observation.shape, np.nan, np.float32)
    for offer in decisions:
        if isinstance(offer, Offer) and int(offer.courier) in row_of_courier:
            columns = [column_of_order[order] for order in map(int, offer.orders) if order in column_of_order]
            prices[row_of_courier[int(offer.courier)], columns] = float(offer.price)
    return prices


def _show_scores(
    observer: Observer, observation: Observation, teacher: PricedMatcher, rng: np.random.Generator
) -> Demonstration | None:
    rows = _sorted_sample(len(observation.courier_row), MAX_COURIERS, rng)
    columns = _sorted_sample(len(observation.order_row), MAX_ORDERS, rng)
    part = _Part(rows, columns)
    is_candidate = part.of(observation.candidate_mask())
    if not is_candidate.any():
        return None
    candidate_rows, candidate_columns = is_candidate.nonzero()
    quotes = observation.quote(rows[candidate_rows], columns[candidate_columns])
    scores = np.full(is_candidate.shape, -np.inf, np.float32)
    prices = np.full(is_candidate.shape, np.nan, np.float32)
    scores[is_candidate], prices[is_candidate] = teacher.rate(observation.market, quotes)

    # Prices are learned where they will be needed: on pairs that could be matched, even at a score below 0.
    is_scored = np.isfinite(scores)
    if not is_scored.any():
        return None
    positive_scores = scores - scores[is_scored].min(initial=0) + 1
    matched = match(np.where(is_scored, positive_scores, 0))
    values = (scores + observation.value_of_waiting[columns]) / observer.acting.value_scale
    demonstration = _demonstration(observer, observation, part, is_scored, prices, _sample_cells(matched, rng))
    return replace(demonstration, values=torch.from_numpy(values.astype(np.float32)))


def _show_offers(
    observer: Observer, observation: Observation, prices: Floats, rng: np.random.Generator
) -> Demonstration | None:
    is_candidate = observation.candidate_mask()
    is_offered = np.isfinite(prices)
    # A network offers one order at a time, and only to a candidate. It is shown the oldest such order of a bundle.
    is_shown = is_offered & is_candidate
    is_shown &= is_shown.cumsum(axis=1) == 1
    part = _part_with_whole_offers(is_offered, is_shown, rng)
    offered = part.of(is_shown)
    if not offered.any():
        return None
    offered_rows, offered_columns = offered.nonzero()
    priced_cells = _sample_cells((offered_rows, offered_columns), rng)
    demonstration = _demonstration(observer, observation, part, part.of(is_candidate), part.of(prices), priced_cells)
    order_ids = observation.market.orders.id[observation.order_row[part.columns]]
    return replace(demonstration, offered=torch.from_numpy(offered), order_ids=order_ids)


def _without_waiting(demonstration: Demonstration, offered_ids: list[int]) -> Demonstration:
    """Leave out the orders that the teacher offers in another round.

    A planner lets an order wait in most rounds. A network that imitated that would find an offer the less likely
    choice in every round, and never make one.
    """
    if demonstration.offered is None or demonstration.order_ids is None:
        return demonstration
    is_ever_offered = torch.from_numpy(np.isin(demonstration.order_ids, offered_ids))
    waits = is_ever_offered & ~demonstration.offered.any(dim=0)
    return replace(demonstration, is_candidate=demonstration.is_candidate & ~waits)


def _part_with_whole_offers(is_offered: Bools, is_shown: Bools, rng: np.random.Generator) -> _Part:
    """A random part in which nobody seems to have been passed over, only because their partner is missing."""
    usable_columns = np.flatnonzero(is_shown.any(axis=0) | ~is_offered.any(axis=0))
    columns = usable_columns[_sorted_sample(len(usable_columns), MAX_ORDERS, rng)]
    chosen_rows = np.flatnonzero(is_shown[:, columns].any(axis=1))
    free_rows = np.flatnonzero(~is_offered.any(axis=1))
    other_rows = free_rows[_sorted_sample(len(free_rows), MAX_COURIERS - len(chosen_rows), rng)]
    return _Part(np.union1d(chosen_rows, other_rows), columns)


def _demonstration(
    observer: Observer,
    observation: Observation,
    part: _Part,
    is_candidate: Bools,
    prices: Floats,
    priced_cells: tuple[Ints, Ints],
) -> Demonstration:
    """What both kinds of demonstration have. The tables and the cells are those of the part."""
    sides = observation.sides.take(torch.from_numpy(part.rows), torch.from_numpy(part.columns))

    def candidates(rows: Ints, columns: Ints) -> Candidates:
        quotes = observation.quote(part.rows[rows], part.columns[columns])
        quote = quote_features(quotes, observer.acting.value_scale, CPU)
        return Candidates(sides, torch.from_numpy(rows), torch.from_numpy(columns), quote)

    is_listed = is_candidate & (not observer.scores_tables)
    value_of_waiting = observation.value_of_waiting[part.columns] / observer.acting.value_scale
    return Demonstration(
        candidates=candidates(*is_listed.nonzero()),
        is_candidate=torch.from_numpy(is_candidate),
        value_of_waiting=torch.from_numpy(value_of_waiting.astype(np.float32)),
        priced_pairs=candidates(*priced_cells).pairs(),
        prices=torch.from_numpy(prices[priced_cells]),
    )


def _sample_cells(cells: tuple[Ints, Ints], rng: np.random.Generator) -> tuple[Ints, Ints]:
    rows, columns = cells
    kept = _sorted_sample(len(rows), MAX_PRICES, rng)
    return rows[kept], columns[kept]


def _sorted_sample(size: int, count: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.permutation(size)[:count])
