"""The built-in pricers: hand rules for an offer's price, which is a multiple of its base pay.

Wages and reservation values are in reference wages.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import validate_call

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.acceptance import Curve
from waimai.model.config.sections import Amount, Positive, Section
from waimai.model.config.simulation import SimulationConfig
from waimai.model.market.market import Market
from waimai.model.market.quotes import LEAST_BASE_WAGE, Quotes
from waimai.model.market.views import Couriers
from waimai.policies.dispatch.estimates import TYPICAL_KM, TYPICAL_WORK_MIN, cost_of_pay, couriers_always_accept
from waimai.policies.dispatch.explaining import chance_between
from waimai.policies.dispatch.pricing.pricer import Learned
from waimai.policies.plugins.search_ranges import SearchRanges

MAX_UNCERTAINTY = 0.5  # Of a sharer's estimated reservation value, as a share of it.
KEPT_SHARE = 0.75  # Where couriers log off, a wage must satisfy this share of the reservation values that are possible.


class Flat:
    """One price for everybody: `price`, or else the best one for a courier of whom nothing is known.

    The best price aims at a wage, so it offsets a change in base pay.

    Args:
        price: A fixed price for every offer.
        stake: What a refusal costs, as a share of what an order is worth. It is under 1, as the order is offered again.
        least_price: The best price is never below this.
        markup: A factor on the best wage.
    """

    search_ranges: ClassVar[SearchRanges] = {
        "price": (0.6, 1.6),
        "stake": (0.002, 2, "log"),
        "least_price": (0.4, 1.3),
        "markup": (0.8, 1.25),
    }

    @validate_call(config=Section.model_config)
    def __init__(
        self, price: Amount | None = None, stake: Positive = 0.08, least_price: Amount = 0.8, markup: Positive = 1.0
    ) -> None:
        self.fixed_price = price
        self.stake = stake
        self.least_price = least_price
        self.markup = markup

    @classmethod
    def unused_keys(cls, config: SimulationConfig, keys: Mapping[str, Any]) -> list[str]:
        """The keys that can have no effect in a scenario, which tuning leaves out."""
        if "price" in keys:
            return ["stake", "least_price", "markup"]
        if config.couriers.acceptance == "always":
            return ["price", "stake", "least_price", "markup"]
        return ["price"]

    @property
    def lowest_price(self) -> float:
        """No offer is priced below this."""
        return self.least_price if self.fixed_price is None else self.fixed_price

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        return self._common_price(market)

    def prices_of_long_jobs(self, market: Market, per_minute: float) -> Floats:
        """Each courier's price for a job whose base pay is `per_minute` alone. No job pays them less a minute."""
        return np.full(len(market.couriers), self._common_price(market))

    def _common_price(self, market: Market) -> float:
        if self.fixed_price is not None:
            return self.fixed_price
        if couriers_always_accept(market):
            return max(1.0, self.least_price)
        base_wage = market.base_pay(TYPICAL_WORK_MIN, TYPICAL_KM) / TYPICAL_WORK_MIN / market.prior.reference_wage
        wage = self.markup * _best_wage_rule(market)(self.stake, *market.prior.reservation)
        return max(wage / max(base_wage, LEAST_BASE_WAGE), self.least_price)

    def _believed_chance(self, market: Market, quotes: Quotes, price: Floats, rows: Ints) -> Floats:
        """For an explanation, the probability that those rows are accepted. A fixed price rests on no belief."""
        if self.fixed_price is not None:
            return np.full(len(rows), np.nan)
        return chance_between(market, quotes.wage(price)[rows], *market.prior.reservation)


