"""Choosing a job's route, where the rules leave that to the platform. Times and stops are as in `routes.py`."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.policies.dispatch.value.routes import RoundArrays, chance_of_lateness, find_stop, stop_count

_INFEASIBLE = 1e30


@compiled(fastmath=True, error_model="numpy")
def insert_last_orders(
    arrays: RoundArrays, courier_row: Ints, order_rows: Ints, routes: Ints, pay_cost: Floats, delay: float, late: float
) -> None:
    """Put each job's last order where it costs least in `routes`, which hold the other stops and are changed in place.

    The quoting kernel does the same, but sees no risk in an order that is only just on time.

    Args:
        arrays: The round.
        courier_row: Each job's courier.
        order_rows: [job, member]: its orders, padded with -1.
        routes: [job, position].
        pay_cost: For each courier, the cost of a paid minute.
        delay: The cost of a minute until a delivery.
        late: The cost of a late order.
    """
    couriers = arrays.couriers
    half_counter = arrays.counter_min / 2
    width = routes.shape[1]
    # These are by position in the old route. The new pickup and drop-off come next, and then the courier's own place.
    node = np.empty(width + 1, np.int64)
    is_pickup = np.empty(width, np.bool_)
    stop_min = np.empty(width)
    leg_min = np.empty((width + 1, width))
    old_route = np.empty(width, np.int64)

    for job in range(len(courier_row)):
        courier = courier_row[job]
        size = stop_count(arrays, courier, order_rows, job)
        old_size = size - 2
        for position in range(size):
            stop = routes[job, position] if position < old_size else position
            old_route[position] = stop
            node[position], is_pickup[position], stop_min[position] = find_stop(arrays, courier, order_rows, job, stop)
        node[size] = couriers.node[courier]
        for origin in range(size + 1):
            for to in range(size):
                is_old_leg = to == (origin + 1 if origin < size else 0)
                if is_old_leg or to >= old_size or old_size <= origin < size:
                    leg_min[origin, to] = arrays.table[node[to], node[origin]]

        pace = 1 / couriers.speed[courier]
        least_cost = _INFEASIBLE
        best_places = (old_size, old_size + 1)
        for pickup_at in range(size - 1):
            for dropoff_at in range(pickup_at + 1, size):
                clock = couriers.busy_min[courier] + couriers.to_go[courier] * pace
                work_min = couriers.busy_min[courier] + couriers.to_go[courier]  # The clock at speed factor 1.
                at_counter = couriers.at_counter[courier]
                room = couriers.room[courier]
                last = size
                cost = 0.0
                for position in range(size):
                    stop = _old_position(position, pickup_at, dropoff_at, old_size)
                    leg = leg_min[last, stop]
                    if not is_pickup[stop]:
                        handover_min = clock + leg * pace + arrays.door_min / 2
                        clock = handover_min + arrays.door_min / 2
                        work_min += leg + arrays.door_min
                        cost += delay * handover_min
                        cost += late * chance_of_lateness(stop_min[stop] - handover_min, handover_min)
                        room += 1
                    elif room > 0:
                        same_counter = at_counter and leg == 0
                        _, clock = collect(clock + leg * pace, stop_min[stop], half_counter, same_counter)
                        _, work_min = collect(work_min + leg, stop_min[stop], half_counter, same_counter)
                        room -= 1
                    else:
                        cost = _INFEASIBLE
                        break
                    at_counter = is_pickup[stop]
                    last = stop
                cost += pay_cost[courier] * work_min
                if cost < least_cost:
                    least_cost = cost
                    best_places = (pickup_at, dropoff_at)

        for position in range(size):
            routes[job, position] = old_route[_old_position(position, best_places[0], best_places[1], old_size)]


@inlined
def _old_position(position: int, pickup_at: int, dropoff_at: int, old_size: int) -> int:
    """Which stop stands at `position`, once the new two stand at their places."""
    if position == pickup_at:
        return old_size
    if position == dropoff_at:
        return old_size + 1
    return position - (position > pickup_at) - (position > dropoff_at)
