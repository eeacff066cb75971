"""The pairs that are screened: each order with the couriers who pass closest to its pickup."""

import numpy as np

from waimai.model.arrays import Ints
from waimai.model.compiled import compiled
from waimai.model.market import kernel
from waimai.model.market.market import Market
from waimai.policies.dispatch.jobs import row_holds
from waimai.policies.dispatch.ranking import least_in_rows


def nearest_pairs(market: Market, order_row: Ints, count: int, closed: Ints) -> tuple[Ints, Ints]:
    """The courier's and the order's row of each open pair, sorted by the courier's stops and then by courier.

    They are those of `market.quotes` with `nearest=count`, but for the choice among equally near couriers.
    """
    quoter = market._quoter
    courier_row = np.flatnonzero(market.couriers.available)
    pickups, pickup_of_order = np.unique(quoter.order_node[order_row, 0], return_inverse=True)
    minutes = kernel.reach(quoter.table, quoter.states, courier_row, pickups)
    nearest = courier_row.take(least_in_rows(minutes, count)).take(pickup_of_order, axis=0)
    by_stops = quoter.states.stops.astype(np.int16).argsort(kind="stable")  # Short integers sort quickest.
    return _sorted_pairs(nearest, order_row, closed, by_stops)


@compiled
def _sorted_pairs(nearest: Ints, order_row: Ints, closed: Ints, sequence: Ints) -> tuple[Ints, Ints]:
    """Sort the open pairs of `nearest`, which is [one of `order_row`, any], by a `sequence` of all the couriers."""
    next_pair = np.zeros(len(sequence), np.int64)  # At first, how many pairs each courier has.
    for index, order in enumerate(order_row):
        for column in range(nearest.shape[1]):
            courier = nearest[index, column]
            next_pair[courier] += not row_holds(closed, order, courier)
    pair_count = 0
    for courier in sequence:
        next_pair[courier], pair_count = pair_count, pair_count + next_pair[courier]

    couriers = np.zeros(pair_count, np.int64)
    orders = np.zeros(pair_count, np.int64)
    for index, order in enumerate(order_row):
        for column in range(nearest.shape[1]):
            courier = nearest[index, column]
            if not row_holds(closed, order, courier):
                couriers[next_pair[courier]] = courier
                orders[next_pair[courier]] = order
                next_pair[courier] += 1
    return couriers, orders
