"""`lookahead`: plans that are charged for couriers' future value, and prices that weigh an offer against waiting."""

from typing import Literal

import numpy as np
from pydantic import Field, PrivateAttr

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Amount, Positive
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.estimates import cost_of_pay, couriers_always_accept, mean_reservation
from waimai.policies.dispatch.jobs import RoutedJobs
from waimai.policies.dispatch.lookahead import features, values
from waimai.policies.dispatch.lookahead.pricing import (
    OfferTiming,
    WaitingCosts,
    offer_timing,
    optimal_prices,
    wage_grid,
)
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.rolling import Rolling
from waimai.policies.dispatch.posterior import ReservationPosterior
from waimai.policies.dispatch.pricers import Personal

# Before any learning, this share of what a cheap courier saves is charged back, as later orders could have saved it.
OPPORTUNITY_SHARE = 0.3
# `lookahead` has offers come early so that it can try low prices first. Without its pricing, they come as in `rolling`.
ROLLING_TIMING = {
    "ahead_min": Rolling.model_fields["ahead_min"].default,
    "lead_min": Rolling.model_fields["lead_min"].default,
    "notice_min": Rolling.model_fields["notice_min"].default,
    "trying_min": 0,
}


class Lookahead(Rolling):
    """The planner of `rolling` with learned values, and its own pricer. It has `Rolling`'s keys, and these.

    Attributes:
        weights: A training folder or a weights file. By default the shipped weights are used.
        without: For ablations: parts that are to be as in `rolling`, and "training" for weights of 0.
        least_price: No price is below this.
        trying_min: From this many minutes before an order would be lost, it is offered whenever that beats waiting.
    """

    weights: str | None = None
    without: list[Literal["value", "holding", "pricing", "training"]] = Field(default=[])
    least_price: Amount = 0.8
    ahead_min: Amount = 3.0
    lead_min: Positive = 0.3
    notice_min: Amount = 2.7
    trying_min: Amount = 5.0

    _weights: values.Weights = PrivateAttr()
    _posterior: ReservationPosterior | None = PrivateAttr(default=None)
    # These two are of the present round: a feature of each courier, and the price of each offer that is made.
    _relative_reservation: Floats = PrivateAttr()
    _prices: Floats | None = PrivateAttr(default=None)

    def model_post_init(self, _: object) -> None:
        if "training" in self.without:
            self._weights = values.zero_weights()
        else:
            self._weights = values.load(values.locate(self.weights))

    def set_weights(self, weights: values.Weights) -> None:
        """Use these weights in place of the loaded ones, as a training does for each episode."""
        self._weights = weights

    def propose(self, market: Market) -> list[Offer | Move]:
        """This round's offers and moves. `price` then gives the offers' prices."""
        if self._posterior is None:
            self._posterior = ReservationPosterior(market.prior, market.summary.fleet)
        self._posterior.update(market)
        self._relative_reservation = features.relative_reservation(market, self._posterior.mean(market.couriers))
        return super().propose(market)

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        """The prices of the offers just proposed. Where dynamic pricing is off, they are those of `personal`."""
        if self._posterior is not None:
            self._posterior.record_offers(quotes.wage(1.0))
        if self._prices is None:
            return Personal(least_price=self.least_price).price(market, quotes)
        return self._prices

    def _believed_chance(self, market: Market, quotes: Quotes, price: Floats, rows: Ints) -> Floats:
        """For an explanation, the probability that those of the offers just priced are accepted."""
        posterior = self._posterior
        if self._prices is None or posterior is None:
            return Personal()._believed_chance(market, quotes, price, rows)
        of_couriers = posterior.rows(market.couriers)[quotes.courier_row[rows]]
        return posterior.acceptance(of_couriers, quotes.wage(price)[rows]).diagonal()

    def _keys_for_round(self, market: Market) -> Rolling:
        if "holding" in self.without:
            return self.model_copy(update=ROLLING_TIMING)
        log_factors = values.evaluate(values.HOLDING, self._weights, utilisation=features.utilisation(market))
        keys = {name: getattr(self, name) * float(np.exp(log_factor)) for name, log_factor in log_factors.items()}
        if not self._prices_dynamically(market):
            keys |= ROLLING_TIMING
        return self.model_copy(update=keys)

    def _first_offer_min(self, notice_min: float) -> float:
        return max(notice_min, self.trying_min)

    def _add_future_values(self, market: Market, problem: RoutingProblem) -> RoutingProblem:
        if "value" in self.without:
            return problem
        relative = self._relative_reservation
        learned = values.evaluate(
            values.COURIER,
            self._weights,
            reservation=relative,
            capacity=(problem.capacity - problem.capacity.mean()).clip(-2, 2),
            utilisation=features.utilisation(market),
            local_demand=features.local_demand(market),
        )
        reservation = mean_reservation(market) + relative / features.RESERVATION_SCALE
        sharers_pay_cost = cost_of_pay(market, market.prior.reference_wage) * reservation
        is_estimated = market.couriers.shares & (not couriers_always_accept(market))
        opportunity_cost = -OPPORTUNITY_SHARE * relative / features.RESERVATION_SCALE
        unit = problem.rates.unit
        return problem._replace(
            pay_cost=np.where(is_estimated, sharers_pay_cost, problem.pay_cost),
            busy_cost=problem.busy_cost + unit * (learned["busy"] + opportunity_cost),
            trip_cost=unit * learned["opening"],
            spare_credit=np.full(len(reservation), unit * learned["spare"]),
            supply_weight=np.exp(learned["presence"].clip(-3, 3)).astype(float),  # Or numba compiles anew.
        )

    def _select_offers(self, market: Market, problem: RoutingProblem, due: RoutedJobs) -> RoutedJobs:
        """The offers that beat waiting. Their prices are kept for `price`."""
        self._prices = None
        posterior = self._posterior
        jobs, quotes = due
        if not len(quotes) or posterior is None or not self._prices_dynamically(market):
            return due
        timing = offer_timing(market, jobs.order_rows, quotes)
        waiting = self._waiting_costs(market, quotes, timing, problem.rates.unit)

        wages = wage_grid(market)
        least_price = max(self.least_price, market.regulation.price_floor)
        price_choices = np.maximum(quotes.price_for(wages[:, None]).T, least_price)
        acceptance = posterior.acceptance(posterior.rows(market.couriers)[quotes.courier_row], wages)
        if market.economics.law:  # A wage below what the law assures is answered as that is.
            assured_choice = wages.searchsorted(quotes.wage(0.0), "right") - 1
            choice = np.maximum(np.arange(len(wages)), assured_choice[:, None])
            acceptance = np.take_along_axis(acceptance, choice, axis=1)
        prices, offer_now = optimal_prices(market, quotes, timing, waiting, price_choices, acceptance)
        self._prices = prices[offer_now]
        return due.take(np.flatnonzero(offer_now))

    def _waiting_costs(self, market: Market, quotes: Quotes, timing: OfferTiming, unit: float) -> WaitingCosts:
        learned = values.evaluate(
            values.WAITING,
            self._weights,
            inserted=2.0 * timing.inserted - 1,
            bundle_size=timing.size - 1.5,
            reservation=self._relative_reservation[quotes.courier_row].clip(-2, 2),
            utilisation=features.utilisation(market),
        )
        return WaitingCosts(
            early=unit * learned["early"],
            turning=unit * np.exp(learned["turning"]),
            overdue=np.maximum(unit * np.exp(learned["overdue"]), market.reward.delay * timing.size),
            late=market.reward.late * np.exp(learned["late"]),
        )

    def _prices_dynamically(self, market: Market) -> bool:
        """Whether it may try a price of its own for each offer, and can gain by that."""
        if market.prior.couriers_log_off or not market.rules.offer_again:
            return False  # It starts low and asks again, which here loses the courier.
        return not (couriers_always_accept(market) or market.regulation.equal_pay or "pricing" in self.without)
