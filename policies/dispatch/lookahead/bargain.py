"""Whether to make an offer now, and at what price: backward induction over the rounds that its orders have left."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes

WAGES = 121
MOST_TRIES = 12


class Waiting(NamedTuple):
    """What it costs that an offer is not taken in a round: one to spare, the one in which a loaded courier must turn
    toward the pickup, and one that holds the orders up. `late` is the cost of the round that makes them late."""

    early: Floats
    turning: Floats
    overdue: Floats
    late: Floats


@dataclass
class Bargain:
    """One round's offers. Minutes count from now."""

    market: Market
    offers: list[Offer]
    quotes: Quotes

    def __post_init__(self) -> None:
        market, quotes, row = self.market, self.quotes, self.quotes.courier_row
        couriers, orders, rules, stops = market.couriers, market.orders, market.rules, market.couriers.stops
        self.size = np.array([len(offer.orders) for offer in self.offers])
        members = orders.id.searchsorted(np.array([order for offer in self.offers for order in offer.orders]))
        expires, due = (
            np.minimum.reduceat(when[members], self.size.cumsum() - self.size) - market.minute
            for when in (orders.expires_min, orders.due_min)
        )
        self.tries = (np.ceil(expires / rules.dispatch_every - 1e-9) - 1).clip(0, MOST_TRIES)
        self.margin_min = due - quotes.dropoff_min

        service = np.where(stops.is_pickup[row], rules.counter_min, rules.door_min)
        done = np.where(stops.planned[row], stops.eta_min[row] - market.minute + service / 2, 0)
        before = done <= quotes.pickup_min[:, None] + 1e-3
        self.inserted = ~np.asarray(before.all(axis=1))
        """Whether the pickup comes before some stop that the courier has accepted."""
        serving = np.where(couriers.idle[row], 0, couriers.leaves_in_min[row])
        self.free_min = np.maximum(np.where(before, done, 0).max(axis=1), serving)
        """When the courier must turn toward the pickup."""
        ride_min = (quotes.pickup_min - self.free_min).clip(0, None) * rules.moves
        self.unpaid_min = np.where(self.inserted, 0, ride_min + quotes.wait_min)
        """The work at the job's start that a later offer would not pay for."""

    def strike(self, wages: Floats, chance: Floats, waiting: Waiting, least_price: float) -> tuple[Floats, Bools]:
        """Each offer's best price now, and whether that beats waiting. `chance` is [offer, one of `wages`]."""
        quotes, rates, every = self.quotes, self.market.reward, self.market.rules.dispatch_every
        economics = self.market.economics
        prices = np.maximum(quotes.price_for(wages[:, None]).T, max(least_price, self.market.regulation.price_floor))
        pay = -economics.job_pay.reward(prices, quotes.base_pay[:, None])
        fee = -economics.price_penalty.reward(prices)
        turn, spare_min = self.free_min // every, self.free_min + self.unpaid_min

        cost, rows = quotes.revenue + 2 * rates.lost * self.size, np.arange(len(prices))
        best, now = np.zeros(len(rows), int), np.ones(len(rows), bool)
        for left in range(int(self.tries.max()) + 1):
            waited = self.tries - left
            saved_min = ((waited - np.ceil(self.free_min / every)) * every).clip(0, self.unpaid_min)
            held_min = (waited + 1) * every - spare_min
            delay = waiting.early + (held_min / every).clip(0, 1) * (waiting.overdue - waiting.early)
            delay = np.where(self.inserted & (waited == np.minimum(turn, self.tries)), waiting.turning, delay)
            makes_late = (self.margin_min >= np.maximum(held_min - every, 0)) & (self.margin_min < held_min)
            later = cost + delay + waiting.late * makes_late
            share = 1 - saved_min / quotes.work_min.clip(1e-3, None)
            options = chance * (share.clip(0, 1)[:, None] * pay + fee) + (1 - chance) * (later + rates.refusal)[:, None]
            choice = options.argmin(axis=1)
            worthwhile = (options[rows, choice] < later - 1e-3 * rates.pay) | (left == 0)
            best, now = np.where(waited == 0, choice, best), np.where(waited == 0, worthwhile, now)
            cost = np.where(worthwhile, options[rows, choice], later)
        return prices[rows, best], now


def wage_grid(market: Market) -> Floats:
    low, high = market.prior.reservation
    return np.linspace(0.88 * low, 1.15 * high, WAGES) * market.prior.curve.midpoint
