"""`lookahead`: plans that are charged the couriers' future value, and offers that know what waiting is worth."""

from itertools import compress
from typing import Literal

import numpy as np
from pydantic import Field, PrivateAttr

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Amount, Positive
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.lookahead.bargain import Bargain, Waiting, wage_grid
from waimai.policies.dispatch.lookahead.beliefs import Beliefs
from waimai.policies.dispatch.planning.problem import Problem
from waimai.policies.dispatch.planning.rolling import Rolling
from waimai.policies.dispatch.pricers import Personal

SCARCITY = 0.3  # How much of a cheap courier's saving is owed to later orders, before any learning.
BARGAINING = ("ahead_min", "lead_min", "notice_min")


class Lookahead(Rolling):
    weights: str | None = None
    """A training folder or a weights file; by default the shipped ones."""
    without: list[Literal["value", "holding", "pricing", "training"]] = Field(default=[])
    """For ablations: a part as in `rolling`, or weights of 0."""
    least_price: Amount = 0.8
    ahead_min: Amount = 3.0
    lead_min: Positive = 0.3
    notice_min: Amount = 2.7
    trying_min: Amount = 5.0
    """From this long before an order would be lost, an offer is made whenever that beats waiting."""

    _weights: values.Weights = PrivateAttr()
    _beliefs: Beliefs | None = PrivateAttr(default=None)
    _believed: Ints = PrivateAttr()
    _dearness: Floats = PrivateAttr()
    _prices: Floats | None = PrivateAttr(default=None)

    def model_post_init(self, _: object) -> None:
        self._weights = values.blank() if "training" in self.without else values.load(values.locate(self.weights))

    def adopt(self, weights: values.Weights) -> None:
        self._weights = weights

    def propose(self, market: Market) -> list[Offer | Move]:
        beliefs = self._beliefs = self._beliefs or Beliefs(market.prior, market.summary.fleet)
        self._believed, prior = beliefs.update(market), market.prior
        asked = (beliefs.table @ beliefs.values)[self._believed]
        self._dearness = 10 * (asked - sum(prior.reservation) / 2) * (prior.curve.midpoint > 0)
        return super().propose(market)

    def keys(self, market: Market) -> Rolling:
        factors = values.evaluate(values.HOLDING, self._weights, working=values.working(market))
        keys = {name: getattr(self, name) * float(np.exp(by)) for name, by in factors.items()}
        # Offers that come early are there to be bargained over.
        plain = {name: Rolling.model_fields[name].default for name in BARGAINING} | {"trying_min": 0}
        if "holding" in self.without:
            return self.model_copy(update=plain)
        return self.model_copy(update=keys if self._bargains(market) else keys | plain)

    def first_offer_min(self, notice_min: float) -> float:
        return max(notice_min, self.trying_min)

    def valued(self, market: Market, problem: Problem) -> Problem:
        if "value" in self.without:
            return problem
        prior, unit = market.prior, problem.weights.unit
        learned = values.evaluate(
            values.COURIER,
            self._weights,
            dearness=self._dearness,
            capacity=(problem.capacity - problem.capacity.mean()).clip(-2, 2),
            working=values.working(market),
            pressure=values.pressure(market),
        )
        asked = sum(prior.reservation) / 2 + self._dearness / 10
        known = market.couriers.shares & (prior.curve.midpoint > 0)
        return problem._replace(
            wage=np.where(known, market.reward.pay * prior.reference_wage * asked, problem.wage),
            busy=problem.busy + unit * (learned["busy"] - SCARCITY * self._dearness / 10),
            opening=unit * learned["opening"],
            spare=np.full(len(asked), unit * learned["spare"]),
            presence=np.exp(learned["presence"].clip(-3, 3)),
        )

    def vetted(self, market: Market, problem: Problem, offers: list[Offer]) -> list[Offer]:
        curve, beliefs, self._prices = market.prior.curve, self._beliefs, None
        if not (offers and beliefs and self._bargains(market)):
            return offers
        bargain = Bargain(market, offers, quotes := market.quote(offers))
        learned = values.evaluate(
            values.WAITING,
            self._weights,
            inserted=2.0 * bargain.inserted - 1,
            orders=bargain.size - 1.5,
            dearness=self._dearness[quotes.courier_row].clip(-2, 2),
            working=values.working(market),
        )
        unit, wages = problem.weights.unit, wage_grid(market)
        waiting = Waiting(
            early=unit * learned["early"],
            turning=unit * np.exp(learned["turning"]),
            overdue=np.maximum(unit * np.exp(learned["overdue"]), market.reward.delay * bargain.size),
            late=market.reward.late * np.exp(learned["late"]),
        )
        chance = beliefs.table[self._believed[quotes.courier_row]] @ curve.at(wages, beliefs.values[:, None])
        prices, now = bargain.strike(wages, chance, waiting, self.least_price)
        self._prices = prices[now]
        return list(compress(offers, now))

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        prices = Personal(least_price=self.least_price).price(market, quotes) if self._prices is None else self._prices
        if self._beliefs:
            self._beliefs.offered = quotes.wage(1.0)
        return prices

    def _bargains(self, market: Market) -> bool:
        return bool(market.prior.curve.midpoint) and not market.regulation.equal_pay and "pricing" not in self.without
