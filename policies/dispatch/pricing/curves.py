"""How couriers would answer some jobs at any price, and the best price for each."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.estimates import couriers_always_accept
from waimai.policies.dispatch.pricing.features import COLUMN, job_features, job_stake
from waimai.policies.dispatch.pricing.formulas import curve_parameters, prior_spread
from waimai.policies.dispatch.pricing.history import OfferHistory
from waimai.policies.dispatch.pricing.kernel import evaluate_curves, keep_best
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


class OfferCurves:
    """What the network expects of some jobs, as functions of the price. Costs are in the unit of the reward.

    Args:
        market: The round.
        quotes: The jobs.
        features: Their features.
        outputs: The network's answer to those.

    Attributes:
        unpaid_reward: Each job's quoted reward at a price of 0.
    """

    def __init__(self, market: Market, quotes: Quotes, features: Floats, outputs: Floats) -> None:
        self.market = market
        self.quotes = quotes
        self.features = features
        self.parameters = curve_parameters(np, features, np.asfortranarray(outputs, np.float32))
        self.unpaid_reward = quotes.reward(0.0)
        # Unless a law or a component has a say, a job's wage and the cost of its pay are in proportion to its price.
        self._is_proportional = not (quotes._has_floor or quotes._has_extras)
        self._unit_wage = quotes.wage(np.float32(1))
        self._unit_cost = self.unpaid_reward - quotes.reward(1.0)

    def chance(self, price: ArrayLike) -> Floats:
        """The probability that each job is accepted at `price`, which is one for all or one for each."""
        chance, _ = self._answers(self._as_table(price))
        return chance[0]

    def side_cost(self, price: ArrayLike, leaving_cost: ArrayLike = 0.0) -> Floats:
        """What each offer is expected to cost by making its courier log off, whether it is accepted or not.

        It is charged on the hazard, which is the probability while that is small and has no ceiling. The probability
        itself would make it pay to cheat one courier of a great deal, since they can log off only once.

        Args:
            price: One for all jobs, or one for each.
            leaving_cost: What losing the courier costs beyond `reward.logged_off`.
        """
        _, hazard = self._answers(self._as_table(price))
        return hazard[0] * self._log_off_cost(leaving_cost)

    def pay_cost(self, price: ArrayLike) -> Floats:
        """What `price` takes from each job's reward: `quotes.reward(0) - quotes.reward(price)`."""
        return self._pay_costs(self._as_table(price))[0]

    def usual_gain(self) -> Floats:
        """The network's own estimate of the `gain` of `best_price`, from what became of refused orders in training."""
        share = self.features[:, COLUMN["pay_per_stake"]] + self.parameters.refusal_share
        return share * job_stake(self.market, self.quotes)

    def value(self, price: ArrayLike, gain: Floats, leaving_cost: ArrayLike = 0.0) -> Floats:
        """What each offer is expected to bring at `price`. The other arguments are those of `best_price`."""
        return self._values(self._as_table(price), gain, self._log_off_cost(leaving_cost))[0]

    def best_price(self, gain: ArrayLike, leaving_cost: ArrayLike = 0.0) -> Floats:
        """Find the lawful price of greatest expected value. Under equal pay it is one price for all the jobs.

        The value is chance × (gain - pay cost) - side cost - (1 - chance) × `reward.refusal`.

        Args:
            gain: What each job's acceptance is worth over its refusal, at a price of 0.
            leaving_cost: What losing each job's courier costs beyond `reward.logged_off`.
        """
        if couriers_always_accept(self.market) or not len(self.quotes):
            return np.full(len(self.quotes), max(1.0, self.market.regulation.price_floor))
        return self._search(np.asarray(gain, np.float32), self._log_off_cost(leaving_cost))

    def explore(self, price: Floats, rng: np.random.Generator) -> Floats:
        """Move each price up or down at random, so that training sees the curves on both sides of it."""
        regulation = self.market.regulation
        noise = rng.standard_normal(1 if regulation.equal_pay else len(price))
        return np.maximum(price * np.exp(EXPLORATION * prior_spread(np, self.features) * noise), regulation.price_floor)

    def _as_table(self, price: ArrayLike) -> Floats:
        """The methods below take several prices for each job, as [price, job], and answer in that shape."""
        return np.full((1, len(self.quotes)), price, np.float32)

    def _log_off_cost(self, leaving_cost: ArrayLike) -> Floats:
        return np.add(leaving_cost, self.market.reward.logged_off, dtype=np.float32)

    def _pay_costs(self, prices: Floats) -> Floats:
        if self._is_proportional:
            return prices * self._unit_cost
        return self.unpaid_reward - np.array([self.quotes.reward(price) for price in prices])

    def _answers(self, prices: Floats) -> tuple[Floats, Floats]:
        """The chance of acceptance, and the hazard of logging off."""
        wages = prices * self._unit_wage if self._is_proportional else [self.quotes.wage(price) for price in prices]
        chance = np.empty_like(prices)
        hazard = np.empty_like(prices)
        evaluate_curves(chance, hazard, self.parameters, np.log(np.maximum(wages, LEAST_WAGE, dtype=np.float32)))
        if couriers_always_accept(self.market):
            chance[:] = 1
        return chance, hazard

    def _values(self, prices: Floats, gain: Floats, log_off_cost: Floats) -> Floats:
        refusal = self.market.reward.refusal
        chance, hazard = self._answers(prices)
        return chance * (gain + refusal - self._pay_costs(prices)) - refusal - hazard * log_off_cost

    def _search(self, gain: Floats, log_off_cost: Floats) -> Floats:
        """Try a grid of prices for each job, and then ever smaller steps to both sides of the best."""
        lowest, highest = self._price_range()
        log_range = np.log(highest / lowest)
        best_position = np.zeros(len(lowest), np.float32)
        best_value = np.full(len(lowest), -np.inf, np.float32)

        def price_at(position: Floats) -> Floats:
            return lowest * np.exp(position * log_range)

        def try_steps(steps: Floats) -> None:
            positions = np.minimum(np.maximum(best_position + steps[:, None], 0), 1)
            values = self._values(price_at(positions), gain, log_off_cost).astype(np.float32, copy=False)
            if self.market.regulation.equal_pay:
                # Jobs that would lose money are not offered, and count only enough to settle a tie.
                values[:] = np.maximum(values, values / 100).mean(axis=1, keepdims=True)
            keep_best(best_position, best_value, positions, values)

        step = 1 / (GRID_SIZE - 1)
        try_steps(step * np.arange(GRID_SIZE, dtype=np.float32))
        for _ in range(HALVINGS):
            step /= 2
            try_steps(np.array([-step, step], np.float32))
        return np.maximum(price_at(best_position), self.market.regulation.price_floor, dtype=float)

    def _price_range(self) -> tuple[Floats, Floats]:
        """Each job's prices from where acceptance begins, to where neither it nor logging off changes any more."""
        parameters = self.parameters
        kinds = (parameters.first, parameters.second)
        bottoms = [kind.centre - kind.half_width - kind.scale for kind in kinds]
        tops = [kind.centre + kind.half_width + TAIL_SCALES * kind.scale for kind in kinds]
        if self.market.prior.couriers_log_off:
            tops.append(parameters.log_off_centre + TAIL_SCALES * parameters.log_off_scale)
        most_log_wage = float(np.log(MOST_WAGE * self.market.prior.reservation[1]))
        top = np.minimum(reduce(np.maximum, tops), most_log_wage)
        bottom = reduce(np.minimum, bottoms, top)

        least_price = max(self.market.regulation.price_floor, LEAST_PRICE)
        lowest, highest = np.maximum(self.quotes.price_for(np.exp([bottom, top])), least_price, dtype=np.float32)
        if self.market.regulation.equal_pay:
            return np.full_like(lowest, np.median(lowest)), np.full_like(highest, np.median(highest))
        return lowest, highest


def ask_curves(history: OfferHistory, market: Market, quotes: Quotes) -> Asking[OfferCurves]:
    """Ask the network about some jobs, in one query. The `history` must have been updated with this round."""
    features = job_features(history, market, quotes)
    outputs = yield Query(NETWORK, (features,))
    return OfferCurves(market, quotes, features, outputs)
