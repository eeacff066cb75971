"""The compiled kernel behind every quote. It sees only what the platform sees. Times are minutes from now.

For one courier it tries each candidate route for a whole block of jobs at once, a job to a lane, so that the inner
loops run on vector instructions. A route is a sequence of local stop numbers: the courier's own stops first, then
the pickup and the drop-off of each new order.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.roads.labels import Table

LANES = 128
LATE_TOLERANCE_MIN = 1e-4  # Quotes are single precision, and must agree with the ledger about an order just in time.

# What is tracked along a route, and also the rows of the kernel's result.
WORK, DELAY, LATE, PICKUP, WAIT, DROPOFF = range(6)
FIGURES = 6
_CLOCK, _COST = 6, 7
_NEVER = 1e9


class Terms(NamedTuple):
    """The rules, and the weights by which one route is preferred to another."""

    counter_min: float
    door_min: float
    pickup_first: bool
    trips: bool
    work_weight: float
    late_weight: float
    delay_weight: float


class Riders(NamedTuple):
    """A row a courier. `stop_min` is when a pickup's meal is ready, or when a drop-off turns late."""

    node: Ints
    to_go: Floats
    busy_min: Floats
    at_counter: Bools
    speed: Floats
    room: Ints
    stops: Ints
    stop_node: Ints
    stop_is_pickup: Bools
    stop_min: Floats


@compiled
def collect(arrive: float, ready: float, half_service: float, same_counter: bool) -> tuple[float, float]:
    """When a meal is picked up, and when the courier leaves. Meals from one counter share its service time."""
    if same_counter:
        return max(arrive, ready), max(arrive, ready + half_service)
    picked = max(arrive + half_service, ready)
    return picked, picked + half_service


@compiled
def schedule(table: Table, riders: Riders, terms: Terms) -> tuple[Floats, Floats]:
    """When each planned stop will be done, and when each route would end at speed factor 1."""
    done, end = np.full(riders.stop_min.shape, np.nan), np.empty(len(riders.node))
    for rider in range(len(riders.node)):
        pace, node, at_counter = 1 / riders.speed[rider], riders.node[rider], riders.at_counter[rider]
        clock, plain = riders.busy_min[rider] + riders.to_go[rider] * pace, riders.busy_min[rider] + riders.to_go[rider]
        for stop in range(riders.stops[rider]):
            leg = table[riders.stop_node[rider, stop], node]
            if riders.stop_is_pickup[rider, stop]:
                ready, same = riders.stop_min[rider, stop], at_counter and leg == 0
                done[rider, stop], clock = collect(clock + leg * pace, ready, terms.counter_min / 2, same)
                plain = collect(plain + leg, ready, terms.counter_min / 2, same)[1]
            else:
                clock, plain = clock + leg * pace + terms.door_min, plain + leg + terms.door_min
                done[rider, stop] = clock - terms.door_min / 2
            node, at_counter = riders.stop_node[rider, stop], riders.stop_is_pickup[rider, stop]
        end[rider] = plain if riders.stops[rider] else riders.busy_min[rider]
    return done, end


@compiled(fastmath=True)
def reach(table: Table, riders: Riders, couriers: Ints, pickups: Ints) -> Floats:
    """[pickup, courier]: minutes to the pickup from the closest of the courier's position and planned stops."""
    places = np.empty((len(couriers) * (riders.stop_node.shape[1] + 1), 2), np.uint32)  # Node and column.
    count = 0
    for stop in range(-1, riders.stop_node.shape[1]):
        for column in range(len(couriers)):
            rider = couriers[column]
            if stop < riders.stops[rider]:
                places[count, 0] = riders.node[rider] if stop < 0 else riders.stop_node[rider, stop]
                places[count, 1] = column
                count += 1
    minutes = np.empty((len(pickups), len(couriers)), np.float32)
    for row in range(len(pickups)):
        for at in range(count):
            leg, column = table[np.uint32(pickups[row]), places[at, 0]], places[at, 1]
            minutes[row, column] = leg if at < len(couriers) else min(leg, minutes[row, column])
    return minutes


