"""Choosing a job's route, where the rules leave that to the platform. Times and stops are as in `routes.py`.

The quoting kernel does that too, but it never reorders a courier's own stops, and sees no risk in an order that is
only just on time.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.value.routes import RoundArrays, chance_of_lateness, find_stop, stop_count

NO_BUDGET = 1e20
_INFEASIBLE = 1e30
_LEAST_GAIN = 1e-4


class RouteCosts(NamedTuple):
    """What a route costs, in the unit of the reward.

    Attributes:
        pay: For each courier, a paid minute.
        delay: A minute until a delivery.
        late: A late order.
    """

    pay: Floats
    delay: float
    late: float


class _Stops(NamedTuple):
    """Working space for one job's stops, by their numbers. The courier's own place comes after the last stop.

    Attributes:
        node: Where each is.
        is_pickup: Whether it is at a restaurant.
        stop_min: When its meal is ready, or its order turns late.
        dropoff: For a pickup, the same order's drop-off.
        leg_min: [from, to]: the ride at speed factor 1.
        route: The stops' numbers, in the best order so far.
    """

    node: Ints
    is_pickup: Bools
    stop_min: Floats
    dropoff: Ints
    leg_min: Floats
    route: Ints


class _Rates(NamedTuple):
    """What stays the same along one courier's route: their pace, the service times, and their `RouteCosts`."""

    pace: float
    counter_min: float
    door_min: float
    pay: float
    delay: float
    late: float


class _Progress(NamedTuple):
    """A courier who has just served a stop. Routes that begin alike share it, and are followed only from there.

    Attributes:
        stop: Its number.
        at_counter: Whether it is at a restaurant.
        room: How many more meals they can carry.
        clock: When they leave it.
        work_min: The same at speed factor 1.
        penalty: What the route has cost so far, but for its pay.
    """

    stop: int
    at_counter: bool
    room: int
    clock: float
    work_min: float
    penalty: float


def insert_last_orders(arrays: RoundArrays, own_dropoff: Ints, costs: RouteCosts, jobs: Jobs, budget: Floats) -> Bools:
    """Put each job's last order where it costs least, and then move single stops for as long as that saves anything.

    Args:
        arrays: The round.
        own_dropoff: As `Stops.dropoff`.
        costs: What a route costs.
        jobs: Their routes have the other stops, and are changed in place.
        budget: The most that putting the order in may add to each route's cost.

    Returns:
        Which jobs were within their budgets, and have their routes.
    """
    width = jobs.routes.shape[1]
    stops = _Stops(
        node=np.empty(width + 1, np.int64),
        is_pickup=np.empty(width, np.bool_),
        stop_min=np.empty(width),
        dropoff=np.empty(width, np.int64),
        leg_min=np.empty((width + 1, width)),
        route=np.empty(width, np.int64),
    )
    is_routed = np.zeros(len(budget), bool)
    _insert_all(is_routed, stops, arrays, own_dropoff, costs, jobs, budget)
    return is_routed


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _insert_all(
    is_routed: Bools,
    stops: _Stops,
    arrays: RoundArrays,
    own_dropoff: Ints,
    costs: RouteCosts,
    jobs: Jobs,
    budget: Floats,
) -> None:
    couriers = arrays.couriers
    for job, courier in enumerate(jobs.courier_row):
        size = stop_count(arrays, courier, jobs.order_rows, job)
        _load_stops(stops, arrays, own_dropoff, jobs, job, size)
        pace = 1 / couriers.speed[courier]
        rates = _Rates(pace, arrays.counter_min, arrays.door_min, costs.pay[courier], costs.delay, costs.late)
        clock = couriers.busy_min[courier] + couriers.to_go[courier] * pace
        work_min = couriers.busy_min[courier] + couriers.to_go[courier]
        start = _Progress(size, couriers.at_counter[courier], int(couriers.room[courier]), clock, work_min, 0.0)

        most_cost = _cost(_follow(stops, rates, start, np.int64(0), size - 2), rates) + budget[job]
        cost = _insert_last_order(stops, rates, start, size, most_cost)
        is_routed[job] = cost < most_cost
        if is_routed[job] and size > 3:
            _move_stops(stops, rates, start, size, cost)
        for position in range(size):
            jobs.routes[job, position] = stops.route[position]


@inlined
def _load_stops(stops: _Stops, arrays: RoundArrays, own_dropoff: Ints, jobs: Jobs, job: int, size: int) -> None:
    courier = jobs.courier_row[job]
    for stop in range(size):
        node, is_pickup, stop_min = find_stop(arrays, courier, jobs.order_rows, job, stop)
        stops.node[stop] = node
        stops.is_pickup[stop] = is_pickup
        stops.stop_min[stop] = stop_min
        stops.dropoff[stop] = own_dropoff[courier, stop] if stop < arrays.couriers.stops[courier] else stop + 1
        stops.route[stop] = jobs.routes[job, stop] if stop < size - 2 else stop
    stops.node[size] = arrays.couriers.node[courier]
    for to in range(size):
        for origin in range(size + 1):
            stops.leg_min[origin, to] = arrays.table[np.uint64(stops.node[to]), np.uint64(stops.node[origin])]


