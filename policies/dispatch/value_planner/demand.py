"""The orders of a run so far, which stand for those to come."""

import numpy as np

from waimai.model.market.market import Market

KEPT_ORDERS = 600
MEMORY_ORDERS = 400.0  # An order's weight falls to 37% once so many more have been placed.
RATE_MEMORY_MIN = np.array([15.0, 60.0])  # The rate of orders is smoothed over each of these.
PRIOR_ORDERS = 1.5  # A site's preparation time starts from that of all sites, weighted as so many orders.


class RecentDemand:
    """The latest orders of a run. Their pickups are the *sites*.

    Attributes:
        sites: Each site's place in the table of riding times.
        share: Its share of the orders.
        site_preparation_min: The mean time from placing one of its orders until that is ready.
        preparation_min: The same for all orders.
        direct_min: The mean ride from an order's pickup to its door.
        orders_per_min: The rate of orders, for each of `RATE_MEMORY_MIN`.
    """

    def __init__(self) -> None:
        self.sites = np.empty(0, int)
        self.share = np.empty(0, np.float32)
        self.site_preparation_min = np.empty(0, np.float32)
        self.preparation_min = 0.0
        self.direct_min = 0.0
        self.orders_per_min = np.zeros(len(RATE_MEMORY_MIN))
        self._pickups = np.empty(0, int)  # These two have a row for each kept order, oldest first.
        self._order_minutes = np.empty((0, 2))
        self._newest_order = -1
        self._orders = np.zeros(len(RATE_MEMORY_MIN))
        self._minutes = np.zeros(len(RATE_MEMORY_MIN))

    def update(self, market: Market) -> None:
        """Take in a round. Call it once in every round."""
        orders = market.orders
        new = np.flatnonzero(orders.id > self._newest_order)
        round_min = market.rules.dispatch_every
        kept = np.exp(-round_min / RATE_MEMORY_MIN)
        self._orders = kept * self._orders + len(new)
        self._minutes = kept * self._minutes + round_min
        self.orders_per_min = self._orders / self._minutes
        if not len(new):
            return
        self._newest_order = orders.id.max()
        order_minutes = np.column_stack([orders.ready_min[new] - orders.placed_min[new], orders.direct_min[new]])
        self._order_minutes = np.concatenate([self._order_minutes, order_minutes])[-KEPT_ORDERS:]
        self._pickups = np.concatenate([self._pickups, orders.pickup_node[new]])[-KEPT_ORDERS:]
        self._sum_up(market)

    def _sum_up(self, market: Market) -> None:
        nodes, site_of_order = np.unique(self._pickups, return_inverse=True)
        self.sites = market.travel_table(nodes)[1].astype(int)
        weight = np.exp(-np.arange(len(self._pickups))[::-1] / MEMORY_ORDERS)
        site_weight = np.bincount(site_of_order, weight)
        self.share = (site_weight / weight.sum()).astype(np.float32)
        self.preparation_min, self.direct_min = (weight @ self._order_minutes / weight.sum()).tolist()
        total_min = np.bincount(site_of_order, weight * self._order_minutes[:, 0]) + PRIOR_ORDERS * self.preparation_min
        self.site_preparation_min = (total_min / (site_weight + PRIOR_ORDERS)).astype(np.float32)
