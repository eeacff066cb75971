"""How couriers would answer some jobs at any price, and the best price for each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.estimates import couriers_always_accept
from waimai.policies.dispatch.pricing.features import COLUMN, job_features, job_stake
from waimai.policies.dispatch.pricing.formulas import curve_parameters, prior_spread
from waimai.policies.dispatch.pricing.history import OfferHistory
from waimai.policies.rl.queries import Asking, Query

NETWORK = "pricing"
"""The network's name in queries, and its group in a weights file."""

GRID_SIZE = 6  # Prices that are tried first.
HALVINGS = 4  # Of the step between them, about the best so far.
TAIL_SCALES = 8.0  # So far above its midpoint, a logistic curve is within 1/3000 of 1.
MOST_WAGE = 2.0  # As a multiple of the fleet's highest reservation value.
LEAST_PRICE = 1e-3  # The search goes by ratios of prices.
LEAST_WAGE = 1e-3  # In reference wages. It keeps the logarithm finite.
EXPLORATION = 0.25  # The standard deviation of an explored log price, in the spread of the prior's curve.


class BestPrice(NamedTuple):
    """The best offer of each job.

    Attributes:
        price: The multiplier on base pay.
        chance: The probability that it is accepted.
        value: What making the offer is expected to add to the reward, over a refusal that costs nothing.
    """

    price: Floats
    chance: Floats
    value: Floats


