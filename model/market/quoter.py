"""Choosing the pairs to quote in a round, and putting them through the kernel."""

from dataclasses import dataclass, replace

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.economics.economics import Economics
from waimai.model.market import kernel
from waimai.model.market.neighbours import DEFAULT_COUNT, neighbourhoods
from waimai.model.market.quotes import Quotes
from waimai.model.market.views import Couriers, Orders
from waimai.model.roads.labels import Labels, Rows, Table, by_place


@dataclass(frozen=True, eq=False)
class Quoter:
    """One round's inputs to the kernel. All of it is visible to the platform.

    `planned` holds the minutes from now until each planned stop's handover, and until each route ends.
    `order_node` is each order's pickup and drop-off, and `order_min` the minutes until it is ready, and late. Under
    the routes `trips`, a meal that is already ready has 0 there, however long it has waited.
    """

    minute: float
    couriers: Couriers
    orders: Orders
    table: Table
    states: kernel.CourierStates
    planned: tuple[Floats, Floats]
    order_node: Ints
    order_min: Floats
    route_rules: kernel.RouteRules
    economics: Economics
    reference_wage: float

    def jobs(self, courier_row: Ints, order_rows: Ints, routes: Ints) -> Quotes:
        """Quote each courier with a bundle of orders. Rows of `routes` that hold -1 receive the quoted route."""
        if isinstance(self.table, Labels):
            estimates = self._estimates_on_labels(courier_row, order_rows, routes)
        else:
            estimates = self._estimates(courier_row, order_rows, routes)
        return Quotes(courier_row, order_rows, frozen(estimates), self)

    def pairs(self, courier_row: Ints, order_row: Ints) -> Quotes:
        """Quote each courier with one order."""
        return self.jobs(courier_row, order_row.reshape(-1, 1), np.empty((0, 0), int))

    def grid(self, courier_row: Ints, order_row: Ints) -> Quotes:
        """Every one of these couriers with every one of these orders."""
        quotes = self.pairs(courier_row.repeat(len(order_row)), np.tile(order_row, len(courier_row)))
        return replace(quotes, _grid=(courier_row, order_row))

    def nearby(self, courier_row: Ints, order_row: Ints, count: int | None) -> Quotes:
        """Each order with the couriers of its neighbourhood; with a `count`, that many, even at a hot spot."""
        pickups_km = np.column_stack([self.orders.pickup_x_km, self.orders.pickup_y_km])[order_row]
        by_stops = not self.route_rules.pickup_first
        which_order, courier = neighbourhoods(
            self.couriers, courier_row, pickups_km, count or DEFAULT_COUNT, by_stops=by_stops, widen=count is None
        )
        return replace(self.pairs(courier, order_row[which_order]), by_neighbourhood=True)

    def nearest(self, courier_row: Ints, order_row: Ints, count: int) -> Quotes:
        """Each order with the `count` couriers who pass closest to its pickup, grouped by courier."""
        pickups, pickup_of_order = np.unique(self.order_node[order_row, 0], return_inverse=True)
        minutes = kernel.reach(self.table, self.states, courier_row, pickups)
        closest = minutes.argpartition(count - 1, axis=1)[:, :count]
        cells = closest[pickup_of_order] * len(order_row) + np.arange(len(order_row))[:, None]
        which_courier, which_order = np.divmod(np.sort(cells, axis=None), max(len(order_row), 1))
        return self.pairs(courier_row[which_courier], order_row[which_order])

    def last_pickup_min(self, courier_row: Ints, order_rows: Ints, routes: Ints) -> Floats:
        """For each job on its route: the minutes from now until the last meal is picked up."""
        states = kernel.CourierStates._make(column[courier_row] for column in self.states)
        new_stops = (order_rows[:, :, None] * 2 + (0, 1)).reshape(len(routes), -1)
        own_count = states.stops[:, None]
        column = np.where(routes < own_count, routes, routes - own_count + routes.shape[1])

        def along_route(own: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.take_along_axis(np.hstack([own, new]), column, 1).astype(own.dtype)

        states = states._replace(
            stops=(routes >= 0).sum(axis=1),
            stop_node=along_route(states.stop_node, self.order_node.ravel()[new_stops]),
            stop_is_pickup=along_route(states.stop_is_pickup, new_stops % 2 == 0),
            stop_min=along_route(states.stop_min, self.order_min.ravel()[new_stops]),
        )
        handover_min, _ = kernel.schedule(self.table, kernel.CourierStates._make(map(frozen, states)), self.route_rules)
        return np.where(states.stop_is_pickup & (routes >= 0), handover_min, -np.inf).max(axis=1)

    def _estimates(self, courier_row: Ints, order_rows: Ints, routes: Ints) -> Floats:
        round_ = self.table, self.states, self.planned, self.order_node, self.order_min, self.route_rules
        return kernel.quote(*round_, frozen(courier_row), frozen(order_rows), routes)

    def _estimates_on_labels(self, courier_row: Ints, order_rows: Ints, routes: Ints) -> Floats:
        estimates = np.empty((kernel.ESTIMATES, len(courier_row)), np.float32)

        def quote(jobs: Rows) -> None:
            their_routes = routes[jobs] if len(routes) else routes
            estimates[:, jobs] = self._estimates(courier_row[jobs], order_rows[jobs], their_routes)
            if len(routes):
                routes[jobs] = their_routes

        by_place(self.table, self.states.node[courier_row], quote)
        return estimates