@compiled
def _next_permutation(route: Ints, first: int, size: int) -> bool:
    """Step `route[first:size]` to its next order, lexicographically; False after the last."""
    pivot = size - 2
    while pivot >= first and route[pivot] > route[pivot + 1]:
        pivot -= 1
    if pivot < first:
        return False
    other = size - 1
    while route[other] < route[pivot]:
        other -= 1
    route[pivot], route[other] = route[other], route[pivot]
    for step in range((size - 1 - pivot) // 2):
        low, high = pivot + 1 + step, size - 1 - step
        route[low], route[high] = route[high], route[low]
    return True


@compiled
def _pickups_first(route: Ints, is_pickup: Bools, own: int, size: int) -> int:
    """Lay out the new pickups, the courier's pending ones, then every drop-off. Returns the number of pickups."""
    pickups = 0
    for turn in range(size):
        stop = (own + turn) % size
        if is_pickup[stop]:
            route[pickups] = stop
            pickups += 1
    at = pickups
    for stop in range(size):
        if not is_pickup[stop]:
            route[at] = stop
            at += 1
    return pickups


@compiled
def _insert(route: Ints, base: Ints, size: int, pickup_at: int, dropoff_at: int) -> None:
    """Lay out `base` with the last two of `size` stops at the given places."""
    for at in range(size):
        route[at] = base[at - (at > pickup_at) - (at > dropoff_at)]
    route[pickup_at], route[dropoff_at] = size - 2, size - 1


class _Block(NamedTuple):
    """Working space for one courier's block of jobs. The last axis is the lane, and the last `node` is the start."""

    node: Ints
    stop_min: Floats
    is_pickup: Bools
    legs: Floats
    known: Bools
    now: Floats
    best: Floats
    route: Ints
    base: Ints
    chosen: Ints


@compiled(cache=False, forceinline=True)
def _new_block(most_stops: int) -> _Block:
    return _Block(
        np.zeros((most_stops + 1, LANES), np.uint32),
        np.zeros((most_stops, LANES), np.float32),
        np.zeros(most_stops, np.bool_),
        np.zeros((most_stops + 1, most_stops, LANES), np.float32),
        np.zeros((most_stops + 1, most_stops), np.bool_),
        np.zeros((_COST + 1, LANES), np.float32),
        np.zeros((_COST + 1, LANES), np.float32),
        np.zeros(most_stops, np.int64),
        np.zeros(most_stops, np.int64),
        np.zeros(most_stops, np.int64),
    )


@inlined
def _padded(lanes: int) -> int:
    """Whole vectors are quicker than a few stray lanes. What the extra lanes hold is never read out."""
    return (lanes + 31) & ~31 if lanes > 2 else lanes


@inlined
def _load_own_stops(block: _Block, riders: Riders, done: Floats, rider: int, lanes: int) -> float:
    """Returns the sum of the delivery times as they are planned."""
    planned_delay, block.node[len(block.node) - 1, 0] = 0.0, riders.node[rider]
    for last in range(len(block.known)):
        for stop in range(block.known.shape[1]):
            block.known[last, stop] = False
    for stop in range(riders.stops[rider]):
        block.is_pickup[stop], block.base[stop] = riders.stop_is_pickup[rider, stop], stop
        block.node[stop, 0], minute = riders.stop_node[rider, stop], riders.stop_min[rider, stop]
        if not block.is_pickup[stop]:
            planned_delay += done[rider, stop]
            if done[rider, stop] > minute:
                minute = _NEVER  # Late already, so this offer cannot make it so.
        for lane in range(_padded(lanes)):
            block.stop_min[stop, lane] = minute
    return planned_delay


@inlined
def _load_new_stops(
    block: _Block, order_node: Ints, order_min: Floats, orders: Ints, job: int, lanes: int, own: int
) -> int:
    """Returns the number of stops in all."""
    stops = own
    for member in range(orders.shape[1]):
        if orders[job, member] >= 0:
            block.is_pickup[stops], block.is_pickup[stops + 1] = True, False
            for lane in range(lanes):
                order = np.uint64(orders[np.uint64(job + lane), member])
                block.node[stops, lane], block.stop_min[stops, lane] = order_node[order, 0], order_min[order, 0]
                block.node[stops + 1, lane], block.stop_min[stops + 1, lane] = order_node[order, 1], order_min[order, 1]
            stops += 2
    return stops


@inlined
def _look_up_leg(block: _Block, table: Table, last: int, stop: int, own: int, lanes: int) -> None:
    """Only new stops differ from lane to lane."""
    node, legs, to_new, from_new = block.node, block.legs, stop >= own, own <= last < len(block.node) - 1
    to, origin = node[stop, 0], node[last, 0]
    if to_new and from_new:
        for lane in range(lanes):
            legs[last, stop, lane] = table[node[stop, lane], node[last, lane]]
    elif to_new:
        for lane in range(lanes):
            legs[last, stop, lane] = table[node[stop, lane], origin]
    elif from_new:
        for lane in range(lanes):
            legs[last, stop, lane] = table[to, node[last, lane]]
    else:
        minutes = table[to, origin]
        for lane in range(_padded(lanes)):
            legs[last, stop, lane] = minutes
    block.known[last, stop] = True


@inlined
def _walk(block: _Block, table: Table, riders: Riders, terms: Terms, rider: int, size: int, lanes: int) -> None:
    """Follow `block.route` in every lane, into `block.now`."""
    now, legs, stop_min, own, width = block.now, block.legs, block.stop_min, riders.stops[rider], _padded(lanes)
    zero, one, pace = np.float32(0), np.float32(1), np.float32(1 / riders.speed[rider])
    half_counter, half_door = np.float32(terms.counter_min / 2), np.float32(terms.door_min / 2)
    plain_start = np.float32(riders.busy_min[rider] + riders.to_go[rider])
    clock_start = np.float32(riders.busy_min[rider] + riders.to_go[rider] * pace)
    for lane in range(width):
        now[WORK, lane], now[_CLOCK, lane], now[PICKUP, lane] = plain_start, clock_start, _NEVER
        now[DELAY, lane], now[LATE, lane], now[WAIT, lane] = zero, zero, zero

    last, at_counter, load = len(block.node) - 1, riders.at_counter[rider], 0
    for at in range(size if terms.trips else 0):
        load += -1 if block.is_pickup[block.route[at]] else 1
    for at in range(size):
        stop = block.route[at]
        if not block.known[last, stop]:
            _look_up_leg(block, table, last, stop, own, lanes)
        if block.is_pickup[stop]:
            for lane in range(width):
                leg, ready = legs[last, stop, lane], stop_min[stop, lane]
                arrive, same = now[_CLOCK, lane] + leg * pace, at_counter & (leg == zero)
                now[_CLOCK, lane] = collect(arrive, ready, half_counter, same)[1]
                now[WORK, lane] = collect(now[WORK, lane] + leg, ready, half_counter, same)[1]
                if stop >= own:
                    now[PICKUP, lane] = min(now[PICKUP, lane], arrive)
                    now[WAIT, lane] += max(zero, ready - arrive - half_counter)
            for lane in range(width if terms.trips and load else 0):  # A trip collects at one counter only.
                now[WORK, lane] += zero if at_counter & (legs[last, stop, lane] == zero) else np.float32(_NEVER)
        else:
            for lane in range(width):
                leg = legs[last, stop, lane]
                handed = now[_CLOCK, lane] + leg * pace + half_door
                now[_CLOCK, lane] = handed + half_door
                now[WORK, lane] += leg + half_door + half_door
                now[DELAY, lane] += handed
                now[LATE, lane] += one if handed > stop_min[stop, lane] else zero
                if stop >= own:
                    now[DROPOFF, lane] = handed
        last, at_counter = stop, block.is_pickup[stop]
        load += 1 if at_counter else -1


@inlined
def _keep_better(block: _Block, terms: Terms, size: int, lanes: int) -> None:
    """Keep each lane's cheaper figures, and the first lane's cheaper route."""
    now, best, before = block.now, block.best, block.best[_COST, 0]
    work, late, delay = np.float32(terms.work_weight), np.float32(terms.late_weight), np.float32(terms.delay_weight)
    for lane in range(_padded(lanes)):
        cost = work * now[WORK, lane] + delay * now[DELAY, lane] + late * now[LATE, lane]
        better = cost < best[_COST, lane]
        for figure in range(FIGURES):
            tried, kept = now[figure, lane], best[figure, lane]
            best[figure, lane] = tried if better else kept
        best[_COST, lane] = min(cost, best[_COST, lane])
    if best[_COST, 0] < before:
        for at in range(size):
            block.chosen[at] = block.route[at]


@inlined
def _fits(block: _Block, room: int, size: int) -> bool:
    least = room
    for at in range(size):
        room += -1 if block.is_pickup[block.route[at]] else 1
        least = min(least, room)
    return least >= 0


@inlined
def _search(
    block: _Block, table: Table, riders: Riders, terms: Terms, rider: int, size: int, lanes: int, given: bool
) -> None:
    """Try the given route, or every order of the drop-offs, or every place for the last order's two stops."""
    pickups, pickup_at, dropoff_at, more = 0, 0, 1, True
    if terms.pickup_first and not given:
        pickups = _pickups_first(block.route, block.is_pickup, riders.stops[rider], size)
    for lane in range(_padded(lanes)):
        block.best[_COST, lane] = 1e30
    while more:
        if not given and not terms.pickup_first:
            _insert(block.route, block.base, size, pickup_at, dropoff_at)
        if _fits(block, riders.room[rider], size):
            _walk(block, table, riders, terms, rider, size, lanes)
            _keep_better(block, terms, size, lanes)
        if given:
            more = False
        elif terms.pickup_first:
            more = _next_permutation(block.route, pickups, size)
        elif dropoff_at + 1 < size:
            dropoff_at += 1
        else:
            pickup_at, dropoff_at = pickup_at + 1, pickup_at + 2
            more = dropoff_at < size
    for at in range(size):
        block.base[at] = block.chosen[at]


@compiled(fastmath=True, error_model="numpy")
def quote(
    table: Table,
    riders: Riders,
    planned: tuple[Floats, Floats],
    order_node: Ints,
    order_min: Floats,
    terms: Terms,
    courier: Ints,
    orders: Ints,
    routes: Ints,
) -> Floats:
    """Quote jobs: `courier[job]` takes `orders[job]` (padded with -1). Returns [figure, job].

    `order_node` and `order_min` are [order, pickup or drop-off]. If `routes` has a row for each job, a row that is
    filled in is followed, and a row of -1 receives the best route. If it has no rows, jobs are single orders, and
    those of one courier that stand together are quoted together.
    """
    done, planned_end = planned
    block = _new_block(riders.stop_node.shape[1] + 2 * orders.shape[1])
    result, best, job = np.empty((FIGURES, len(courier)), np.float32), block.best, 0
    while job < len(courier):
        rider, lanes = courier[job], 1
        while not len(routes) and lanes < LANES and job + lanes < len(courier) and courier[job + lanes] == rider:
            lanes += 1
        own, planned_delay = riders.stops[rider], _load_own_stops(block, riders, done, rider, lanes)
        stops = _load_new_stops(block, order_node, order_min, orders, job, lanes, own)

        given = len(routes) > 0 and routes[job, 0] >= 0
        for at in range(stops if given else 0):
            block.route[at] = routes[job, at]
        # A flexible route takes in a bundle's orders one by one; the other kinds are searched whole.
        for size in range(stops if given or terms.pickup_first else own + 2, stops + 1, 2):
            _search(block, table, riders, terms, rider, size, lanes, given)

        end, delay = np.float32(planned_end[rider]), np.float32(planned_delay)
        for lane in range(_padded(lanes)):
            best[WORK, lane] = max(np.float32(0), best[WORK, lane] - end)
            best[DELAY, lane] -= delay
        for figure in range(FIGURES):
            for lane in range(lanes):
                result[figure, np.uint64(job + lane)] = best[figure, lane]
        for at in range(stops if len(routes) else 0):
            routes[job, at] = block.chosen[at]
        job += lanes
    return result