@inlined
def _insert_last_order(stops: _Stops, rates: _Rates, start: _Progress, size: int, least_cost: float) -> float:
    """Move the route's last two stops to their cheapest places, if it then costs less. Returns the lesser cost."""
    pickup, dropoff = size - 2, size - 1
    best_pickup_at, best_dropoff_at = pickup, dropoff
    before_pickup = start
    for pickup_at in range(size - 1):
        before_dropoff = _visit(stops, rates, before_pickup, pickup)
        for dropoff_at in range(pickup_at + 1, size):
            if _cost(before_dropoff, rates) >= least_cost:  # No stop makes a route cheaper.
                break
            after_dropoff = _visit(stops, rates, before_dropoff, dropoff)
            cost = _cost(_follow(stops, rates, after_dropoff, dropoff_at - 1, size - 2), rates)
            if cost < least_cost:
                least_cost = cost
                best_pickup_at, best_dropoff_at = pickup_at, dropoff_at
            before_dropoff = _visit(stops, rates, before_dropoff, stops.route[dropoff_at - 1])
        before_pickup = _visit(stops, rates, before_pickup, stops.route[pickup_at])
    _move(stops.route, pickup, best_pickup_at)
    _move(stops.route, dropoff, best_dropoff_at)
    return least_cost


@inlined
def _move_stops(stops: _Stops, rates: _Rates, start: _Progress, size: int, inserted_cost: float) -> None:
    """Try each stop at each other place and keep every change that lowers the cost, until none does."""
    cost = inserted_cost
    has_changed = True
    while has_changed:
        cost_before = cost
        for origin in range(size):
            # Until something else has moved, the last order's stops are in their best places.
            if stops.route[origin] < size - 2 or cost < inserted_cost:
                for step in (-1, 1):
                    cost = _move_stop(stops, rates, start, size, cost, origin, step)
        has_changed = cost < cost_before


@inlined
def _move_stop(stops: _Stops, rates: _Rates, start: _Progress, size: int, cost: float, origin: int, step: int) -> float:
    """Move a stop forward or back, to the first place at which it lowers `cost`, if any. Returns the new cost."""
    route = stops.route
    to = origin + step
    while 0 <= to < size and not _are_one_order(stops, route[origin], route[to]):
        if to != origin - 1:  # That would be the same as the previous stop's first step.
            _move(route, origin, to)
            new_cost = _cost(_follow(stops, rates, start, np.int64(0), size), rates)
            if new_cost < cost - _LEAST_GAIN:
                return new_cost
            _move(route, to, origin)
        to += step
    return cost


@inlined
def _are_one_order(stops: _Stops, stop: int, other: int) -> bool:
    if stops.is_pickup[stop]:
        return stops.dropoff[stop] == other
    return stops.is_pickup[other] and stops.dropoff[other] == stop


@inlined
def _move(route: Ints, origin: int, to: int) -> None:
    """Take the stop at one position out, and put it in at another."""
    stop = route[origin]
    step = 1 if to > origin else -1
    for position in range(origin, to, step):
        route[position] = route[position + step]
    route[to] = stop


@inlined
def _follow(stops: _Stops, rates: _Rates, progress: _Progress, first: int, end: int) -> _Progress:
    """Serve the stops at these positions of the route."""
    for position in range(first, end):
        progress = _visit(stops, rates, progress, stops.route[np.uint64(position)])
    return progress


@inlined
def _visit(stops: _Stops, rates: _Rates, last: _Progress, stop: int) -> _Progress:
    """Ride on to a stop, and serve it."""
    leg_min = stops.leg_min[np.uint64(last.stop), np.uint64(stop)]
    stop_min = stops.stop_min[np.uint64(stop)]
    arrive = last.clock + leg_min * rates.pace
    is_pickup = stops.is_pickup[np.uint64(stop)]
    if is_pickup:
        same_counter = last.at_counter and leg_min == 0
        _, clock = collect(arrive, stop_min, rates.counter_min / 2, same_counter)
        _, work_min = collect(last.work_min + leg_min, stop_min, rates.counter_min / 2, same_counter)
        penalty = _INFEASIBLE * (last.room <= 0)
        return _Progress(stop, is_pickup, last.room - 1, clock, work_min, last.penalty + penalty)

    handover_min = arrive + rates.door_min / 2
    penalty = rates.delay * handover_min + rates.late * chance_of_lateness(stop_min - handover_min, handover_min)
    work_min = last.work_min + leg_min + rates.door_min
    return _Progress(stop, is_pickup, last.room + 1, arrive + rates.door_min, work_min, last.penalty + penalty)


@inlined
def _cost(progress: _Progress, rates: _Rates) -> float:
    return progress.penalty + rates.pay * progress.work_min
