"""Hand rules for who is offered what. Each scores quotes; `Rule` offers the best matching."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Amount, Count, Positive, Section
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes


class Random(Section):
    """Matches as many orders as it can, at random."""

    def score(self, market: Market, quotes: Quotes, price: Floats) -> Floats:
        return 1 + market.rng.random(len(quotes))


class Nearest(Section):
    """Matches as many orders as it can, with the least total time to the pickups."""

    def score(self, market: Market, quotes: Quotes, price: Floats) -> Floats:
        return 1 + float(quotes.pickup_min.max()) - quotes.pickup_min.astype(float)


class Myopic(Section):
    """The best matching on exact immediate reward, with credit for the loss that an offer avoids."""

    minute_cost: Amount = 0.0
    """A further charge for each minute of added work. It is in full only when every courier is working."""

    def score(self, market: Market, quotes: Quotes, price: Floats) -> Floats:
        score = quotes.reward(price) + market.reward.lost
        if self.minute_cost:
            score -= self.minute_cost * (1 - float(market.couriers.idle.mean())) ** 2 * quotes.work_min
        return score


class Holding(Section):
    """Commits just in time, and waits for a better match while it can.

    An order's bar is the added work that it can hope to get away with, as a multiple of serving it alone from its
    own counter. The bar rises from `early_bar` to `late_bar` over the `patience_min` before its last call.
    """

    urgency: Amount = 0.4
    """A minute of customers' waiting counts as this many minutes of work, on top of what the reward charges."""
    early_bar: Amount = 1.0
    late_bar: Amount = 1.4
    patience_min: Positive = 10.0
    margin_min: Amount = 6.0
    """The last call comes this long before a direct ride would be late, or two rounds before the order is lost."""
    lead_min: Amount = 5.0
    """Orders are left alone until this long before they are ready."""
    slack_min: Amount = 1.0
    """The longest wait at the counter that is worth committing to."""
    nearest: Count = 60
    """Couriers quoted for each order."""

    def candidates(self, market: Market) -> Quotes:
        return market.quotes(orders=market.orders.id[self.due(market)], nearest=self.nearest)

    def score(self, market: Market, quotes: Quotes, price: Floats) -> Floats:
        frowned_min = np.maximum(quotes.wait_min - self.slack_min, 0) + self.urgency * quotes.delay_min
        return (
            quotes.reward(price) - _minute_cost(market) * frowned_min - quotes.by_order(self.worth_of_waiting(market))
        )

    def due(self, market: Market) -> Ints:
        """The rows of the orders that are worth considering yet."""
        return np.flatnonzero(
            np.minimum(market.orders.ready_min - self.lead_min, self._last_call(market)) <= market.minute
        )

    def worth_of_waiting(self, market: Market) -> Floats:
        """What each order can hope to earn if it gets no offer this round."""
        left_min = self._last_call(market) - market.minute
        bar = np.interp(left_min, (0, self.patience_min), (self.late_bar, self.early_bar))
        alone_min, cost, lost = _alone_min(market), _minute_cost(market), market.reward.lost
        hope = np.maximum(market.orders.revenue - (cost + market.reward.delay) * bar * alone_min, -lost)
        # Urgency chooses between couriers. At the last call it must not be the reason that an order is lost.
        allowance = self.urgency * cost * alone_min
        return np.where(left_min > 0, hope - bar * allowance, -lost - 2 * self.late_bar * allowance)

    def _last_call(self, market: Market) -> Floats:
        orders = market.orders
        on_time = np.maximum(orders.due_min - _alone_min(market) - self.margin_min, orders.ready_min - self.margin_min)
        return np.minimum(on_time, orders.expires_min - 2 * market.rules.dispatch_every)


def _alone_min(market: Market) -> Floats:
    return market.orders.direct_min + market.rules.counter_min + market.rules.door_min


def _minute_cost(market: Market) -> float:
    """What a minute of a typical courier's work takes from the reward."""
    return market.reward.pay * market.prior.reference_wage * sum(market.prior.reservation) / 2


MATCHERS = {"random": Random, "nearest": Nearest, "myopic": Myopic, "holding": Holding}
