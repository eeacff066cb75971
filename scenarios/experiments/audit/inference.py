"""How well a platform could work out couriers' reservation values, from the markets that it is shown and no more."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.core.model import Model
from waimai.model.market.market import Market
from waimai.scenarios.results.result import Result

COLUMNS = ["start", "choice", "method", "couriers", "linked_share", "error", "explained_share"]
GRID_POINTS = 61  # How many reservation values a posterior covers.
LEAST_LIKELIHOOD = 1e-3  # Given to an answer that the acceptance curve rules out, as one may be after a wrong link.
SAME_ORDER_BONUS = 1e6  # In km², so that carrying the same order outweighs any distance.

Links = tuple[Ints, Ints]
"""Rows of the previous round's couriers, and the rows of this round's that are taken to be the same people."""


def link_by_id(previous: Market, market: Market) -> Links:
    """Link couriers who show the same id in both rounds, which only sharers do."""
    _, previous_rows, rows = np.intersect1d(previous.couriers.id, market.couriers.id, return_indices=True)
    return previous_rows, rows


def link_by_position(previous: Market, market: Market, *, use_stops: bool = False) -> Links:
    """Link withholders so that they have moved least. With `use_stops`, carrying the same order comes first."""
    previous_rows = np.flatnonzero(~previous.couriers.shares)
    rows = np.flatnonzero(~market.couriers.shares)
    cost = cdist(_positions_km(previous, previous_rows), _positions_km(market, rows), "sqeuclidean")
    if use_stops:
        previous_carriers = _carriers(previous, previous_rows)
        for order, carrier in _carriers(market, rows).items():
            if order in previous_carriers:
                cost[previous_carriers[order], carrier] -= SAME_ORDER_BONUS
    matched_before, matched_now = linear_sum_assignment(cost)
    return previous_rows[matched_before], rows[matched_now]


def _positions_km(market: Market, rows: Ints) -> Floats:
    return np.column_stack([market.couriers.x_km[rows], market.couriers.y_km[rows]])


def _carriers(market: Market, rows: Ints) -> dict[tuple[float, int], int]:
    """The position in `rows` of each order's courier. An order is known by when it was placed and by its door."""
    stops = market.couriers.stops
    positions, stop_numbers = (stops.planned[rows] & ~stops.is_pickup[rows]).nonzero()
    carriers = {}
    for position, stop in zip(positions.tolist(), stop_numbers.tolist(), strict=True):
        row = rows[position]
        order = (stops.placed_min.item(row, stop), stops.node.item(row, stop))
        carriers[order] = position
    return carriers


class _PastRound(NamedTuple):
    market: Market
    true_couriers: Ints
    posterior: Floats


class Tracker:
    """Follows couriers from round to round by one kind of link, with a posterior over each one's reservation value.

    Attributes:
        estimate: Each courier's posterior mean after their latest answer, or NaN if they gave none.
        right_links: For each courier, how often they were linked to themselves.
        possible_links: For each courier, how often they were in two rounds in a row.
    """

    def __init__(self, link: Callable[[Market, Market], Links], fleet_size: int) -> None:
        self.link = link
        self.estimate = np.full(fleet_size, np.nan)
        self.right_links = np.zeros(fleet_size)
        self.possible_links = np.zeros(fleet_size)
        self._previous: _PastRound | None = None

    def update(self, market: Market, true_couriers: Ints, offered_rows: Ints, wage: Floats, accepted: Bools) -> None:
        """Take in one round's answers. `true_couriers` is used only to score the method, never to guess."""
        posterior = np.ones((len(true_couriers), GRID_POINTS))
        if previous := self._previous:
            previous_rows, rows = self.link(previous.market, market)
            posterior[rows] = previous.posterior[previous_rows]
            self.right_links[true_couriers[rows]] += previous.true_couriers[previous_rows] == true_couriers[rows]
            self.possible_links[np.intersect1d(previous.true_couriers, true_couriers)] += 1

        lowest, highest = market.prior.reservation
        values = np.linspace(lowest, highest, GRID_POINTS)
        accept_chance = market.prior.curve.at(wage[:, None], values).clip(LEAST_LIKELIHOOD, 1 - LEAST_LIKELIHOOD)
        posterior[offered_rows] *= np.where(accepted[:, None], accept_chance, 1 - accept_chance)
        posterior /= posterior.sum(axis=1, keepdims=True)
        self.estimate[true_couriers[offered_rows]] = posterior[offered_rows] @ values
        self._previous = _PastRound(market, true_couriers, posterior)


class Inference:
    """Watches a run, and then scores each method of guessing reservation values."""

    def __init__(self, fleet_size: int) -> None:
        self.fleet_size = fleet_size
        self.by_id = Tracker(link_by_id, fleet_size)
        self.by_position = Tracker(link_by_position, fleet_size)
        self.by_stops = Tracker(partial(link_by_position, use_stops=True), fleet_size)
        self.price_midpoints = np.full(fleet_size, np.nan)

    def observe_round(self, model: Model, market: Market, true_couriers: Ints) -> None:
        """The callback for `play`."""
        self.price_midpoints[true_couriers] = (market.couriers.accepted_mean + market.couriers.refused_mean) / 2
        offers = model.log.offers_at(market.minute)
        row_of_courier = np.empty(self.fleet_size, int)
        row_of_courier[true_couriers] = np.arange(len(true_couriers))
        for tracker in (self.by_id, self.by_position, self.by_stops):
            tracker.update(market, true_couriers, row_of_courier[offers.courier], offers.wage, offers.accepted)

    def evaluate(self, result: Result) -> pd.DataFrame:
        """A row of `COLUMNS` for each method, scored over the couriers of its choice who got an offer."""
        couriers = result.couriers
        blind_guess = np.mean(result.scenario.couriers.reservation)
        start = "cold" if result.scenario.privacy.cold_start else "trials"
        methods = [
            ("share", "price means", self.price_midpoints, self.by_id),
            ("share", "answers", self.by_id.estimate, self.by_id),
            ("withhold", "last answer", self.by_id.estimate, self.by_id),
            ("withhold", "answers, followed by position", self.by_position.estimate, self.by_position),
            ("withhold", "answers, followed by position and stops", self.by_stops.estimate, self.by_stops),
        ]
        rows = []
        for choice, method, estimate, tracker in methods:
            covered = ((couriers.choice == choice) & (couriers.offers > 0)).to_numpy()
            if not covered.any():
                continue
            truth = couriers.reservation.to_numpy()[covered]
            error = _root_mean_square(estimate[covered] - truth)
            blind_error = _root_mean_square(blind_guess - truth)
            linked_share = tracker.right_links[covered].sum() / max(tracker.possible_links[covered].sum(), 1)
            explained_share = 1 - (error / blind_error) ** 2 if blind_error else np.nan
            rows.append((start, choice, method, covered.sum(), linked_share, error, explained_share))
        return pd.DataFrame(rows, columns=COLUMNS)


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
