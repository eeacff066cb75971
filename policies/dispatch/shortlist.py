"""`myopic`'s matching, found by quoting only the pairs that could be in it.

A pair's *ceiling* is its score at the least work and delay that it could add. An order's *bar* is the best score that
it has with a courier whom the matching leaves free. A pair whose ceiling is under its order's bar cannot improve the
matching, and the solver never follows it. So the result is that of quoting every pair, even among ties.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeGuard

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.economics.pay import LinearPay
from waimai.model.market.best_case import has_best_case, least_costs
from waimai.model.market.market import MOST_PAIRS, Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.augmenting_paths import columns_of_rows
from waimai.policies.dispatch.estimates import busy_share, cost_of_pay
from waimai.policies.dispatch.matchers import Myopic

IDLE_QUOTED = 7  # An order's first bar is the ceiling of its seventh best idle courier. Their ceilings are near exact.
FEWEST_COURIERS = 120  # Small markets quote every pair, and so need not compile the bounds.
ROUNDING_SHARE = 1e-5  # More than single precision can add to a score, as a share of its greatest term.

Rate = Callable[[Market, Quotes], tuple[Floats, Floats]]
"""Gives each quote's score and price."""


class BoundedPricer(Protocol):
    """A pricer that has no memory, and can say how low its prices go."""

    @property
    def lowest_price(self) -> float:
        """No offer is priced below this."""

    def prices_of_long_jobs(self, market: Market, per_minute: float) -> Floats:
        """Each courier's price for a job whose base pay is `per_minute` alone. No job pays them less a minute."""


class Pairs(NamedTuple):
    """A matching, by the market's rows and in order of the couriers'."""

    courier_row: Ints
    order_row: Ints
    price: Floats


def match_shortlist(market: Market, matcher: object, pricer: object, rate: Rate) -> Pairs | None:
    """The best matching of all available couriers and open orders, or None if ceilings are unknown or would not pay.

    They are known for the built-in money, under a `BoundedPricer`.
    """
    economics = market.economics
    scheme = economics.job_pay.scheme
    if type(matcher) is not Myopic or not _is_bounded(pricer):
        return None
    if type(scheme) is not LinearPay or economics.extras or economics.law or not _suits_shortlist(market):
        return None
    courier_row = np.flatnonzero(market.couriers.available)
    top_score, shortfall = _ceilings(market, matcher, pricer, scheme.rates.per_minute, courier_row)
    return _match(market, courier_row, top_score, shortfall, rate)


def _is_bounded(pricer: object) -> TypeGuard[BoundedPricer]:
    """A pricer that only inherits its bounds may price otherwise."""
    return "prices_of_long_jobs" in vars(type(pricer))


def _suits_shortlist(market: Market) -> bool:
    """Whether the round has bounds, needs no explanation, and has enough spare couriers to gain by them."""
    if market.city_scale:  # Its matching is not that of all pairs, but of neighbours.
        return False
    if not has_best_case(market) or len(market.closed) or market.watched:
        return False
    couriers = market.couriers
    available = int(np.count_nonzero(couriers.available))
    idle = int(np.count_nonzero(couriers.available & couriers.idle))
    orders = len(market.orders)
    has_spare = idle >= max(orders, IDLE_QUOTED) and available > max(orders, FEWEST_COURIERS)
    return has_spare and 0 < available * orders <= MOST_PAIRS


def _match(market: Market, courier_row: Ints, top_score: Floats, shortfall: Floats, rate: Rate) -> Pairs:
    """Quote the pairs that fall short the least, and more of them until none that is left out reaches its bar."""
    order_count, courier_count = shortfall.shape
    of_idle = shortfall.take(np.flatnonzero(market.couriers.idle[courier_row]), axis=1)
    of_idle.partition(IDLE_QUOTED - 1)
    most_shortfall = of_idle[:, IDLE_QUOTED - 1]

    while True:
        courier, order = pairs_within(shortfall, most_shortfall)
        score, price = rate(market, market._quoter.pairs(courier_row[courier], order))
        courier_of_order = columns_of_rows(order, courier, score, (order_count, courier_count))

        is_free = np.ones(courier_count, bool)
        is_free[courier_of_order] = False
        bar = np.zeros(order_count, score.dtype)
        np.maximum.at(bar, order, score * is_free[courier])
        needed_shortfall = (top_score - bar).astype(np.float32)
        if (needed_shortfall <= most_shortfall).all():
            chosen = (courier_of_order[order] == courier) & (score > 0)
            return Pairs(courier_row[courier[chosen]], order[chosen], price[chosen])
        most_shortfall = np.maximum(most_shortfall, needed_shortfall)


def pairs_within(shortfall: Floats, most_shortfall: Floats) -> tuple[Ints, Ints]:
    """The couriers and the orders of the pairs that fall short by no more than their order may, grouped by courier."""
    courier, order = np.empty((2, shortfall.size), int)
    count = _list_pairs(courier, order, shortfall, np.ascontiguousarray(most_shortfall))
    return courier[:count], order[:count]


@compiled(_nrt=False)
def _list_pairs(couriers: Ints, orders: Ints, shortfall: Floats, most_shortfall: Floats) -> int:
    count = 0
    for courier in range(shortfall.shape[1]):
        for order in range(len(shortfall)):
            couriers[count] = courier  # The next pair overwrites one that is not wanted, which spares a branch.
            orders[count] = order
            count += shortfall[order, courier] <= most_shortfall[order]
    return count


def _ceilings(
    market: Market, matcher: Myopic, pricer: BoundedPricer, per_minute: float, courier_row: Ints
) -> tuple[Floats, Floats]:
    """Each order's score if serving it cost nothing, and as [order, courier] the least that a pair falls short."""
    rates = market.reward
    price = pricer.prices_of_long_jobs(market, per_minute)[courier_row]
    scale = busy_share(market) ** 2
    work_cost = cost_of_pay(market, per_minute) * price + matcher.minute_cost * scale
    delay_cost = rates.delay + matcher.delay_cost * scale
    top_score = market.orders.revenue + rates.lost + rates.price * (1 - pricer.lowest_price)
    top_score += ROUNDING_SHARE * np.abs(top_score).max()
    return top_score, least_costs(market, courier_row, work_cost, delay_cost)
