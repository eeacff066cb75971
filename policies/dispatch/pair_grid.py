"""A round as arrays of a fixed shape: what an agent of `waimai/Dispatch-v0` observes, and what its action means."""

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matching import match_sparse

PAIR_FEATURES = 10  # The columns of `_pair_features`.
FEATURE_UNIT = 10  # Minutes and money are shown in tens.
MAX_FEATURE = 100.0
PRICE_RANGE = (0.8, 1.2)
"""The prices, as multiples of base pay, that the actions -1 and 1 stand for by default."""


class PairGrid:
    """The open orders that are closest to being lost, each with the couriers who would reach it first.

    Args:
        market: The round.
        orders: How many orders are shown.
        nearest: How many couriers are shown for each.

    Attributes:
        quotes: The quotes behind the pairs that are shown.
        cells: [order, courier]: each pair's row in `quotes`, or -1 where none is shown.
    """

    def __init__(self, market: Market, orders: int, nearest: int) -> None:
        self.market = market
        urgent_rows = market.orders.expires_min.argsort(kind="stable")[:orders]
        self.quotes = market.quotes(orders=market.orders.id[urgent_rows], nearest=nearest)
        self.cells = np.full((orders, nearest), -1)
        for position, order_row in enumerate(urgent_rows):
            candidates = np.flatnonzero(self.quotes.order_row == order_row)
            closest = candidates[self.quotes.pickup_min[candidates].argsort(kind="stable")][:nearest]
            self.cells[position, : len(closest)] = closest

    def observation(self) -> dict[str, Floats]:
        """`pairs`, as [order, courier, feature], and `mask`, as [order, courier], which is 1 where a pair is shown."""
        observation = empty_observation(*self.cells.shape)
        is_shown = self.cells >= 0
        features = _pair_features(self.market, self.quotes)
        observation["pairs"][is_shown] = features[self.cells[is_shown]].clip(-MAX_FEATURE, MAX_FEATURE)
        observation["mask"][is_shown] = 1
        return observation

    def offers(self, action: Floats, price_range: tuple[float, float]) -> list[Offer]:
        """The best matching of the pairs that score above 0.

        Args:
            action: [2, order, courier], from -1 to 1: the pairs' scores, and then their prices.
            price_range: The prices, as multiples of base pay, that -1 and 1 stand for.
        """
        return self.offers_of(self.match(action), action, price_range)

    def match(self, action: Floats) -> Bools:
        """[order, courier]: which pairs are in the best matching of those that an action scores above 0."""
        is_shown = self.cells >= 0
        rows = self.cells[is_shown]
        matched = match_sparse(self.quotes.courier_row[rows], self.quotes.order_row[rows], action[0, is_shown])
        return np.isin(self.cells, rows[matched])

    def offers_of(self, is_matched: Bools, action: Floats, price_range: tuple[float, float]) -> list[Offer]:
        """The offers of the pairs that `match` chose, order by order. The other arguments are those of `offers`."""
        rows = self.cells[is_matched]
        couriers = self.quotes.courier[rows]
        orders = self.quotes.order[rows].tolist()
        prices = np.interp(action[1, is_matched], (-1, 1), price_range)
        return [Offer(courier, [order], price) for courier, order, price in zip(couriers, orders, prices, strict=True)]


def empty_observation(orders: int, nearest: int) -> dict[str, Floats]:
    """An observation in which no pair is shown."""
    return {
        "pairs": np.zeros((orders, nearest, PAIR_FEATURES), np.float32),
        "mask": np.zeros((orders, nearest), np.float32),
    }


def _pair_features(market: Market, quotes: Quotes) -> Floats:
    """[quote, feature]."""
    couriers = market.couriers
    until_lost_min = market.orders.expires_min - market.minute
    # Between the prices that a courier has accepted and refused. It is 0 for one who withholds them.
    asking_price = np.nan_to_num((couriers.accepted_mean + couriers.refused_mean) / 2)
    return np.column_stack(
        [
            quotes.pickup_min / FEATURE_UNIT,
            quotes.wait_min / FEATURE_UNIT,
            quotes.work_min / FEATURE_UNIT,
            quotes.delay_min / FEATURE_UNIT,
            quotes.late,
            quotes.base_pay / FEATURE_UNIT,
            quotes.reward() / FEATURE_UNIT,
            quotes.by_order(until_lost_min) / FEATURE_UNIT,
            quotes.by_courier(couriers.load),
            quotes.by_courier(asking_price),
        ]
    )
