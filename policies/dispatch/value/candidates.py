"""The jobs and moves that are worth a network's time in a round."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.market.market import MOST_PAIRS, Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.backlog import orders_to_weigh
from waimai.policies.dispatch.jobs import Jobs, RoutedJobs, closed_couriers, row_holds
from waimai.policies.dispatch.planning.problem import expected_pay_cost
from waimai.policies.dispatch.ranking import best_in_groups
from waimai.policies.dispatch.value.insertion import OVERLOAD_COST, Insertions, RouteCosts, cheapest_insertions
from waimai.policies.dispatch.value.nearest import nearest_pairs
from waimai.policies.dispatch.value.partners import Partners
from waimai.policies.dispatch.value.reordering import finish_routes
from waimai.policies.dispatch.value.routes import RoundArrays
from waimai.policies.dispatch.value.settings import ValueSettings

# The shortlist goes by a job's paid work, to which these add minutes.
DELAY_WEIGHT = 0.4
LATE_MIN = 3.0  # For an order that is late as quoted.
RISK_MIN = 9.0  # In its place where the platform chooses the routes, for each order that is expected to be late.
APPROACH_MIN = 5.0
IMPOSSIBLE_MIN = 1e6  # A job that the rules do not allow has more work than this, and costs more.

WEIGHED_PER_COURIER = 2  # Of a backlog.
ORDERS_A_COURIER = 4
GROWN_WITHIN = 0.6  # A job this close to being worth offering, in `value_unit`s, is tried with one more order.
GROWN_JOBS = 6  # The most such jobs for each order.
LARGEST_BUNDLE = 3
COURIERS_DRAWN = 24  # For each place that couriers might be sent to.
MOVERS = 4  # The nearest of those.
SHORTEST_MOVE_MIN = 1.5


class Moves(NamedTuple):
    """Moves that might be made, a row each.

    Attributes:
        courier_row: The courier's row in the market.
        order_row: A new order, to whose restaurant they would ride. Only one courier is sent for each.
        ride_min: The ride at speed factor 1.
    """

    courier_row: Ints
    order_row: Ints
    ride_min: Floats


def as_they_are(market: Market, courier_row: Ints) -> Jobs:
    """Jobs of no orders, which leave these couriers' routes as they are."""
    width = market.couriers.stops.node.shape[1]
    routes = np.arange(width)[None].repeat(len(courier_row), axis=0)
    return Jobs(courier_row, np.full((len(courier_row), market.rules.bundle), -1), routes)


def route_costs(market: Market, reservation: Floats, lateness: float) -> RouteCosts:
    """What routes are chosen by, given what each courier is expected to ask and the policy's key `lateness`."""
    rates = market.reward
    return RouteCosts(expected_pay_cost(market, reservation), float(rates.delay), float(lateness * rates.late))


