"""What each of many pairs of a courier and an order would cost, in minutes. An order's shortlist goes by that.

Where the platform chooses the routes, these are the times of the quoting kernel, found twice as quickly. That kernel
takes one courier at a time, and a courier here has only a few pairs. So a block is of any couriers who have the same
number of stops, a pair to a lane, and routes that begin alike are followed only from where they part.
"""

from typing import Any

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.value.prefetch import prefetch_both_ways
from waimai.policies.dispatch.value.routes import RoundArrays

# A pair costs its paid work, to which these add minutes.
DELAY_WEIGHT = 0.4
LATE_MIN = 3.0
IMPOSSIBLE_MIN = 1e6  # A job that the rules do not allow has more work than this, and costs more.
_NO_ROUTE_MIN = 2 * IMPOSSIBLE_MIN

LANES = 64
PREFETCH_AHEAD = 12  # Pairs. Memory answers in about the time that these take to load.


def _lanes_of(*fields: str) -> np.dtype:
    """A record with a number in each lane for each field. Its layout is constant, so loops over it are vectorised."""
    return np.dtype([(field, np.float32, LANES) for field in fields], align=True)


# A courier who has just served a stop. `work_min` is `clock` at speed factor 1, and `penalty_min` is all but the pay.
_PROGRESS = _lanes_of("clock", "work_min", "penalty_min", "room", "at_counter")
# A ride and the stop at its end. `stop_min` is when the meal is ready, or the order turns late.
_LEG = _lanes_of("ride_min", "is_pickup", "stop_min")
_PAIRS = _lanes_of("pace", "reservation", "planned_work_min", "least_min")

# Progress is kept for each stage of the new order, and legs as [kind, own stops served before it].
_WITHOUT, _CARRYING, _DELIVERED = range(3)
_OWN, _TO_PICKUP, _FROM_PICKUP, _TO_DOOR, _FROM_DOOR, _DIRECT = range(6)

Record = Any


def quoted_cost_min(quotes: Quotes, reservation: Floats) -> Floats:
    """The cost of each quoted pair, given what each courier is expected to ask."""
    paid_min = quotes.work_min * quotes.by_courier(reservation)
    cost_min = paid_min + DELAY_WEIGHT * quotes.delay_min + LATE_MIN * quotes.late
    return np.where(quotes.work_min < IMPOSSIBLE_MIN, cost_min, IMPOSSIBLE_MIN)


def pair_cost_min(market: Market, courier_row: Ints, order_row: Ints, reservation: Floats) -> Floats:
    """The cost of each pair. It is quickest where they are sorted as `nearest_pairs` sorts them."""
    quoter = market._quoter
    if market.rules.route != "flexible":
        return quoted_cost_min(quoter.pairs(courier_row, order_row), reservation)
    places = quoter.states.stop_node.shape[1] + 1
    space = np.zeros(3, _PROGRESS), np.zeros((6, places), _LEG), np.zeros(1, _PAIRS)
    cost_min = np.empty(len(courier_row))
    _, planned_work_min = quoter.planned
    _cost_blocks(cost_min, *space, RoundArrays.of(market), planned_work_min, reservation, courier_row, order_row)
    return cost_min


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _cost_blocks(
    cost_min: Floats,
    progress: np.ndarray,
    legs: np.ndarray,
    one_block: np.ndarray,
    arrays: RoundArrays,
    planned_work_min: Floats,
    reservation: Floats,
    courier_row: Ints,
    order_row: Ints,
) -> None:
    couriers = arrays.couriers
    pairs = one_block[0]
    first = 0
    while first < len(courier_row):
        stops = couriers.stops[courier_row[first]]
        lanes = 0
        for pair in range(first, min(first + LANES, len(courier_row))):
            courier = np.uint64(courier_row[pair])
            if couriers.stops[courier] != stops:
                break
            _load_start(progress[_WITHOUT], pairs, np.uint64(lanes), arrays, courier)
            _load_legs(legs, np.uint64(lanes), arrays, courier, np.uint64(order_row[pair]))
            pairs["reservation"][lanes] = reservation[courier]
            pairs["planned_work_min"][lanes] = planned_work_min[courier]
            lanes += 1
            if pair + PREFETCH_AHEAD < len(courier_row):
                _prefetch_legs(arrays, courier_row[pair + PREFETCH_AHEAD], order_row[pair + PREFETCH_AHEAD])
        _try_routes(progress, legs, pairs, arrays, stops)
        for lane in range(lanes):
            cost_min[first + lane] = pairs["least_min"][lane] - progress[_WITHOUT]["penalty_min"][lane]
        first += lanes


@inlined
def _load_start(start: Record, pairs: Record, lane: int, arrays: RoundArrays, courier: int) -> None:
    couriers = arrays.couriers
    pace = 1 / couriers.speed[courier]
    start["clock"][lane] = couriers.busy_min[courier] + couriers.to_go[courier] * pace
    start["work_min"][lane] = couriers.busy_min[courier] + couriers.to_go[courier]
    start["room"][lane] = couriers.room[courier]
    start["at_counter"][lane] = couriers.at_counter[courier]
    start["penalty_min"][lane] = 0
    pairs["pace"][lane] = pace
    pairs["least_min"][lane] = _NO_ROUTE_MIN


