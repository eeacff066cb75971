"""The cheapest places for a new order's two stops in a route. Times and stops are as in `routes.py`.

The quoting kernel finds such places too, but sees no risk in an order that is only just on time. And it takes one
courier at a time, who here has only a few jobs. So a block is of any jobs that have the same number of stops, a job to
a lane, and routes that begin alike are followed only from where they part. Indices are made unsigned where that
spares an inner loop numba's test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.model.roads.prefetch import prefetch_cell
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.value.routes import RoundArrays, chance_of_lateness, find_stop

OVERLOAD_COST = 1e20  # Of a pickup for which the courier has no room.
LANES = 64
PREFETCH_AHEAD = 12  # Jobs. Memory answers in about the time that these take to load.


class RouteCosts(NamedTuple):
    """What a route costs.

    Attributes:
        pay: For each courier, a paid minute.
        delay: A minute until a delivery.
        late: A late order.
    """

    pay: Floats
    delay: float
    late: float


class Insertions(NamedTuple):
    """For each job, what its last order adds to the route's cost, and how many other stops precede each of its two."""

    added_cost: Floats
    pickup_at: Ints
    door_at: Ints


def _lanes_of(*fields: str) -> np.dtype:
    """A record with a number in each lane for each field. Its layout is constant, so loops over it are vectorised."""
    return np.dtype([(field, np.float32, LANES) for field in fields], align=True)


# A courier who has just served a stop. `work_min` is `clock` at speed factor 1, and `penalty` is all but the pay.
_PROGRESS = _lanes_of("clock", "work_min", "penalty", "room", "at_counter")
# A ride and the stop at its end. `stop_min` is when the meal is ready, or the order turns late.
_LEG = _lanes_of("ride_min", "is_pickup", "stop_min")
# What holds all along a job's route, and its cheapest places so far.
_BLOCK = _lanes_of("pace", "pay", "least_cost", "pickup_at", "door_at")

# Progress is kept for each stage of the new order, and legs as [kind, other stops served before it].
_WITHOUT, _CARRYING, _DELIVERED = range(3)
_UNCHANGED, _TO_PICKUP, _FROM_PICKUP, _TO_DOOR, _FROM_DOOR, _DIRECT = range(6)

Record = Any
"""One element of an array of `_lanes_of`."""


def cheapest_insertions(arrays: RoundArrays, costs: RouteCosts, jobs: Jobs, size: int) -> Insertions:
    """Try each job's last order at all places. It is quick only if jobs with as many stops stand together.

    Args:
        arrays: The round.
        costs: What a route costs.
        jobs: Their routes have the other stops. Jobs of one order need none: with no rows, the couriers' own are used.
        size: How many orders each job has.
    """
    count = len(jobs.courier_row)
    found = Insertions(np.empty(count), np.empty(count, np.int64), np.empty(count, np.int64))
    legs = np.zeros((_DIRECT + 1, arrays.couriers.stop_node.shape[1] + 2 * size), _LEG)
    _insert_blocks(found, np.zeros(_DELIVERED + 1, _PROGRESS), legs, np.zeros(1, _BLOCK), arrays, costs, jobs, size)
    return found


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _insert_blocks(
    found: Insertions,
    progress: np.ndarray,
    legs: np.ndarray,
    one_block: np.ndarray,
    arrays: RoundArrays,
    costs: RouteCosts,
    jobs: Jobs,
    size: int,
) -> None:
    couriers = arrays.couriers
    block, without = one_block[0], progress[_WITHOUT]
    count = len(jobs.courier_row)
    first = 0
    while first < count:
        own_stops = couriers.stops[jobs.courier_row[first]]
        stops = own_stops + 2 * (size - 1)
        lanes = 0
        for job in range(first, min(first + LANES, count)):
            courier = jobs.courier_row[job]
            if couriers.stops[courier] != own_stops:
                break
            _prefetch_legs(arrays, jobs, min(job + PREFETCH_AHEAD, count - 1), size)
            _load_start(without, block, np.uint64(lanes), arrays, costs, np.uint64(courier))
            _load_legs(legs, np.uint64(lanes), arrays, jobs, job, size, stops)
            lanes += 1
        _try_places(progress, legs, block, arrays, costs, stops)

        for lane in range(lanes):
            job = first + lane
            # As in a quote, the rest of an idle courier's street counts as work that the job adds.
            work_min = without["work_min"][lane] - (0.0 if stops else couriers.to_go[jobs.courier_row[job]])
            cost_without = block["pay"][lane] * work_min + without["penalty"][lane]
            found.added_cost[job] = block["least_cost"][lane] - cost_without
            found.pickup_at[job] = block["pickup_at"][lane]
            found.door_at[job] = block["door_at"][lane]
        first += lanes


