"""How well a curious platform could work out reservation values, from the markets that it is shown and no more."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from waimai.model.arrays import Floats, Ints
from waimai.model.market import Market
from waimai.model.model import Model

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


def infer(model: Model) -> pd.DataFrame:
    """Play a model to its end, and mark each way of guessing, over the couriers who got an offer."""
    fleet = model.fleet
    ids, position = Tracker(by_id, len(fleet)), Tracker(by_position, len(fleet))
    stops = Tracker(lambda last, market: by_position(last, market, stops=True), len(fleet))
    means, shares = np.full(len(fleet), np.nan), np.zeros(len(fleet), bool)
    while model.running:
        market, who = model.observe(), model.observed_couriers()
        means[who] = (market.couriers.accepted_mean + market.couriers.refused_mean) / 2
        shares[who] = market.couriers.shares
        model.step()
        offers = model.log.offers_at(market.minute)
        row = np.empty(len(fleet), int)
        row[who] = np.arange(len(who))
        for tracker in (ids, position, stops):
            tracker.watch(market, who, row[offers.courier], offers.wage, offers.accepted)

    guesses = [
        ("share", "price means", means, ids),
        ("share", "answers", ids.estimate, ids),
        ("withhold", "last answer", ids.estimate, ids),
        ("withhold", "answers, followed by position", position.estimate, position),
        ("withhold", "answers, followed by position and stops", stops.estimate, stops),
    ]
    rows, middle = [], np.mean(model.world.couriers.reservation)
    for choice, method, estimate, tracker in guesses:
        if (among := (shares == (choice == "share")) & (fleet.offers > 0)).any():
            truth = fleet.reservation[among]
            error, blind = (float(np.sqrt(np.mean((guess - truth) ** 2))) for guess in (estimate[among], middle))
            linked = tracker.right[among].sum() / max(tracker.chances[among].sum(), 1)
            rows.append((choice, method, among.sum(), linked, error, 1 - (error / blind) ** 2 if blind else np.nan))
    return pd.DataFrame(rows, columns=["choice", "method", "couriers", "linked_share", "error", "explained_share"])
