"""Finishing a job's route, where the rules leave that to the platform. Times and stops are as in `routes.py`."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.value.insertion import OVERLOAD_COST, Insertions, RouteCosts
from waimai.policies.dispatch.value.routes import RoundArrays, chance_of_lateness, find_stop, stop_count

_LEAST_GAIN = 1e-4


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


def finish_routes(arrays: RoundArrays, own_dropoff: Ints, costs: RouteCosts, jobs: Jobs, places: Insertions) -> None:
    """Put each job's last order in its places, and then move single stops for as long as that saves anything.

    Args:
        arrays: The round.
        own_dropoff: As `Stops.dropoff`.
        costs: What a route costs.
        jobs: Their routes have the other stops, and are changed in place.
        places: The cheapest for each last order.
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
    _finish_all(stops, arrays, own_dropoff, costs, jobs, places)


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _finish_all(
    stops: _Stops, arrays: RoundArrays, own_dropoff: Ints, costs: RouteCosts, jobs: Jobs, places: Insertions
) -> None:
    for job in range(len(jobs.courier_row)):
        courier = jobs.courier_row[job]
        size = stop_count(arrays, courier, jobs.order_rows, job)
        for position in range(size):
            stops.route[position] = jobs.routes[job, position] if position < size - 2 else position
        _move(stops.route, size - 2, places.pickup_at[job])
        _move(stops.route, size - 1, places.door_at[job] + 1)
        if size > 3:
            _load_stops(stops, arrays, own_dropoff, jobs, job, size)
            _move_stops(stops, arrays, costs, courier, size)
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
    stops.node[size] = arrays.couriers.node[courier]
    for to in range(size):
        for origin in range(size + 1):
            stops.leg_min[origin, to] = arrays.table[np.uint64(stops.node[to]), np.uint64(stops.node[origin])]


@inlined
def _move_stops(stops: _Stops, arrays: RoundArrays, costs: RouteCosts, courier: int, size: int) -> None:
    """Try each stop at each other place and keep every change that lowers the cost, until none does."""
    cost = inserted_cost = _cost(stops, arrays, costs, courier, size)
    has_changed = True
    while has_changed:
        cost_before = cost
        for origin in range(size):
            # Until something else has moved, the last order's stops are in their best places.
            if stops.route[origin] < size - 2 or cost < inserted_cost:
                for step in (-1, 1):
                    cost = _move_stop(stops, arrays, costs, courier, size, cost, origin, step)
        has_changed = cost < cost_before


@inlined
def _move_stop(
    stops: _Stops, arrays: RoundArrays, costs: RouteCosts, courier: int, size: int, cost: float, origin: int, step: int
) -> float:
    """Move a stop forward or back, to the first place at which it lowers `cost`, if any. Returns the new cost."""
    route = stops.route
    to = origin + step
    while 0 <= to < size and not _are_one_order(stops, route[origin], route[to]):
        if to != origin - 1:  # That would be the same as the previous stop's first step.
            _move(route, origin, to)
            new_cost = _cost(stops, arrays, costs, courier, size)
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
def _cost(stops: _Stops, arrays: RoundArrays, costs: RouteCosts, courier: int, size: int) -> float:
    """The cost of the present route. `insertion.py` works out the same, for many jobs at once."""
    couriers = arrays.couriers
    half_counter = arrays.counter_min / 2
    pace = 1 / couriers.speed[courier]
    clock = couriers.busy_min[courier] + couriers.to_go[courier] * pace
    work_min = couriers.busy_min[courier] + couriers.to_go[courier]  # The clock at speed factor 1.
    at_counter = couriers.at_counter[courier]
    room = couriers.room[courier]
    last = np.uint64(size)
    cost = 0.0
    for position in range(size):
        stop = np.uint64(stops.route[position])
        leg_min = stops.leg_min[last, stop]
        if stops.is_pickup[stop]:
            same_counter = at_counter and leg_min == 0
            _, clock = collect(clock + leg_min * pace, stops.stop_min[stop], half_counter, same_counter)
            _, work_min = collect(work_min + leg_min, stops.stop_min[stop], half_counter, same_counter)
            cost += OVERLOAD_COST * (room <= 0)
            room -= 1
        else:
            handover_min = clock + leg_min * pace + arrays.door_min / 2
            clock = handover_min + arrays.door_min / 2
            work_min += leg_min + arrays.door_min
            cost += costs.delay * handover_min
            cost += costs.late * chance_of_lateness(stops.stop_min[stop] - handover_min, handover_min)
            room += 1
        at_counter = stops.is_pickup[stop]
        last = stop
    return cost + costs.pay[courier] * work_min