@inlined
def _prefetch_legs(arrays: RoundArrays, jobs: Jobs, job: int, size: int) -> None:
    courier = np.uint64(jobs.courier_row[job])
    order = np.uint64(jobs.order_rows[job, size - 1])
    prefetch_cell(arrays.table, arrays.order_node[order, 0], arrays.couriers.node[courier])
    for stop in range(arrays.couriers.stops[courier]):
        node = arrays.couriers.stop_node[courier, stop]
        for end in range(2):
            prefetch_cell(arrays.table, node, arrays.order_node[order, end])
            prefetch_cell(arrays.table, arrays.order_node[order, end], node)


@inlined
def _load_start(start: Record, block: Record, lane: int, arrays: RoundArrays, costs: RouteCosts, courier: int) -> None:
    couriers = arrays.couriers
    pace = 1 / couriers.speed[courier]
    start["clock"][lane] = couriers.busy_min[courier] + couriers.to_go[courier] * pace
    start["work_min"][lane] = couriers.busy_min[courier] + couriers.to_go[courier]
    start["penalty"][lane] = 0
    start["room"][lane] = couriers.room[courier]
    start["at_counter"][lane] = couriers.at_counter[courier]
    block["pace"][lane] = pace
    block["pay"][lane] = costs.pay[courier]
    block["least_cost"][lane] = OVERLOAD_COST


@inlined
def _load_legs(legs: np.ndarray, lane: int, arrays: RoundArrays, jobs: Jobs, job: int, size: int, stops: int) -> None:
    table = arrays.table
    courier = jobs.courier_row[job]
    order = np.uint64(jobs.order_rows[job, size - 1])
    pickup, door = np.uint64(arrays.order_node[order, 0]), np.uint64(arrays.order_node[order, 1])
    ready_min, due_min = arrays.order_min[order, 0], arrays.order_min[order, 1]
    node = np.uint64(arrays.couriers.node[courier])
    _load_leg(legs[_DIRECT, 0], lane, table[door, pickup], 0.0, due_min)
    _load_leg(legs[_TO_PICKUP, 0], lane, table[pickup, node], 1.0, ready_min)
    for position in range(stops):
        stop = jobs.routes[job, position] if len(jobs.routes) else position
        next_node, is_pickup, stop_min = find_stop(arrays, courier, jobs.order_rows, job, stop)
        last_node, node = node, np.uint64(next_node)
        _load_leg(legs[_UNCHANGED, position], lane, table[node, last_node], 1.0 * is_pickup, stop_min)
        _load_leg(legs[_FROM_PICKUP, position], lane, table[node, pickup], 1.0 * is_pickup, stop_min)
        _load_leg(legs[_FROM_DOOR, position], lane, table[node, door], 1.0 * is_pickup, stop_min)
        _load_leg(legs[_TO_PICKUP, position + 1], lane, table[pickup, node], 1.0, ready_min)
        _load_leg(legs[_TO_DOOR, position + 1], lane, table[door, node], 0.0, due_min)


