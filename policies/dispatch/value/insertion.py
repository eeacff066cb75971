"""Choosing a job's route, where the rules leave that to the platform. Times and stops are as in `routes.py`.

The quoting kernel does that too, but it never reorders a courier's own stops, and sees no risk in an order that is
only just on time.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.policies.dispatch.value.routes import RoundArrays, chance_of_lateness, find_stop, stop_count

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
    """

    node: Ints
    is_pickup: Bools
    stop_min: Floats
    dropoff: Ints
    leg_min: Floats


@compiled(fastmath=True, error_model="numpy")
def insert_last_orders(
    arrays: RoundArrays, own_dropoff: Ints, costs: RouteCosts, courier_row: Ints, order_rows: Ints, routes: Ints
) -> None:
    """Put each job's last order where it costs least, and then move single stops for as long as that saves anything.

    Args:
        arrays: The round.
        own_dropoff: As `Stops.dropoff`.
        costs: What a route costs.
        courier_row: Each job's courier.
        order_rows: [job, member]: its orders, padded with -1.
        routes: [job, position]: the other stops. It is changed in place.
    """
    width = routes.shape[1]
    stops = _Stops(
        np.empty(width + 1, np.int64),
        np.empty(width, np.bool_),
        np.empty(width),
        np.empty(width, np.int64),
        np.empty((width + 1, width)),
    )
    route = np.empty(width, np.int64)
    for job in range(len(courier_row)):
        courier = courier_row[job]
        size = stop_count(arrays, courier, order_rows, job)
        _load_stops(stops, arrays, own_dropoff, courier, order_rows, job, size)
        for position in range(size):
            route[position] = routes[job, position] if position < size - 2 else position

        cost = _insert_last_order(stops, arrays, costs, courier, route, size)
        while size > 3:
            lower_cost = _move_stops(stops, arrays, costs, courier, route, size, cost)
            if lower_cost == cost:
                break
            cost = lower_cost
        for position in range(size):
            routes[job, position] = route[position]


@inlined
def _load_stops(
    stops: _Stops, arrays: RoundArrays, own_dropoff: Ints, courier: int, order_rows: Ints, job: int, size: int
) -> None:
    for stop in range(size):
        node, is_pickup, stop_min = find_stop(arrays, courier, order_rows, job, stop)
        stops.node[stop] = node
        stops.is_pickup[stop] = is_pickup
        stops.stop_min[stop] = stop_min
        stops.dropoff[stop] = own_dropoff[courier, stop] if stop < arrays.couriers.stops[courier] else stop + 1
    stops.node[size] = arrays.couriers.node[courier]
    for to in range(size):
        for origin in range(size + 1):
            stops.leg_min[origin, to] = arrays.table[stops.node[to], stops.node[origin]]


@inlined
def _insert_last_order(
    stops: _Stops, arrays: RoundArrays, costs: RouteCosts, courier: int, route: Ints, size: int
) -> float:
    """Move the route's last two stops to their cheapest places. Returns its cost."""
    least_cost = _INFEASIBLE
    best_pickup_at = size - 2
    best_dropoff_at = size - 1
    for pickup_at in range(size - 1):
        _move(route, size - 2, pickup_at)
        for dropoff_at in range(pickup_at + 1, size):
            _move(route, size - 1, dropoff_at)
            cost = _cost(stops, arrays, costs, courier, route, size)
            _move(route, dropoff_at, size - 1)
            if cost < least_cost:
                least_cost = cost
                best_pickup_at = pickup_at
                best_dropoff_at = dropoff_at
        _move(route, pickup_at, size - 2)
    _move(route, size - 2, best_pickup_at)
    _move(route, size - 1, best_dropoff_at)
    return least_cost


@inlined
def _move_stops(
    stops: _Stops, arrays: RoundArrays, costs: RouteCosts, courier: int, route: Ints, size: int, cost: float
) -> float:
    """Try each stop once at each other place, and keep every change that lowers `cost`. Returns the new cost."""
    for origin in range(size):
        for step in (-1, 1):
            to = origin + step
            while 0 <= to < size and not _are_one_order(stops, route[origin], route[to]):
                _move(route, origin, to)
                new_cost = _cost(stops, arrays, costs, courier, route, size)
                if new_cost < cost - _LEAST_GAIN:
                    cost = new_cost
                    break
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
def _cost(stops: _Stops, arrays: RoundArrays, costs: RouteCosts, courier: int, route: Ints, size: int) -> float:
    couriers = arrays.couriers
    half_counter = arrays.counter_min / 2
    pace = 1 / couriers.speed[courier]
    clock = couriers.busy_min[courier] + couriers.to_go[courier] * pace
    work_min = couriers.busy_min[courier] + couriers.to_go[courier]  # The clock at speed factor 1.
    at_counter = couriers.at_counter[courier]
    room = couriers.room[courier]
    last = size
    cost = 0.0
    for position in range(size):
        stop = route[position]
        leg_min = stops.leg_min[last, stop]
        if stops.is_pickup[stop]:
            same_counter = at_counter and leg_min == 0
            _, clock = collect(clock + leg_min * pace, stops.stop_min[stop], half_counter, same_counter)
            _, work_min = collect(work_min + leg_min, stops.stop_min[stop], half_counter, same_counter)
            cost += _INFEASIBLE * (room <= 0)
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
