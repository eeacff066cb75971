"""Jobs as arrays, which a built-in policy can quote and sift before it turns a few of them into offers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.compiled import inlined
from waimai.model.market.checks import rows_of
from waimai.model.market.decisions import Offer, Stop, stop_names
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes


class Jobs(NamedTuple):
    """Jobs that might be offered, a row each.

    Attributes:
        courier_row: The courier's row in the market.
        order_rows: [job, member]: the orders' rows, padded with -1.
        routes: [job, position]: the courier's whole new route, as the quoting kernel numbers stops.
    """

    courier_row: Ints
    order_rows: Ints
    routes: Ints

    def take(self, rows: Ints) -> "Jobs":
        return Jobs._make(column.take(rows, axis=0) for column in self)

    def quoted(self, market: Market) -> "RoutedJobs":
        """Quote the jobs, without checking them. One whose route is all -1 is given the kernel's."""
        return RoutedJobs(self, market._quoter.jobs(self.courier_row.copy(), self.order_rows.copy(), self.routes))

    def offers(self, market: Market, prices: Floats) -> list[Offer]:
        """The jobs as decisions, with a price for each."""
        courier_ids = market.couriers.id[self.courier_row].tolist()
        padded_ids = np.append(market.orders.id, -1)[self.order_rows].tolist()  # The padding finds the -1.
        order_ids = [[order for order in padded if order >= 0] for padded in padded_ids]
        if market.rules.route == "pickup-first":
            return list(map(Offer, courier_ids, order_ids, prices.tolist()))
        own_counts = market._quoter.states.stops[self.courier_row].tolist()
        routes = map(_named_stops, self.routes.tolist(), own_counts, order_ids)
        return list(map(Offer, courier_ids, order_ids, prices.tolist(), routes))


class RoutedJobs(NamedTuple):
    """Jobs with their routes, and their quotes."""

    jobs: Jobs
    quotes: Quotes

    def take(self, rows: Ints) -> "RoutedJobs":
        return self._with(self.jobs.take(rows), self.quotes._estimates.take(rows, axis=1))

    @staticmethod
    def join(parts: Sequence["RoutedJobs"]) -> "RoutedJobs":
        """Several sets of one round's jobs as one."""
        jobs = Jobs._make(map(np.concatenate, zip(*(part.jobs for part in parts), strict=True)))
        return parts[0]._with(jobs, np.hstack([part.quotes._estimates for part in parts]))

    def _with(self, jobs: Jobs, estimates: Floats) -> "RoutedJobs":
        # Quotes make their arrays read-only, for which numba would compile anew whatever takes the jobs.
        rows = (jobs.courier_row.copy(), jobs.order_rows.copy())
        return RoutedJobs(jobs, Quotes(*rows, frozen(estimates), self.quotes._quoter))


def closed_couriers(market: Market, order_rows: Ints) -> Ints:
    """[one of `order_rows`, any]: the rows of the couriers to whom each order may not be offered, padded with -1."""
    closed = market.closed
    if not len(closed):
        return np.empty((len(order_rows), 0), int)
    order_ids = market.orders.id[order_rows]
    pair = np.flatnonzero(np.isin(closed.order, order_ids))
    pair = pair[closed.order[pair].argsort(kind="stable")]
    order = order_ids.searchsorted(closed.order[pair])
    column = np.arange(len(order)) - order.searchsorted(order)  # Each pair's place among its order's.
    table = np.full((len(order_rows), column.max(initial=-1) + 1), -1)
    table[order, column] = rows_of(market.couriers.id, closed.courier[pair], "courier")
    return table


@inlined
def row_holds(table: Ints, row: int, value: int) -> bool:
    """Whether a row of a table has a value, as a job's row of `order_rows` may have an order."""
    found = False
    for column in range(table.shape[1]):
        found |= table[row, column] == value
    return found


def _named_stops(route: list[int], own_count: int, order_ids: list[int]) -> list[Stop]:
    stops = stop_names(own_count, order_ids)
    return [stops[stop] for stop in route[: len(stops)]]