class Personal(Flat):
    """Prices a sharer by the midpoint of their two price means, and a withholder as `flat` does.

    Args:
        stake: What a withholder's refusal costs, as a share of what an order is worth.
        sharer_stake: The same for a sharer whose reservation value is known closely. It is the lower, because one who
            refuses a price near that value may well take it in the next round.
        least_price: No price is below this.
        markup: A factor on every best wage.
    """

    search_ranges: ClassVar[SearchRanges] = {**Flat.search_ranges, "sharer_stake": (0.002, 2, "log")}

    @validate_call(config=Section.model_config)
    def __init__(
        self, stake: Positive = 0.08, sharer_stake: Positive = 0.03, least_price: Amount = 0.8, markup: Positive = 1.0
    ) -> None:
        super().__init__(None, stake, least_price, markup)
        self.sharer_stake = sharer_stake
        self._latest_wages: tuple[Couriers, Floats] | None = None

    @classmethod
    def unused_keys(cls, config: SimulationConfig, keys: Mapping[str, Any]) -> list[str]:
        """The keys that can have no effect in a scenario, which tuning leaves out."""
        unused = super().unused_keys(config, keys)
        if config.couriers.acceptance == "always" or config.regulation.equal_pay or config.privacy.regime == "ban":
            unused.append("sharer_stake")
        return unused

    def price(self, market: Market, quotes: Quotes) -> Floats | float:
        if not _prices_personally(market):
            return self._common_price(market)
        wage = quotes.by_courier(self._sharers_wages(market).astype(np.float32))
        return self._within_limits(market, quotes.price_for(wage))

    def prices_of_long_jobs(self, market: Market, per_minute: float) -> Floats:
        if not _prices_personally(market):
            return super().prices_of_long_jobs(market, per_minute)
        base_wage = max(per_minute / market.prior.reference_wage, LEAST_BASE_WAGE)
        return self._within_limits(market, self._sharers_wages(market) / base_wage)

    def _within_limits(self, market: Market, price: Floats) -> Floats:
        """Raise sharers' prices to the least, and put the common price in place of a withholder's NaN."""
        price = price.clip(self.least_price, np.inf)
        if market.couriers.shares.all():
            return price
        return np.where(np.isnan(price), self._common_price(market), price)

    def _believed_chance(self, market: Market, quotes: Quotes, price: Floats, rows: Ints) -> Floats:
        of_anybody = super()._believed_chance(market, quotes, price, rows)
        if market.regulation.equal_pay:
            return of_anybody
        estimates, uncertainty = _estimates(market)
        estimate = estimates[quotes.courier_row[rows]]
        error = (estimates * uncertainty)[quotes.courier_row[rows]]
        of_sharer = chance_between(market, quotes.wage(price)[rows], estimate - error, estimate + error)
        return np.where(np.isnan(estimate), of_anybody, of_sharer)

    def _sharers_wages(self, market: Market) -> Floats:
        """The best wage to offer each courier, or NaN for a withholder. A round works them out once."""
        if self._latest_wages is None or self._latest_wages[0] is not market.couriers:
            self._latest_wages = market.couriers, self._best_wages(market)
        return self._latest_wages[1]

    def _best_wages(self, market: Market) -> Floats:
        estimate, rounded = _estimates(market)
        levels = np.unique(rounded) if len(rounded) > 1 else rounded
        # A sharer of whom little is known yet has a withholder's stake.
        stakes = np.interp(levels, (0.01, 0.1), (self.sharer_stake, self.stake))
        best_wage = _best_wage_rule(market)
        factors = [
            self.markup * best_wage(stake, 1 - level, 1 + level)
            for stake, level in zip(stakes.tolist(), levels.tolist(), strict=True)
        ]
        return estimate * np.array(factors)[levels.searchsorted(rounded)]


def _prices_personally(market: Market) -> bool:
    return not (couriers_always_accept(market) or market.regulation.equal_pay)


def _estimates(market: Market) -> tuple[Floats, Floats]:
    """Each courier's estimated reservation value, or NaN for a withholder; and by what share of it that may be off.

    Where that share is the same for all, it is given once.
    """
    couriers = market.couriers
    estimate = (couriers.accepted_mean + couriers.refused_mean) / 2
    if market.prior.trial_sigma is None:
        uncertainty = np.abs(couriers.accepted_mean - couriers.refused_mean) / 2 / estimate
    else:
        uncertainty = np.array([market.prior.trial_sigma])
    # Rounded, so that a whole fleet needs only a few searches for the best wage.
    return estimate, np.minimum(np.fmax(uncertainty, 0), MAX_UNCERTAINTY).round(2)


def _best_wage_rule(market: Market) -> Callable[[float, float, float], float]:
    """The best wage for a typical job: from the stake, and the lowest and highest possible reservation values."""
    rates = market.reward
    order_value = market.revenue(TYPICAL_WORK_MIN, TYPICAL_KM) + rates.lost
    cost_per_wage = cost_of_pay(market, market.prior.reference_wage) * TYPICAL_WORK_MIN + rates.price

    def best_wage(stake: float, low: float, high: float) -> float:
        refusal_cost = stake * order_value + rates.refusal
        wage = _cheapest_wage(market.prior.curve, low, high, refusal_cost / max(cost_per_wage, 1e-9))
        if market.prior.couriers_log_off:
            return max(wage, low + KEPT_SHARE * (high - low))
        return wage

    return best_wage


@lru_cache(maxsize=1024)
def _cheapest_wage(curve: Curve, low: float, high: float, refusal_cost: float) -> float:
    """The wage with the least expected cost, if it is offered until it is accepted. `refusal_cost` is in wages."""
    wages = np.linspace(0.8 * low, 1.2 * high, 401) * curve.midpoint
    reservations = np.linspace(low, high, 41)
    acceptance = curve.at(wages[:, None], reservations).mean(axis=1)
    cost_of_refusals = refusal_cost * (1 - acceptance) / np.maximum(acceptance, 1e-9)
    return float(wages[np.argmin(wages + cost_of_refusals)])


PRICERS = {"flat": Flat, "personal": Personal, "learned": Learned}
