"""How well a curious platform could work out reservation values, from the markets that it is shown and no more."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from waimai.model.arrays import Floats, Ints
from waimai.model.core.model import Model
from waimai.model.market.market import Market
from waimai.scenarios.results.result import Result

COLUMNS = ["start", "choice", "method", "couriers", "linked_share", "error", "explained_share"]
GRID = 61
SLIP = 1e-3  # The chance allowed for an answer that the curve rules out, as after a wrong link.

Links = tuple[Ints, Ints]
"""Rows of the last round's couriers, and the rows of this round's that are taken to be the same people."""


def by_id(last: Market, market: Market) -> Links:
    _, was, now = np.intersect1d(last.couriers.id, market.couriers.id, return_indices=True)
    return was, now


def by_position(last: Market, market: Market, *, stops: bool = False) -> Links:
    """Pair withholders so that they have moved least; with `stops`, first so that they carry the same orders."""
    was, now = (np.flatnonzero(~seen.couriers.shares) for seen in (last, market))
    places = (np.column_stack([m.couriers.x_km[r], m.couriers.y_km[r]]) for m, r in ((last, was), (market, now)))
    cost = cdist(*places, "sqeuclidean")
    if stops:
        before = _carriers(last, was)
        for order, column in _carriers(market, now).items():
            if order in before:
                cost[before[order], column] -= 1e6
    rows, columns = linear_sum_assignment(cost)
    return was[rows], now[columns]


def _carriers(market: Market, rows: Ints) -> dict[tuple[float, int], int]:
    """Which of `rows` has each order, known by its time and its door."""
    stops, orders = market.couriers.stops, {}
    carrier, stop = (stops.planned[rows] & ~stops.is_pickup[rows]).nonzero()
    for at, column in zip(carrier.tolist(), stop.tolist(), strict=True):
        orders[stops.placed_min.item(rows[at], column), stops.node.item(rows[at], column)] = at
    return orders


class Tracker:
    """Follows couriers by one kind of link, and weighs each possible reservation value by their answers."""

    def __init__(self, link: Callable[[Market, Market], Links], fleet: int) -> None:
        self.link = link
        self.estimate = np.full(fleet, np.nan)
        self.right, self.chances = np.zeros((2, fleet))
        self._last: tuple[Market, Ints, Floats] | None = None

    def watch(self, market: Market, who: Ints, offered: Ints, wage: Floats, accepted: np.ndarray) -> None:
        """`offered` holds rows of the market. `who` is the truth, and only marks the work."""
        values, belief = np.linspace(*market.prior.reservation, GRID), np.ones((len(who), GRID))
        if self._last:
            last, last_who, last_belief = self._last
            was, now = self.link(last, market)
            belief[now] = last_belief[was]
            self.right[who[now]] += last_who[was] == who[now]
            self.chances[np.intersect1d(last_who, who)] += 1
        chance = market.prior.curve.at(wage[:, None], values).clip(SLIP, 1 - SLIP)
        belief[offered] *= np.where(accepted[:, None], chance, 1 - chance)
        belief /= belief.sum(axis=1, keepdims=True)
        self.estimate[who[offered]] = belief[offered] @ values
        self._last = market, who, belief


class Inference:
    """Watches a run, and then marks each way of guessing over the couriers who got an offer."""

    def __init__(self, fleet: int) -> None:
        self.ids, self.position = Tracker(by_id, fleet), Tracker(by_position, fleet)
        self.stops = Tracker(partial(by_position, stops=True), fleet)
        self.means = np.full(fleet, np.nan)

    def watch(self, model: Model, market: Market, who: Ints) -> None:
        self.means[who] = (market.couriers.accepted_mean + market.couriers.refused_mean) / 2
        offers = model.log.offers_at(market.minute)
        row = np.empty(len(self.means), int)
        row[who] = np.arange(len(who))
        for tracker in (self.ids, self.position, self.stops):
            tracker.watch(market, who, row[offers.courier], offers.wage, offers.accepted)

    def marks(self, result: Result) -> pd.DataFrame:
        couriers, middle = result.couriers, np.mean(result.scenario.couriers.reservation)
        start = "cold" if result.scenario.privacy.cold_start else "trials"
        guesses = [
            ("share", "price means", self.means, self.ids),
            ("share", "answers", self.ids.estimate, self.ids),
            ("withhold", "last answer", self.ids.estimate, self.ids),
            ("withhold", "answers, followed by position", self.position.estimate, self.position),
            ("withhold", "answers, followed by position and stops", self.stops.estimate, self.stops),
        ]
        rows = []
        for choice, method, estimate, tracker in guesses:
            if (among := ((couriers.choice == choice) & (couriers.offers > 0)).to_numpy()).any():
                truth = couriers.reservation.to_numpy()[among]
                error, blind = (float(np.sqrt(np.mean((guess - truth) ** 2))) for guess in (estimate[among], middle))
                linked = tracker.right[among].sum() / max(tracker.chances[among].sum(), 1)
                explained = 1 - (error / blind) ** 2 if blind else np.nan
                rows.append((start, choice, method, among.sum(), linked, error, explained))
        return pd.DataFrame(rows, columns=COLUMNS)
