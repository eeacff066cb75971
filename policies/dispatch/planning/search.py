"""Planning routes by cheapest insertion, and improving them by ruin and recreate (a large neighbourhood search).

The budget is counted in steps, each of which inserts one order, so a run repeats on any machine.
"""

# ruff: noqa: NPY002
# In compiled code `np.random` is numba's own generator, which `search` seeds.

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.roads.prefetch import prefetch_row
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.routes import (
    INFEASIBLE,
    STOPS_A_BLOCK,
    Plan,
    cheapest_insertion,
    insert_order,
    remove_order,
    update_route,
)

MAX_REMOVED = 5  # The most orders that are removed together.
TYPICAL_JOB_MIN = 10

# The rows of a shortlist: couriers who could come after their last stop, and those whose route passes by.
_FREE_IN_TIME, _PASSING_BY = range(2)


@compiled(fastmath=True, error_model="numpy")
def search(problem: RoutingProblem, plan: Plan, last_courier: Ints, nearest: int, steps: int, seed: int) -> None:
    """Plan the open orders, by changing `plan` in place. An order that costs more than its value is left out.

    Args:
        problem: The round.
        plan: As `initial_plan` gives it.
        last_courier: For each order, who had it in the last round's plan, or -1.
        nearest: How many couriers of each kind are shortlisted for an order.
        steps: How many orders to remove and insert again, once all have been tried.
        seed: Of the search's random choices.
    """
    np.random.seed(seed)
    shortlist = np.empty((2, nearest), np.int64)
    distance = np.empty((2, nearest))
    ready_min = problem.stop_min[: 2 * len(plan.courier) : 2]
    by_ready_time = np.argsort(ready_min)
    _construct(problem, plan, by_ready_time, last_courier, shortlist, distance)
    _ruin_and_recreate(problem, plan, by_ready_time, steps, shortlist, distance)


@compiled(cache=False, inline="always")
def _construct(
    problem: RoutingProblem, plan: Plan, orders: Ints, last_courier: Ints, shortlist: Ints, distance: Floats
) -> None:
    """Give orders to their last courier where that still pays, and then insert the others where they cost least."""
    for order in orders:
        courier = last_courier[order]
        if courier >= 0:
            _, pickup_at, dropoff_at = cheapest_insertion(problem, plan, courier, order, problem.order_value[order])
            if pickup_at >= 0:
                insert_order(problem, plan, courier, order, pickup_at, dropoff_at)
    for order in orders:
        if plan.courier[order] < 0:
            courier, pickup_at, dropoff_at = _best_insertion(problem, plan, order, shortlist, distance)
            if courier >= 0:
                insert_order(problem, plan, courier, order, pickup_at, dropoff_at)


@compiled(cache=False, inline="always")
def _ruin_and_recreate(
    problem: RoutingProblem, plan: Plan, by_ready_time: Ints, steps: int, shortlist: Ints, distance: Floats
) -> None:
    """Again and again, remove a few related orders and insert them in a random order. Undo that if it costs more."""
    removed = np.empty(MAX_REMOVED, np.int64)
    old_courier = np.empty(MAX_REMOVED, np.int64)
    # Each route as it was before each removal or insertion.
    saved_courier = np.empty(2 * MAX_REMOVED, np.int64)
    saved_length = np.empty(2 * MAX_REMOVED, np.int64)
    saved_route = np.empty((2 * MAX_REMOVED, plan.route.shape[1]), np.uint32)

    steps_left = steps
    while steps_left > 0:
        # The soonest orders are about to be committed, so they are drawn the most.
        rank = int(len(by_ready_time) * np.random.random() ** 1.5)
        count = _choose_related(problem, plan, by_ready_time[rank], removed)
        np.random.shuffle(removed[:count])
        steps_left -= count

        changes = 0
        gain = 0.0
        for turn in range(2 * count):
            removing = turn < count  # One pass over the orders removes them, and a second inserts them.
            order = removed[turn % count]
            pickup_at = dropoff_at = -1
            if removing:
                courier = plan.courier[order]
                old_courier[turn] = courier
            else:
                courier, pickup_at, dropoff_at = _best_insertion(problem, plan, order, shortlist, distance)
            if courier < 0:
                continue

            saved_courier[changes] = courier
            saved_length[changes] = plan.length[courier]
            saved_route[changes] = plan.route[courier]
            changes += 1
            old_cost = plan.cost[courier]
            if removing:
                remove_order(problem, plan, order)
            else:
                insert_order(problem, plan, courier, order, pickup_at, dropoff_at)
            value_gained = -problem.order_value[order] if removing else problem.order_value[order]
            gain += old_cost - plan.cost[courier] + value_gained

        if gain < -1e-6:
            for change in range(changes - 1, -1, -1):
                courier = saved_courier[change]
                plan.route[courier] = saved_route[change]
                plan.length[courier] = saved_length[change]
                update_route(problem, plan, courier)
            for turn in range(count):
                plan.courier[removed[turn]] = old_courier[turn]