class JobFinder:
    """Lists one round's jobs, with their routes and quotes.

    Args:
        market: The round.
        settings: The policy's.
        reservation: What each courier is expected to ask, in reference wages.
    """

    def __init__(self, market: Market, settings: ValueSettings, reservation: Floats) -> None:
        self.market = market
        self.settings = settings
        self.reservation = reservation
        self.costs = route_costs(market, reservation, settings.lateness)
        self._closed = closed_couriers(market, np.arange(len(market.orders)))

    def singles(self) -> RoutedJobs:
        """Jobs of one order: each order's cheapest couriers, and where couriers are scarce, each one's best orders."""
        market = self.market
        courier_row, order_row, cost_min = self._screened()
        is_listed = np.zeros(len(cost_min) + 1, bool)  # The last takes the padding.
        shortlist = min(self.settings.shortlist, len(market.couriers))
        is_listed[best_in_groups(order_row, -cost_min, len(market.orders), shortlist)] = True
        if np.count_nonzero(market.couriers.available) < ORDERS_A_COURIER * len(market.orders):
            stake = market.orders.revenue + market.reward.lost
            worth_per_min = stake[order_row] / (np.maximum(cost_min, 0) + APPROACH_MIN)
            is_listed[best_in_groups(courier_row, worth_per_min, len(market.couriers), ORDERS_A_COURIER)] = True
        rows = np.flatnonzero(is_listed[:-1] & (cost_min < IMPOSSIBLE_MIN))

        jobs = as_they_are(market, courier_row[rows])
        jobs.order_rows[:, 0] = order_row[rows]
        if market.rules.route == "flexible":
            any_lawful_route = np.full(len(rows), OVERLOAD_COST / 2)
            jobs, _ = self._inserted(jobs, 1, budget=any_lawful_route)
        return self._quoted(jobs)

    def bundles(self, singles: Jobs, surplus: Floats, partners: Partners, waiting: Floats, unit: float) -> RoutedJobs:
        """Bundles: each order's best jobs with one more order, and the best of those with another.

        Where the platform chooses the routes, one is left out if its last order costs far more than it is worth.

        Args:
            singles: The jobs of one order.
            surplus: What each of them gains over its order waiting.
            partners: Of the open orders.
            waiting: W, for each of those.
            unit: The round's `value_unit`.
        """
        market = self.market
        orders = market.orders
        order_worth = orders.revenue - market.reward.delay * (market.minute - orders.placed_min) - waiting
        # What a job may lose and still be weighed. A bundle's is reckoned with V as it is after the first order.
        jobs, spare = singles, surplus + GROWN_WITHIN * unit
        found = []
        for size in range(2, min(market.rules.bundle, LARGEST_BUNDLE) + 1):
            jobs, smaller = self._grown(jobs, spare, size, partners)
            spare = spare[smaller]
            if market.rules.route == "flexible":
                jobs, spare = self._inserted(jobs, size, spare + order_worth[jobs.order_rows[:, size - 1]])
            found.append(jobs)
        return self._quoted(Jobs._make(map(np.concatenate, zip(*found, strict=True))))

    def _screened(self) -> tuple[Ints, Ints, Floats]:
        """Each order with its nearest couriers: the rows of both, and the pair's cost in minutes."""
        market = self.market
        nearest = self.settings.nearest
        weighed = orders_to_weigh(market, per_courier=WEIGHED_PER_COURIER)
        if market.city_scale or np.count_nonzero(market.couriers.available) * len(weighed) > MOST_PAIRS:
            quotes = market.quotes(orders=market.orders.id[weighed], nearest=nearest)
            return quotes.courier_row, quotes.order_row, self._quoted_cost_min(quotes)
        courier_row, order_row = nearest_pairs(market, weighed, nearest, self._closed)
        if market.rules.route != "flexible":
            return courier_row, order_row, self._quoted_cost_min(market._quoter.pairs(courier_row, order_row))
        pairs = Jobs(courier_row, order_row.reshape(-1, 1), routes=np.empty((0, 0), int))
        costs_min = RouteCosts(self.reservation, DELAY_WEIGHT, RISK_MIN)
        return courier_row, order_row, cheapest_insertions(RoundArrays.of(market), costs_min, pairs, 1).added_cost

    def _quoted_cost_min(self, quotes: Quotes) -> Floats:
        paid_min = quotes.work_min * quotes.by_courier(self.reservation)
        cost_min = paid_min + DELAY_WEIGHT * quotes.delay_min + LATE_MIN * quotes.late
        return np.where(quotes.work_min < IMPOSSIBLE_MIN, cost_min, IMPOSSIBLE_MIN)

    def _grown(self, jobs: Jobs, spare: Floats, size: int, partners: Partners) -> tuple[Jobs, Ints]:
        """Each order's best jobs that have any `spare`, with each partner of their last order; and their rows."""
        couriers = self.market.couriers
        close = np.flatnonzero(spare > 0)
        best = best_in_groups(jobs.order_rows[close, 0], spare[close], len(self.market.orders), GROWN_JOBS)
        best = close[best[best >= 0]]
        partner = partners.order_row.take(jobs.order_rows[best, size - 2], axis=0)
        has_room = couriers.free_slots[jobs.courier_row[best]] >= size
        job, rank = ((partner >= 0) & has_room[:, None]).nonzero()
        bundles = jobs.take(best[job])
        bundles.order_rows[:, size - 1] = partner[job, rank]
        rows = np.flatnonzero(_are_open_and_new(bundles, size, self._closed, len(couriers)))
        return bundles.take(rows), best[job[rows]]

    def _inserted(self, jobs: Jobs, size: int, budget: Floats) -> tuple[Jobs, Floats]:
        """The jobs whose last orders fit into their routes within their budgets, and what is left of those."""
        arrays = RoundArrays.of(self.market)
        by_stops = arrays.couriers.stops[jobs.courier_row].argsort(kind="stable")
        jobs = jobs.take(by_stops)
        places = cheapest_insertions(arrays, self.costs, jobs, size)
        left = budget[by_stops] - places.added_cost
        rows = np.flatnonzero(left > 0)
        jobs = jobs.take(rows)
        places = Insertions._make(column[rows] for column in places)
        finish_routes(arrays, self.market.couriers.stops.dropoff, self.costs, jobs, places)
        return jobs, left[rows]

    def _quoted(self, jobs: Jobs) -> RoutedJobs:
        """Unless the platform chooses the routes, the kernel does, and a job for which it has none is left out."""
        if self.market.rules.route == "flexible":
            return jobs.quoted(self.market)
        jobs.routes[:] = -1
        quoted = jobs.quoted(self.market)
        return quoted.take(np.flatnonzero(quoted.quotes.work_min < IMPOSSIBLE_MIN))


