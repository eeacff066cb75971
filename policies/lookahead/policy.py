"""`lookahead`: plans that are charged the couriers' future value, and prices that know what waiting is worth."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, PrivateAttr

from waimai.model.arrays import Floats, Ints
from waimai.model.decisions import Move, Offer
from waimai.model.errors import WaimaiError
from waimai.model.market import Market
from waimai.model.quotes import Quotes
from waimai.model.settings import Amount, Positive
from waimai.policies.lookahead import values
from waimai.policies.lookahead.beliefs import Beliefs
from waimai.policies.planning.problem import Problem, minute_unit
from waimai.policies.planning.rolling import Rolling
from waimai.policies.pricers import MOST_PRICE, Personal

WAGES = 161
MOST_TRIES = 12
SCARCITY = 0.4  # How much of a cheap courier's saving is owed to later orders, before any learning.


class Lookahead(Rolling):
    weights: str | None = None
    """A training folder or a weights file; by default the shipped ones."""
    without: list[Literal["value", "holding", "training"]] = Field(default=[])
    """For ablations: a part as in `rolling`, or weights of 0. To go without the pricing, name a `pricer`."""
    least_price: Amount = 0.8
    ahead_min: Amount = 3.0
    notice_min: Amount = 4.0
    lead_min: Positive = 0.3

    _weights: values.Weights = PrivateAttr()
    _beliefs: Beliefs | None = PrivateAttr(default=None)
    _believed: Ints = PrivateAttr()
    _offers: list[Offer] = PrivateAttr()

    def model_post_init(self, _: object) -> None:
        if (weights := values.read_weights(path := weights_path(self.weights))) is None:
            raise WaimaiError(f"{path} holds another network's weights. Name its folder as the policy.")
        self._weights = values.blank() if "training" in self.without else weights

    def adopt(self, weights: values.Weights) -> None:
        self._weights = weights

    def propose(self, market: Market) -> list[Offer | Move]:
        self._beliefs = self._beliefs or Beliefs(market.prior, market.summary.fleet)
        self._believed = self._beliefs.update(market)
        decisions = super().propose(market)
        self._offers = [decision for decision in decisions if isinstance(decision, Offer)]
        return decisions

    def keys(self, market: Market) -> Rolling:
        factors = values.outputs(self._weights, "holding", working=values.working(market))
        if "holding" in self.without:
            unset = factors.keys() - self.model_fields_set
            return self.model_copy(update={name: Rolling.model_fields[name].default for name in unset})
        return self.model_copy(update={name: getattr(self, name) * float(np.exp(by)) for name, by in factors.items()})

    def valued(self, market: Market, problem: Problem) -> Problem:
        if "value" in self.without or self._beliefs is None:
            return problem
        couriers, prior, unit = market.couriers, market.prior, minute_unit(market)
        asked, (low, high) = (self._beliefs.table @ self._beliefs.values)[self._believed], prior.reservation
        dearness = (2 * asked - low - high) / 0.2 * (prior.curve.midpoint > 0)
        learned = values.outputs(
            self._weights,
            "courier",
            dearness=dearness,
            capacity=(problem.capacity - problem.capacity.mean()).clip(-2, 2),
            working=values.working(market),
            pressure=values.pressure(market),
            withholds=2.0 * ~couriers.shares,
        )
        wage = problem.wage
        if prior.curve.midpoint:
            wage = np.where(couriers.shares, market.reward.pay * prior.reference_wage * asked, wage)
        return problem._replace(
            wage=wage,
            busy=problem.busy + unit * (learned["busy"] - SCARCITY * dearness / 10),
            opening=unit * learned["opening"],
            spare=unit * learned["spare"],
        )

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        """Work back from an order's last round: each offer weighs its pay, times the chance that it is accepted,
        against what the order will cost if it has to wait."""
        prior, beliefs, every = market.prior, self._beliefs, market.rules.dispatch_every
        if not prior.curve.midpoint or market.regulation.equal_pay or beliefs is None:
            return Personal(least_price=self.least_price).price(market, quotes)
        couriers, orders, rates, row = market.couriers, market.orders, market.reward, quotes.courier_row
        bundles = [orders.id.searchsorted(np.array(offer.orders)) for offer in self._offers]
        expires, due = (
            np.array([when[bundle].min() for bundle in bundles]) - market.minute
            for when in (orders.expires_min, orders.due_min)
        )
        tries = (np.ceil(expires / every - 1e-9) - 1).clip(0, MOST_TRIES)
        # The rounds until the courier must turn toward the pickup.
        done = np.where(
            couriers.stops.planned[row], couriers.stops.eta_min[row] - market.minute + market.rules.counter_min / 2, 0
        )
        turn = np.maximum(
            np.where(done <= quotes.pickup_min[:, None] + 1e-3, done, 0).max(axis=1), couriers.leaves_in_min[row]
        )
        loaded = couriers.stops.planned[row, 0]
        turn = np.where(loaded, np.minimum(turn // every, tries), -1)
        tight = 2.0 * (np.abs(due - quotes.dropoff_min - 1.5) < 2.5)
        learned = values.outputs(
            self._weights, "offer", loaded=2.0 * loaded - 1, tight=tight, working=values.working(market)
        )
        early, turning, overdue = (minute_unit(market) * np.exp(part) + rates.refusal for part in learned.values())

        wages = np.linspace(0.88 * prior.reservation[0], 1.15 * prior.reservation[1], WAGES) * prior.curve.midpoint
        at_base = quotes.wage(1.0).clip(1 / MOST_PRICE, None)[:, None]
        prices = np.maximum(wages / at_base, max(self.least_price, market.regulation.price_floor))
        chance = beliefs.table[self._believed[row]] @ prior.curve.at(wages, beliefs.values[:, None])
        paid = rates.pay * prices * quotes.base_pay[:, None] + rates.price * (prices - 1)
        cost, best = (
            quotes.revenue + 2 * rates.lost * np.array([len(bundle) for bundle in bundles]),
            np.zeros(len(row), int),
        )
        for left in range(int(tries.max()) + 1):
            waited = tries - left
            refusal = np.select([waited < turn, waited == turn], [early, turning], overdue)
            options = chance * paid + (1 - chance) * (cost + refusal)[:, None]
            best, cost = np.where(waited == 0, options.argmin(axis=1), best), options.min(axis=1)
        price = prices[np.arange(len(row)), best]
        beliefs.offered = quotes.wage(price)
        return price


def weights_path(weights: str | None) -> Path:
    path = Path(weights) if weights else values.SHIPPED
    return path / "best.safetensors" if path.is_dir() else path
