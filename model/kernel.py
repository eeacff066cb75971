"""The compiled kernel behind every quote. It sees only what the platform sees. Times are minutes from now.

For one courier it tries each candidate route for a whole block of jobs at once, a job to a lane, so that the inner
loops run on vector instructions. A route is a sequence of local stop numbers: the courier's own stops first, then
the pickup and the drop-off of each new order.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from waimai.model.arrays import Bools, Floats, Ints

LANES = 128
LATE_TOLERANCE_MIN = 1e-4  # Quotes are single precision, and must agree with the ledger about an order just in time.

# What is tracked along a route, and also the rows of the kernel's result.
WORK, DELAY, LATE, PICKUP, WAIT, DROPOFF = range(6)
FIGURES = 6
_CLOCK, _COST = 6, 7


class Terms(NamedTuple):
    """The rules, and the weights by which one route is preferred to another."""

    counter_min: float
    door_min: float
    pickup_first: bool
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


@njit(cache=True)
def collect(arrive: float, ready: float, half_service: float, same_counter: bool) -> tuple[float, float]:
    """When a meal is picked up, and when the courier leaves. Meals from one counter share its service time."""
    if same_counter:
        return max(arrive, ready), max(arrive, ready + half_service)
    picked = max(arrive + half_service, ready)
    return picked, picked + half_service


@njit(cache=True)
def schedule(table: Floats, riders: Riders, terms: Terms) -> tuple[Floats, Floats]:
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


@njit(cache=True)
def reach(table: Floats, riders: Riders, couriers: Ints, pickups: Ints) -> Floats:
    """[pickup, courier]: minutes to the pickup from the closest of the courier's position and planned stops."""
    minutes = np.empty((len(pickups), len(couriers)), np.float32)
    for row in range(len(pickups)):
        for column in range(len(couriers)):
            rider = couriers[column]
            least = table[pickups[row], riders.node[rider]]
            for stop in range(riders.stops[rider]):
                least = min(least, table[pickups[row], riders.stop_node[rider, stop]])
            minutes[row, column] = least
    return minutes


@njit(cache=True)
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


@njit(cache=True)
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


@njit(cache=True)
def _insert(route: Ints, base: Ints, size: int, pickup_at: int, dropoff_at: int) -> None:
    """Lay out `base` with the last two of `size` stops at the given places."""
    for at in range(size):
        route[at] = base[at - (at > pickup_at) - (at > dropoff_at)]
    route[pickup_at], route[dropoff_at] = size - 2, size - 1