class OfferCurves:
    """What the network expects of some jobs, as functions of the price. Costs are in the unit of the reward.

    Args:
        market: The round.
        quotes: The jobs.
        features: Their features.
        outputs: The network's answer to those.
    """

    def __init__(self, market: Market, quotes: Quotes, features: Floats, outputs: Floats) -> None:
        self.market = market
        self.quotes = quotes
        self.features = features
        self.parameters = curve_parameters(np, features, np.asfortranarray(outputs))
        self._unpaid_reward = quotes.reward(0.0)

    def chance(self, price: ArrayLike) -> Floats:
        """The probability that each job is accepted at `price`, which is one for all or one for each."""
        return self._chance(self._log_wage(price))

    def side_cost(self, price: ArrayLike, leaving_cost: ArrayLike = 0.0) -> Floats:
        """What each offer is expected to cost by making its courier log off, whether it is accepted or not.

        It is charged on the hazard, which is the probability while that is small and has no ceiling. The probability
        itself would make it pay to cheat one courier of a great deal, since they can log off only once.

        Args:
            price: One for all jobs, or one for each.
            leaving_cost: What losing the courier costs beyond `reward.logged_off`.
        """
        return self._side_cost(self._log_wage(price), leaving_cost)

    def pay_cost(self, price: ArrayLike) -> Floats:
        """What `price` takes from each job's reward: `quotes.reward(0) - quotes.reward(price)`."""
        return self._unpaid_reward - self.quotes.reward(price)

    def usual_gain(self) -> Floats:
        """The network's own estimate of the `gain` of `best_price`, from what became of refused orders in training."""
        share = self.features[:, COLUMN["pay_per_stake"]] + self.parameters.refusal_share
        return share * job_stake(self.market, self.quotes)

    def value(self, price: ArrayLike, gain: Floats, leaving_cost: ArrayLike = 0.0) -> Floats:
        """What each offer is expected to bring at `price`. The other arguments are those of `best_price`."""
        refusal = self.market.reward.refusal
        if_accepted = gain + refusal - self.pay_cost(price)
        log_wage = self._log_wage(price)
        return self._chance(log_wage) * if_accepted - refusal - self._side_cost(log_wage, leaving_cost)

    def best_price(self, gain: ArrayLike, leaving_cost: ArrayLike = 0.0) -> BestPrice:
        """Find the lawful price of greatest expected value. Under equal pay it is one price for all the jobs.

        The value is chance × (gain - pay cost) - side cost - (1 - chance) × `reward.refusal`.

        Args:
            gain: What each job's acceptance is worth over its refusal, at a price of 0.
            leaving_cost: What losing each job's courier costs beyond `reward.logged_off`.
        """
        gains = np.asarray(gain, np.float32)
        if couriers_always_accept(self.market) or not len(self.quotes):
            price = np.full(len(self.quotes), max(1.0, self.market.regulation.price_floor))
        else:
            price = self._search(gains, leaving_cost)
        return BestPrice(price, self.chance(price), self.value(price, gains, leaving_cost))

    def explore(self, price: Floats, rng: np.random.Generator) -> Floats:
        """Move each price up or down at random, so that training sees the curves on both sides of it."""
        regulation = self.market.regulation
        noise = rng.standard_normal(1 if regulation.equal_pay else len(price))
        return np.maximum(price * np.exp(EXPLORATION * prior_spread(np, self.features) * noise), regulation.price_floor)

    def _log_wage(self, price: ArrayLike) -> Floats:
        return np.log(np.maximum(self.quotes.wage(np.asarray(price, np.float32)), LEAST_WAGE))

    def _chance(self, log_wage: Floats) -> Floats:
        if couriers_always_accept(self.market):
            return np.ones(len(self.quotes))
        return self.parameters.chance(np, log_wage)

    def _side_cost(self, log_wage: Floats, leaving_cost: ArrayLike) -> Floats:
        if not self.market.prior.couriers_log_off:
            return np.zeros(len(self.quotes), np.float32)
        hazard = self.parameters.log_off_hazard(np, log_wage)
        return hazard * np.add(leaving_cost, self.market.reward.logged_off, dtype=np.float32)

    def _search(self, gain: Floats, leaving_cost: ArrayLike) -> Floats:
        """Try a grid of prices for each job, and then ever smaller steps to both sides of the best."""
        lowest, highest = self._price_range()
        log_range = np.log(highest / lowest)
        equal_pay = self.market.regulation.equal_pay
        best_position = np.zeros(len(lowest), np.float32)
        best_value = np.full(len(lowest), -np.inf, np.float32)

        def price_at(position: Floats | float) -> Floats:
            return lowest * np.exp(position * log_range)

        def try_position(position: Floats | float) -> None:
            value = self.value(price_at(position), gain, leaving_cost)
            if equal_pay:
                # Jobs that would lose money are not offered, and count only enough to settle a tie.
                value = np.full_like(value, np.maximum(value, value / 100).mean())
            np.copyto(best_position, position, where=value > best_value)
            np.maximum(best_value, value, out=best_value)

        step = 1 / (GRID_SIZE - 1)
        for index in range(GRID_SIZE):
            try_position(index * step)
        for _ in range(HALVINGS):
            step /= 2
            for position in (best_position - step, best_position + step):
                try_position(position.clip(0, 1))
        return price_at(best_position).astype(float).clip(self.market.regulation.price_floor, None)

    def _price_range(self) -> tuple[Floats, Floats]:
        """Each job's prices from where acceptance begins, to where neither it nor logging off changes any more."""
        parameters = self.parameters
        kinds = (parameters.first, parameters.second)
        bottoms = [kind.centre - kind.half_width - kind.scale for kind in kinds]
        tops = [kind.centre + kind.half_width + TAIL_SCALES * kind.scale for kind in kinds]
        if self.market.prior.couriers_log_off:
            tops.append(parameters.log_off_centre + TAIL_SCALES * parameters.log_off_scale)
        most_log_wage = float(np.log(MOST_WAGE * self.market.prior.reservation[1]))
        top = np.maximum.reduce(tops).clip(None, most_log_wage)
        bottom = np.minimum.reduce([*bottoms, top])

        least_price = max(self.market.regulation.price_floor, LEAST_PRICE)
        lowest = self.quotes.price_for(np.exp(bottom)).clip(least_price, None).astype(np.float32)
        highest = self.quotes.price_for(np.exp(top)).clip(least_price, None).astype(np.float32)
        if self.market.regulation.equal_pay:
            return np.full_like(lowest, np.median(lowest)), np.full_like(highest, np.median(highest))
        return lowest, highest


def ask_curves(history: OfferHistory, market: Market, quotes: Quotes) -> Asking[OfferCurves]:
    """Ask the network about some jobs, in one query. The `history` must have been updated with this round."""
    features = job_features(history, market, quotes)
    outputs = yield Query(NETWORK, (features,))
    return OfferCurves(market, quotes, features, outputs)
