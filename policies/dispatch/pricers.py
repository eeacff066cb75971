"""Hand rules for what an offer pays."""

from functools import lru_cache

import numpy as np
from pydantic import validate_call

from waimai.model.arrays import Floats
from waimai.model.behaviour.acceptance import Curve
from waimai.model.config.sections import Amount, Positive, Section
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes

TYPICAL_WORK_MIN, TYPICAL_KM = 10.0, 2.0
MOST_PRICE = 10.0  # A job with next to no base pay is not worth chasing.


class Flat:
    """One price for everybody: `price`, or else the best one for a courier of whom nothing is known.

    `stake` is what a refusal costs, as a share of what an order is worth: under 1, as the order is offered again.
    The best price aims at a wage, so it offsets a change in base pay, down to `least_price`.
    """

    @validate_call(config=Section.model_config)
    def __init__(self, price: Amount | None = None, stake: Positive = 0.08, least_price: Amount = 0.8) -> None:
        self.fixed, self.stake, self.least_price = price, stake, least_price

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        if self.fixed is not None:
            return self.fixed
        if market.prior.curve.midpoint == 0:
            return max(1.0, self.least_price)  # Couriers who always accept are paid the base pay.
        base_wage = market.base_pay(TYPICAL_WORK_MIN, TYPICAL_KM) / TYPICAL_WORK_MIN / market.prior.reference_wage
        wage = _best_wage(market, self.stake, *market.prior.reservation)
        return max(wage / max(base_wage, 1 / MOST_PRICE), self.least_price)


class Personal(Flat):
    """Prices a sharer by the midpoint of their two price means, and a withholder as `flat` does.

    `sharer_stake` is the lower, because a sharer who refuses a near-enough price may well take it next round.
    """

    @validate_call(config=Section.model_config)
    def __init__(self, stake: Positive = 0.08, sharer_stake: Positive = 0.03, least_price: Amount = 0.8) -> None:
        super().__init__(None, stake, least_price)
        self.sharer_stake = sharer_stake

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        couriers, prior = market.couriers, market.prior
        if prior.curve.midpoint == 0 or market.regulation.equal_pay:
            return super().price(market, quotes)
        estimate = (couriers.accepted_mean + couriers.refused_mean) / 2
        if prior.trial_sigma is None:
            doubt = np.abs(couriers.accepted_mean - couriers.refused_mean) / 2 / estimate
        else:
            doubt = np.full(len(couriers), prior.trial_sigma)
        levels, level = np.unique(np.minimum(np.nan_to_num(doubt), 0.5).round(2), return_inverse=True)
        markup = np.array(
            [_best_wage(market, self._stake_at(spread), 1 - spread, 1 + spread) for spread in levels.tolist()]
        )[level]
        wage = quotes.by_courier((estimate * markup).astype(np.float32))
        price = quotes.price_for(wage).clip(self.least_price, np.inf)
        return price if couriers.shares.all() else np.where(np.isnan(price), super().price(market, quotes), price)

    def _stake_at(self, spread: float) -> float:
        """A sharer of whom little is known yet is like a withholder."""
        return float(np.interp(spread, (0.01, 0.1), (self.sharer_stake, self.stake)))


def _best_wage(market: Market, stake: float, low: float, high: float) -> float:
    """The best wage for a courier whose reservation value is anywhere from `low` to `high`."""
    rates, prior = market.reward, market.prior
    worth = market.revenue(TYPICAL_WORK_MIN, TYPICAL_KM) + rates.lost
    pay = rates.pay * prior.reference_wage * TYPICAL_WORK_MIN + rates.price
    return _balance(prior.curve, low, high, (stake * worth + rates.refusal) / max(pay, 1e-9))


@lru_cache(maxsize=1024)
def _balance(curve: Curve, low: float, high: float, stake: float) -> float:
    """Balance overpaying against refusal. Until an offer is accepted, each refusal costs `stake` wages more."""
    wage = np.linspace(0.8 * low, 1.2 * high, 401) * curve.midpoint
    chance = curve.at(wage[:, None], np.linspace(low, high, 41)).mean(axis=1)
    return float(wage[np.argmin(wage + stake * (1 - chance) / np.maximum(chance, 1e-9))])


PRICERS = {"flat": Flat, "personal": Personal}