@compiled(fastmath=True, error_model="numpy")
def _choose_related(problem: RoutingProblem, plan: Plan, first: int, chosen: Ints) -> int:
    """Fill `chosen` with the order `first`, up to two that are like it, and others of their couriers. Returns how many.

    Orders are alike if their pickups, drop-offs and ready times are close.
    """
    travel_min = problem.travel_min
    nodes = problem.stop_node
    open_stops = 2 * len(plan.courier)
    prefetch_row(travel_min, nodes[2 * first], problem.nearby_orders.shape[1])
    prefetch_row(travel_min, nodes[2 * first + 1], problem.nearby_orders.shape[1])
    count = 0
    order = first
    for _ in range(np.random.randint(1, 4)):
        chosen[count] = order
        count += 1

        courier = plan.courier[order]
        length = plan.length[courier] if courier >= 0 else 0
        for stop in plan.route[courier, :length]:
            is_open_dropoff = stop < open_stops and stop & 1
            if is_open_dropoff and count < len(chosen) and stop >> 1 not in chosen[:count]:
                chosen[count] = stop >> 1
                count += 1

        # The random weight and the skipped orders vary the choice from one step to the next.
        dropoff_weight = np.random.random()
        order = -1
        least_distance = INFEASIBLE
        considered = problem.nearby_orders.shape[1] if count < len(chosen) else 0
        for other in problem.nearby_orders[first, :considered]:
            between_pickups = travel_min[nodes[2 * first], nodes[2 * other]]
            between_dropoffs = travel_min[nodes[2 * first + 1], nodes[2 * other + 1]]
            distance = between_pickups + dropoff_weight * between_dropoffs
            distance += 0.5 * abs(problem.stop_min[2 * first] - problem.stop_min[2 * other])
            if distance < least_distance and other not in chosen[:count] and np.random.random() < 0.7:
                order = other
                least_distance = distance
        if order < 0:
            break
    return count


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _best_insertion(
    problem: RoutingProblem, plan: Plan, order: int, shortlist: Ints, distance: Floats
) -> tuple[int, int, int]:
    """The shortlisted courier to whom an order adds least, and its places in their route; or -1 for all three."""
    _fill_shortlist(problem, plan, order, shortlist, distance)
    least_cost = problem.order_value[order]
    best = (-1, -1, -1)
    for kind in range(2):
        for rank in range(shortlist.shape[1]):
            courier = shortlist[kind, rank]
            if courier >= 0:
                added_cost, pickup_at, dropoff_at = cheapest_insertion(problem, plan, courier, order, least_cost)
                if pickup_at >= 0:
                    least_cost = added_cost
                    best = (courier, pickup_at, dropoff_at)
    return best


@inlined
def _fill_shortlist(problem: RoutingProblem, plan: Plan, order: int, shortlist: Ints, distance: Floats) -> None:
    """Rank an order's candidates by two rough distances in minutes, and keep the best by each. -1 pads the lists."""
    travel_min = problem.travel_min
    pickup = problem.stop_node[2 * order]
    dropoff = problem.stop_node[2 * order + 1]
    ready = problem.stop_min[2 * order]
    last_rank = shortlist.shape[1] - 1
    for kind in range(2):
        for rank in range(last_rank + 1):
            shortlist[kind, rank] = -1
            distance[kind, rank] = INFEASIBLE

    start = problem.candidate_span[order, 0]
    stop = problem.candidate_span[order, 1]
    prefetch_row(travel_min, pickup, stop - start)
    job_min_per_cost = TYPICAL_JOB_MIN / problem.rates.unit
    last_column = np.uint64(plan.nodes.shape[1] - 1)  # Unsigned indices spare numba its test for negative ones.
    routed_count = np.uint64(0)
    for index in range(np.uint64(start), np.uint64(stop)):
        courier = problem.candidates[index]
        from_last_stop = travel_min[pickup, plan.nodes[courier, last_column]]
        arrive = plan.end_min[courier] + from_last_stop
        minute_cost = problem.pay_cost[courier] + problem.busy_cost[courier]
        after_route = max(arrive - ready, 0.0) + 0.4 * from_last_stop + job_min_per_cost * minute_cost
        if after_route < distance[_FREE_IN_TIME, last_rank] and plan.end_min[courier] <= problem.off_min[courier]:
            _add_to_shortlist(shortlist, distance, _FREE_IN_TIME, courier, after_route)
        plan.routed[routed_count] = courier  # The next overwrites one who has no stops, which spares a branch.
        routed_count += np.uint64(plan.length[courier] > 0)

    prefetch_row(travel_min, dropoff, stop - start)
    for index in range(routed_count):
        courier = plan.routed[index]
        detour_to_pickup = travel_min[pickup, plan.nodes[courier, 0]]
        detour_to_dropoff = np.float32(INFEASIBLE)
        for block in range(0, plan.length[courier], STOPS_A_BLOCK):
            for offset in range(STOPS_A_BLOCK):
                node = plan.nodes[courier, np.uint64(1 + block + offset)]
                detour_to_pickup = min(detour_to_pickup, travel_min[pickup, node])
                detour_to_dropoff = min(detour_to_dropoff, travel_min[dropoff, node])
        is_full = problem.free_slots[courier] <= 0
        within_route = detour_to_pickup + 0.6 * detour_to_dropoff + 3.0 * is_full
        if within_route < distance[_PASSING_BY, last_rank]:
            _add_to_shortlist(shortlist, distance, _PASSING_BY, courier, within_route)


@inlined
def _add_to_shortlist(shortlist: Ints, distance: Floats, kind: int, courier: int, minutes: float) -> None:
    """Insert a courier in order of distance, which drops the farthest."""
    rank = shortlist.shape[1] - 1
    while rank and distance[kind, rank - 1] > minutes:
        shortlist[kind, rank] = shortlist[kind, rank - 1]
        distance[kind, rank] = distance[kind, rank - 1]
        rank -= 1
    shortlist[kind, rank] = courier
    distance[kind, rank] = minutes