@compiled
def _are_open_and_new(bundles: Jobs, size: int, closed: Ints, courier_count: int) -> Bools:
    """False for each bundle whose last order is closed to its courier or in it twice, or that repeats another."""
    courier_row, order_rows, _ = bundles
    is_kept = np.zeros(len(courier_row), np.bool_)
    # Each courier's bundles so far are a linked list, of their numbers from 1.
    latest = np.zeros(courier_count, np.int64)
    earlier = np.zeros(len(courier_row) + 1, np.int64)
    for bundle in range(len(courier_row)):
        courier = courier_row[bundle]
        last_order = order_rows[bundle, size - 1]
        is_kept[bundle] = not row_holds(closed, last_order, courier)
        for member in range(size - 1):
            is_kept[bundle] &= order_rows[bundle, member] != last_order
        other = latest[courier]
        while other and is_kept[bundle]:
            shared = 0
            for member in range(size):
                shared += row_holds(order_rows, other - 1, order_rows[bundle, member])
            is_kept[bundle] = shared < size
            other = earlier[other]
        if is_kept[bundle]:
            earlier[bundle + 1] = latest[courier]
            latest[courier] = bundle + 1
    return is_kept


def possible_moves(market: Market) -> Moves:
    """A few idle couriers, drawn at random, for the restaurant of each order that is new in this round."""
    couriers = market.couriers
    quoter = market._quoter
    standing = np.flatnonzero(couriers.idle & couriers.available & (couriers.leaves_in_min <= 0))
    new_orders = np.flatnonzero(market.orders.placed_min > market.minute - market.rules.dispatch_every)
    order_row = orders_to_weigh(market, new_orders)
    drawn = np.sort(market.rng.choice(standing, (len(order_row), min(COURIERS_DRAWN, len(standing)))))
    courier_row = drawn.ravel()
    order_row = order_row.repeat(drawn.shape[1])

    ride_min = quoter.table[quoter.order_node[order_row, 0], quoter.states.node[courier_row]]
    is_distinct = np.ones(drawn.shape, bool)
    is_distinct[:, 1:] = drawn[:, 1:] != drawn[:, :-1]
    possible = np.flatnonzero(is_distinct.ravel() & (ride_min >= SHORTEST_MOVE_MIN))
    nearest = best_in_groups(order_row[possible], -ride_min[possible], len(market.orders), MOVERS)
    rows = possible[nearest[nearest >= 0]]
    return Moves(courier_row[rows], order_row[rows], ride_min[rows].astype(float))