@inlined
def _load_leg(leg: Record, lane: int, ride_min: float, is_pickup: float, stop_min: float) -> None:
    leg["ride_min"][lane] = ride_min
    leg["is_pickup"][lane] = is_pickup
    leg["stop_min"][lane] = stop_min


@inlined
def _try_places(
    progress: np.ndarray, legs: np.ndarray, block: Record, arrays: RoundArrays, costs: RouteCosts, stops: int
) -> None:
    """Try the new order's stops after each number of the others. It leaves `_WITHOUT` at the end of its route."""
    without, carrying, delivered = progress[_WITHOUT], progress[_CARRYING], progress[_DELIVERED]
    service_min = (np.float32(arrays.counter_min), np.float32(arrays.door_min))
    rates = (*service_min, np.float32(costs.delay), np.float32(costs.late))
    for pickup_at in range(stops + 1):
        progress[_CARRYING] = without
        _visit(carrying, legs[_TO_PICKUP, pickup_at], block, rates)
        for door_at in range(pickup_at, stops + 1):
            progress[_DELIVERED] = carrying
            _visit(delivered, legs[_DIRECT, 0] if door_at == pickup_at else legs[_TO_DOOR, door_at], block, rates)
            for stop in range(door_at, stops):
                _visit(delivered, legs[_FROM_DOOR if stop == door_at else _UNCHANGED, stop], block, rates)
            _keep_cheaper(block, delivered, np.float32(pickup_at), np.float32(door_at))
            if door_at < stops:
                _visit(carrying, legs[_FROM_PICKUP if door_at == pickup_at else _UNCHANGED, door_at], block, rates)
        if pickup_at < stops:
            _visit(without, legs[_UNCHANGED, pickup_at], block, rates)


@inlined
def _visit(progress: Record, leg: Record, block: Record, rates: tuple[Any, ...]) -> None:
    """In every lane, ride a leg and serve its stop. Both kinds of stop are worked out, so that there is no branch."""
    counter_min, door_min, delay_cost, late_cost = rates
    zero, half, one, overload_cost = np.float32(0), np.float32(0.5), np.float32(1), np.float32(OVERLOAD_COST)
    for lane in range(LANES):
        ride_min, stop_min = leg["ride_min"][lane], leg["stop_min"][lane]
        penalty, room = progress["penalty"][lane], progress["room"][lane]
        arrive = progress["clock"][lane] + ride_min * block["pace"][lane]
        work_min = progress["work_min"][lane] + ride_min

        same_counter = (progress["at_counter"][lane] > zero) & (ride_min == zero)
        _, clock_from_counter = collect(arrive, stop_min, half * counter_min, same_counter)
        _, work_from_counter = collect(work_min, stop_min, half * counter_min, same_counter)
        counter_penalty = zero if room > zero else overload_cost
        handover = arrive + half * door_min
        door_penalty = delay_cost * handover + late_cost * chance_of_lateness(stop_min - handover, handover)

        is_pickup = leg["is_pickup"][lane] > zero
        progress["clock"][lane] = clock_from_counter if is_pickup else arrive + door_min
        progress["work_min"][lane] = work_from_counter if is_pickup else work_min + door_min
        progress["penalty"][lane] = penalty + (counter_penalty if is_pickup else door_penalty)
        progress["room"][lane] = room - one if is_pickup else room + one
        progress["at_counter"][lane] = one if is_pickup else zero


@inlined
def _keep_cheaper(block: Record, end: Record, pickup_at: Any, door_at: Any) -> None:
    for lane in range(LANES):
        cost = block["pay"][lane] * end["work_min"][lane] + end["penalty"][lane]
        is_cheaper = np.float32(cost < block["least_cost"][lane])  # A choice would become a slow, masked store.
        block["least_cost"][lane] = min(cost, block["least_cost"][lane])
        block["pickup_at"][lane] += is_cheaper * (pickup_at - block["pickup_at"][lane])
        block["door_at"][lane] += is_cheaper * (door_at - block["door_at"][lane])
