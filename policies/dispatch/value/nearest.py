"""The pairs of a courier and an order that are quoted: each order with the couriers who pass closest to its pickup."""

import numpy as np

from waimai.model.arrays import Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market import kernel
from waimai.model.market.market import MOST_PAIRS, Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.value.ranking import best_in_groups, least_in_rows


def closed_couriers(market: Market) -> Ints:
    """[order, any]: the ids of the couriers to whom each order may not be offered, padded with -1."""
    closed = market.closed
    if not len(closed):
        return np.empty((len(market.orders), 0), np.int64)
    order_row, pair = (market.orders.id[:, None] == closed.order).nonzero()
    most = np.bincount(order_row).max(initial=1)
    pairs_of_order = best_in_groups(order_row, np.zeros(len(pair)), len(market.orders), most)
    return np.append(closed.courier[pair], -1)[pairs_of_order]  # The padding finds the -1.


@inlined
def is_closed(closed: Ints, order_row: int, courier_id: int) -> bool:
    """Whether `closed_couriers` has this courier for this order."""
    found = False
    for column in range(closed.shape[1]):
        found |= closed[order_row, column] == courier_id
    return found


def quote_nearest(market: Market, order_row: Ints, count: int, closed: Ints) -> Quotes:
    """As `market.quotes` with `nearest=count`, but quicker, and it may choose others among equally near couriers."""
    quoter = market._quoter
    courier_row = np.flatnonzero(market.couriers.available)
    if market.city_scale or len(courier_row) * len(order_row) > MOST_PAIRS:
        return market.quotes(orders=market.orders.id[order_row], nearest=count)

    pickups, pickup_of_order = np.unique(quoter.order_node[order_row, 0], return_inverse=True)
    minutes = kernel.reach(quoter.table, quoter.states, courier_row, pickups)
    nearest = courier_row.take(least_in_rows(minutes, count)).take(pickup_of_order, axis=0)
    return quoter.pairs(*_pairs_by_courier(nearest, order_row, closed, market.couriers.id))


@compiled
def _pairs_by_courier(nearest: Ints, order_row: Ints, closed: Ints, courier_id: Ints) -> tuple[Ints, Ints]:
    """The courier's and the order's row of each open pair in `nearest`, which is [one of `order_row`, any].

    They are sorted by counting, since the kernel quotes a courier's pairs together.
    """
    next_pair = np.zeros(len(courier_id) + 1, np.int64)
    for index, order in enumerate(order_row):
        for column in range(nearest.shape[1]):
            courier = nearest[index, column]
            next_pair[courier + 1] += not is_closed(closed, order, courier_id[courier])
    for courier in range(len(courier_id)):
        next_pair[courier + 1] += next_pair[courier]

    couriers = np.zeros(next_pair[-1], np.int64)
    orders = np.zeros(next_pair[-1], np.int64)
    for index, order in enumerate(order_row):
        for column in range(nearest.shape[1]):
            courier = nearest[index, column]
            if not is_closed(closed, order, courier_id[courier]):
                couriers[next_pair[courier]] = courier
                orders[next_pair[courier]] = order
                next_pair[courier] += 1
    return couriers, orders