@njit(cache=True, fastmath=True, error_model="numpy")
def quote(
    table: Floats,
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
    done, old_end = planned
    start = riders.stop_node.shape[1] + 2 * orders.shape[1]  # The local number of the courier's position.
    node, stop_min = np.empty((start + 1, LANES), np.int32), np.empty((start, LANES), np.float32)
    legs, known = np.empty((start + 1, start, LANES), np.float32), np.empty((start + 1, start), np.int64)
    now, best = np.empty((8, LANES), np.float32), np.empty((8, LANES), np.float32)
    route, base, chosen = np.empty(start, np.int64), np.empty(start, np.int64), np.empty(start, np.int64)
    is_pickup = np.empty(start, np.bool_)
    result = np.empty((FIGURES, len(courier)), np.float32)
    known[:] = -1
    zero, one = np.float32(0), np.float32(1)
    half_counter, half_door = np.float32(terms.counter_min / 2), np.float32(terms.door_min / 2)
    work_weight, late_weight = np.float32(terms.work_weight), np.float32(terms.late_weight)
    delay_weight = np.float32(terms.delay_weight)

    job = 0
    while job < len(courier):
        rider, lanes = courier[job], 1
        while not len(routes) and lanes < LANES and job + lanes < len(courier) and courier[job + lanes] == rider:
            lanes += 1
        own, pace = riders.stops[rider], np.float32(1 / riders.speed[rider])
        plain_start = np.float32(riders.busy_min[rider] + riders.to_go[rider])
        clock_start = np.float32(riders.busy_min[rider] + riders.to_go[rider] * pace)

        old_delay, node[start, 0] = 0.0, riders.node[rider]
        for stop in range(own):
            is_pickup[stop], base[stop] = riders.stop_is_pickup[rider, stop], stop
            node[stop, 0], minute = riders.stop_node[rider, stop], riders.stop_min[rider, stop]
            if not is_pickup[stop]:
                old_delay += done[rider, stop]
                if done[rider, stop] > minute:
                    minute = 1e9  # Late already, so this offer cannot make it so.
            for lane in range(lanes):
                stop_min[stop, lane] = minute
        stops = own
        for member in range(orders.shape[1]):
            if orders[job, member] >= 0:
                for end in range(2):
                    is_pickup[stops] = end == 0
                    for lane in range(lanes):
                        order = np.uint64(orders[np.uint64(job + lane), member])
                        node[stops, lane], stop_min[stops, lane] = order_node[order, end], order_min[order, end]
                    stops += 1

        # A flexible route takes in a bundle's orders one by one; the other kinds are searched whole.
        given = len(routes) > 0 and routes[job, 0] >= 0
        for size in range(stops if given or terms.pickup_first else own + 2, stops + 1, 2):
            pickups, pickup_at, dropoff_at = 0, 0, 1
            if given:
                for at in range(size):
                    route[at] = routes[job, at]
            elif terms.pickup_first:
                pickups = _pickups_first(route, is_pickup, own, size)
            for lane in range(lanes):
                best[_COST, lane] = 1e30

            more = True
            while more:
                if not given and not terms.pickup_first:
                    _insert(route, base, size, pickup_at, dropoff_at)
                room, fits = riders.room[rider], True
                for at in range(size):
                    room += -1 if is_pickup[route[at]] else 1
                    fits &= room >= 0

                if fits:
                    for lane in range(lanes):
                        now[WORK, lane], now[_CLOCK, lane] = plain_start, clock_start
                        now[DELAY, lane], now[LATE, lane], now[WAIT, lane], now[PICKUP, lane] = zero, zero, zero, 1e30
                    last, at_counter = start, riders.at_counter[rider]
                    for at in range(size):
                        stop = route[at]
                        if known[last, stop] != job:
                            known[last, stop] = job
                            # Only new stops differ from lane to lane.
                            to_step, from_step = int(stop >= own), int(own <= last < start)
                            for lane in range(lanes):
                                to, origin = node[stop, lane * to_step], node[last, lane * from_step]
                                legs[last, stop, lane] = table[np.uint32(to), np.uint32(origin)]
                        new = stop >= own
                        if is_pickup[stop]:
                            for lane in range(lanes):
                                leg, ready = legs[last, stop, lane], stop_min[stop, lane]
                                arrive, same = now[_CLOCK, lane] + leg * pace, at_counter & (leg == zero)
                                now[_CLOCK, lane] = collect(arrive, ready, half_counter, same)[1]
                                now[WORK, lane] = collect(now[WORK, lane] + leg, ready, half_counter, same)[1]
                                if new:
                                    now[PICKUP, lane] = min(now[PICKUP, lane], arrive)
                                    now[WAIT, lane] += max(zero, ready - arrive - half_counter)
                        else:
                            for lane in range(lanes):
                                leg = legs[last, stop, lane]
                                handed = now[_CLOCK, lane] + leg * pace + half_door
                                now[_CLOCK, lane] = handed + half_door
                                now[WORK, lane] += leg + half_door + half_door
                                now[DELAY, lane] += handed
                                now[LATE, lane] += one if handed > stop_min[stop, lane] else zero
                                if new:
                                    now[DROPOFF, lane] = handed
                        last, at_counter = stop, is_pickup[stop]

                    before = best[_COST, 0]
                    for lane in range(lanes):
                        cost = work_weight * now[WORK, lane] + delay_weight * now[DELAY, lane]
                        now[_COST, lane] = cost + late_weight * now[LATE, lane]
                    for figure in range(8):  # _COST comes last.
                        for lane in range(lanes):
                            tried, kept = now[figure, lane], best[figure, lane]
                            best[figure, lane] = tried if now[_COST, lane] < best[_COST, lane] else kept
                    if best[_COST, 0] < before:
                        for at in range(size):
                            chosen[at] = route[at]

                if given:
                    more = False
                elif terms.pickup_first:
                    more = _next_permutation(route, pickups, size)
                elif dropoff_at + 1 < size:
                    dropoff_at += 1
                else:
                    pickup_at, dropoff_at = pickup_at + 1, pickup_at + 2
                    more = dropoff_at < size
            for at in range(size):
                base[at] = chosen[at]

        for lane in range(lanes):
            best[WORK, lane] = max(zero, best[WORK, lane] - np.float32(old_end[rider]))
            best[DELAY, lane] -= np.float32(old_delay)
        for figure in range(FIGURES):
            for lane in range(lanes):
                result[figure, np.uint64(job + lane)] = best[figure, lane]
        if len(routes):
            for at in range(stops):
                routes[job, at] = chosen[at]
        job += lanes
    return result
