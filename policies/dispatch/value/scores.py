"""Pricing a round's jobs and moves, and scoring them against leaving their couriers and orders as they are."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.protocols import Pricer
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.estimates import cost_of_pay, couriers_always_accept
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.pricing.curves import OfferCurves, ask_curves
from waimai.policies.dispatch.pricing.history import OfferHistory
from waimai.policies.dispatch.rule import checked_prices
from waimai.policies.dispatch.value.candidates import Moves
from waimai.policies.dispatch.value.courier_values import CourierValuer, CourierValues
from waimai.policies.dispatch.value.gains import JobGains
from waimai.policies.dispatch.value.order_values import OrderValues
from waimai.policies.dispatch.value.settings import ValueSettings
from waimai.policies.rl.queries import Asking

USUAL_MARKUP = 1.03  # Of the wage over the reservation value, until the pricing network has been asked.
SPARE_SHARE = 0.2  # So many of the couriers are taken to be worth nothing to the platform.
LEAST_SAMPLE = 100  # Couriers, from whose values it is found what one of those is worth.


class ScoredJobs(NamedTuple):
    """The jobs that may be offered, a row each.

    Attributes:
        jobs: The jobs.
        curves: How their couriers would answer. It holds their quotes.
        after: The courier, just after accepting.
        unpaid_reward: The job's own expected reward at a price of 0.
        price: The price to offer it at.
        score: What offering it is expected to add to the reward.
        lost_with_courier: As `OrderValues` gives it.
        displaced: What the score is charged for another order that waits for the courier.
    """

    jobs: Jobs
    curves: OfferCurves
    after: CourierValues
    unpaid_reward: Floats
    price: Floats
    score: Floats
    lost_with_courier: Floats
    displaced: Floats


class ScoredMoves(NamedTuple):
    """The moves that may be made, a row each. `reward` is the move's own, and the rest are as in `ScoredJobs`."""

    moves: Moves
    after: CourierValues
    reward: Floats
    price: Floats
    score: Floats


class JobScorer:
    """Scores one round's jobs.

    Args:
        valuer: The round's.
        history: The platform's memory of its offers, up to date with that round.
        settings: The policy's.
        pricer: What sets the prices, or None for the pricing network.
    """

    def __init__(
        self, valuer: CourierValuer, history: OfferHistory, settings: ValueSettings, pricer: Pricer | None
    ) -> None:
        self.market = valuer.market
        self.history = history
        self.settings = settings
        self.pricer = pricer
        self._reservation = valuer.reservation

    def usual_price(self, quotes: Quotes) -> Floats:
        """The price that each job is expected to have, before the pricing network is asked."""
        market = self.market
        if self.pricer is not None:
            price = checked_prices(self.pricer, market, quotes)
        elif couriers_always_accept(market):
            price = np.ones(len(quotes))
        else:
            wage = USUAL_MARKUP * quotes.by_courier(self._reservation)
            price = np.maximum(quotes.price_for(wage), self.settings.least_price)
        return np.maximum(price, market.regulation.price_floor)

    def score(self, gains: JobGains, alone: CourierValues, waiting: OrderValues) -> Asking[ScoredJobs]:
        """Price and score some jobs.

        Args:
            gains: The jobs.
            alone: Each courier of the market, if left alone.
            waiting: Each open order, if it waits.
        """
        market = self.market
        jobs, quotes, after, correction, _ = gains
        curves = yield from ask_curves(self.history, market, quotes)
        unpaid_reward = curves.unpaid_reward + correction

        lost_with_courier = waiting.lost_with_courier(jobs)
        lost_by_refusal = lost_with_courier * (not market.rules.offer_again)
        if_refused = alone.value[jobs.courier_row] + waiting.of_jobs(jobs.order_rows) - lost_by_refusal
        gain = unpaid_reward + after.value - if_refused

        courier_worth = np.maximum(after.value - _spare_value(market, alone), 0)
        leaving_cost = courier_worth + cost_of_pay(market, self.settings.leaving_min * market.prior.reference_wage)
        if self.pricer is None:
            price = np.maximum(curves.best_price(gain, leaving_cost), self.settings.least_price)
        else:
            price = self.usual_price(curves.quotes)
        score = curves.value(price, gain, leaving_cost) - lost_by_refusal
        displaced = waiting.displaced(jobs, score, len(market.couriers))
        score -= displaced
        return ScoredJobs(jobs, curves, after, unpaid_reward, price, score, lost_with_courier, displaced)


def score_moves(valuer: CourierValuer, alone: CourierValues, moves: Moves) -> Asking[ScoredMoves]:
    """Score moves by the change in their courier's value. One that may be refused pays the reservation value."""
    market = valuer.market
    price: Floats = np.zeros(len(moves.courier_row))
    if market.rules.refusable_moves and not couriers_always_accept(market):
        price = valuer.reservation[moves.courier_row]
    reward = -cost_of_pay(market, market.prior.reference_wage) * price * moves.ride_min
    after = yield from valuer.after_moves(moves)
    return ScoredMoves(moves, after, reward, price, reward + after.value - alone.value[moves.courier_row])


def courier_sample(market: Market) -> Ints:
    """The rows of the couriers who stand for the whole fleet."""
    return np.arange(0, len(market.couriers), max(len(market.couriers) // LEAST_SAMPLE, 1))


def _spare_value(market: Market, alone: CourierValues) -> float:
    """The quantile `SPARE_SHARE` of the couriers' values. It is many times as quick as `np.quantile`."""
    values = np.sort(alone.value[courier_sample(market)])
    return float(np.interp(SPARE_SHARE * (len(values) - 1), np.arange(len(values)), values))