@inlined
def _load_legs(legs: np.ndarray, lane: int, arrays: RoundArrays, courier: int, order: int) -> None:
    table, couriers = arrays.table, arrays.couriers
    pickup, door = np.uint64(arrays.order_node[order, 0]), np.uint64(arrays.order_node[order, 1])
    ready_min, due_min = arrays.order_min[order, 0], arrays.order_min[order, 1]
    _load_leg(legs[_DIRECT, 0], lane, table[door, pickup], 0.0, due_min)
    node = np.uint64(couriers.node[courier])
    _load_leg(legs[_TO_PICKUP, 0], lane, table[pickup, node], 1.0, ready_min)
    for stop in range(couriers.stops[courier]):
        last_node, node = node, np.uint64(couriers.stop_node[courier, stop])
        is_pickup = 1.0 * couriers.stop_is_pickup[courier, stop]
        stop_min = couriers.stop_min[courier, stop]
        _load_leg(legs[_OWN, stop], lane, table[node, last_node], is_pickup, stop_min)
        _load_leg(legs[_FROM_PICKUP, stop], lane, table[node, pickup], is_pickup, stop_min)
        _load_leg(legs[_FROM_DOOR, stop], lane, table[node, door], is_pickup, stop_min)
        _load_leg(legs[_TO_PICKUP, stop + 1], lane, table[pickup, node], 1.0, ready_min)
        _load_leg(legs[_TO_DOOR, stop + 1], lane, table[door, node], 0.0, due_min)


@inlined
def _prefetch_legs(arrays: RoundArrays, courier: int, order: int) -> None:
    for stop in range(arrays.couriers.stops[courier]):
        node = arrays.couriers.stop_node[courier, stop]
        prefetch_both_ways(arrays.table, node, arrays.order_node[order, 0])
        prefetch_both_ways(arrays.table, node, arrays.order_node[order, 1])


@inlined
def _load_leg(leg: Record, lane: int, ride_min: float, is_pickup: float, stop_min: float) -> None:
    leg["ride_min"][lane] = ride_min
    leg["is_pickup"][lane] = is_pickup
    leg["stop_min"][lane] = stop_min


@inlined
def _try_routes(progress: np.ndarray, legs: np.ndarray, pairs: Record, arrays: RoundArrays, stops: int) -> None:
    """Try the new order's stops after each number of the courier's own."""
    without, carrying, delivered = progress[_WITHOUT], progress[_CARRYING], progress[_DELIVERED]
    for pickup_at in range(stops + 1):
        progress[_CARRYING] = without
        _visit(carrying, legs[_TO_PICKUP, pickup_at], pairs, arrays)
        for door_at in range(pickup_at, stops + 1):
            progress[_DELIVERED] = carrying
            _visit(delivered, legs[_DIRECT, 0] if door_at == pickup_at else legs[_TO_DOOR, door_at], pairs, arrays)
            for stop in range(door_at, stops):
                _visit(delivered, legs[_FROM_DOOR if stop == door_at else _OWN, stop], pairs, arrays)
            _keep_cheaper(pairs, delivered)
            if door_at < stops:
                _visit(carrying, legs[_FROM_PICKUP if door_at == pickup_at else _OWN, door_at], pairs, arrays)
        if pickup_at < stops:
            _visit(without, legs[_OWN, pickup_at], pairs, arrays)


@inlined
def _visit(progress: Record, leg: Record, pairs: Record, arrays: RoundArrays) -> None:
    """In every lane, ride a leg and serve its stop. Both kinds of stop are worked out, so that there is no branch."""
    zero, one = np.float32(0), np.float32(1)
    delay_weight, late_min, overloaded_min = np.float32(DELAY_WEIGHT), np.float32(LATE_MIN), np.float32(_NO_ROUTE_MIN)
    half_counter, half_door = np.float32(arrays.counter_min / 2), np.float32(arrays.door_min / 2)
    for lane in range(LANES):
        ride_min, stop_min = leg["ride_min"][lane], leg["stop_min"][lane]
        penalty_min, room = progress["penalty_min"][lane], progress["room"][lane]
        arrive = progress["clock"][lane] + ride_min * pairs["pace"][lane]
        work_min = progress["work_min"][lane] + ride_min

        same_counter = (progress["at_counter"][lane] > zero) & (ride_min == zero)
        _, clock_from_counter = collect(arrive, stop_min, half_counter, same_counter)
        _, work_from_counter = collect(work_min, stop_min, half_counter, same_counter)
        counter_penalty = zero if room > zero else overloaded_min
        handover = arrive + half_door
        door_penalty = delay_weight * handover + (late_min if handover > stop_min else zero)

        is_pickup = leg["is_pickup"][lane] > zero
        progress["clock"][lane] = clock_from_counter if is_pickup else handover + half_door
        progress["work_min"][lane] = work_from_counter if is_pickup else work_min + half_door + half_door
        progress["penalty_min"][lane] = penalty_min + (counter_penalty if is_pickup else door_penalty)
        progress["room"][lane] = room - one if is_pickup else room + one
        progress["at_counter"][lane] = one if is_pickup else zero


@inlined
def _keep_cheaper(pairs: Record, end: Record) -> None:
    for lane in range(LANES):
        work_min = max(end["work_min"][lane] - pairs["planned_work_min"][lane], np.float32(0))
        cost_min = pairs["reservation"][lane] * work_min + end["penalty_min"][lane]
        pairs["least_min"][lane] = min(pairs["least_min"][lane], cost_min)
