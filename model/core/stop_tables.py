"""The part of the privacy boundary that lays out couriers' routes ahead, as tables of [courier, stop]."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.core.fleet import Fleet
from waimai.model.core.order_book import OrderBook
from waimai.model.market.kernel import LATE_TOLERANCE_MIN
from waimai.model.market.views import Stops
from waimai.model.roads.network import Roads


class StopTables(NamedTuple):
    """The columns of `Stops` but for `eta_min`, then two of `CourierStates`, and each courier's number of pickups."""

    planned: Bools
    is_pickup: Bools
    dropoff: Ints
    node: Ints
    order: Ints
    x_km: Floats
    y_km: Floats
    price: Floats
    placed_min: Floats
    ready_min: Floats
    due_min: Floats
    stop_node: Ints
    stop_min: Floats
    pickup_count: Ints

    def shown(self, eta_min: Floats) -> Stops:
        """The tables as a policy gets them."""
        columns = self._asdict()
        del columns["stop_node"], columns["stop_min"], columns["pickup_count"]
        return Stops(**columns, eta_min=eta_min)


def stop_tables(fleet: Fleet, book: OrderBook, roads: Roads, rows: Ints, shares: Bools, minute: float) -> StopTables:
    """The routes of these rows of the fleet. Only a courier who `shares` shows their orders' ids and prices."""
    shape = (len(rows), fleet.route.shape[1])
    tables = StopTables(
        planned=np.zeros(shape, bool),
        is_pickup=np.zeros(shape, bool),
        dropoff=np.full(shape, -1),
        node=np.full(shape, -1),
        order=np.full(shape, -1),
        x_km=np.full(shape, np.nan),
        y_km=np.full(shape, np.nan),
        price=np.full(shape, np.nan),
        placed_min=np.full(shape, np.nan),
        ready_min=np.full(shape, np.nan),
        due_min=np.full(shape, np.nan),
        stop_node=np.zeros(shape, int),
        stop_min=np.full(shape, np.nan),
        pickup_count=np.zeros(len(rows), int),
    )
    routes = (fleet.route, fleet.done, fleet.planned)
    seen_ready_min = book.seen_ready(slice(book.opened), minute)
    orders = (book.stop_node, book.price, book.placed_min, seen_ready_min, book.due_min)
    _fill(tables, rows, shares, routes, orders, roads.ids, roads.xy_km, float(minute))
    return tables


@compiled(_nrt=False)
def _fill(
    tables: StopTables,
    rows: Ints,
    shares: Bools,
    routes: tuple[Ints, Ints, Ints],
    orders: tuple[Ints, Floats, Floats, Floats, Floats],
    node_ids: Ints,
    xy_km: Floats,
    minute: float,
) -> None:
    route, done, planned = routes
    stop_node, price, placed_min, ready_min, due_min = orders
    for row in range(len(rows)):
        courier = rows[row]
        first = done[courier]
        count = planned[courier] - first
        for column in range(count):
            cell = (row, column)
            stop = route[courier, first + column]
            order = stop >> 1
            node = stop_node[stop]
            tables.planned[cell] = True
            tables.stop_node[cell] = node
            tables.node[cell] = node_ids[node]
            tables.x_km[cell] = xy_km[node, 0]
            tables.y_km[cell] = xy_km[node, 1]
            tables.placed_min[cell] = placed_min[order]
            tables.ready_min[cell] = ready_min[order]
            tables.due_min[cell] = due_min[order]
            if shares[row]:
                tables.order[cell] = order
                tables.price[cell] = price[order]

            if stop & 1:
                tables.stop_min[cell] = due_min[order] + LATE_TOLERANCE_MIN - minute
            else:
                tables.is_pickup[cell] = True
                tables.stop_min[cell] = ready_min[order] - minute
                tables.pickup_count[row] += 1
            for later in range(column, count):
                if route[courier, first + later] == stop | 1:
                    tables.dropoff[cell] = later
