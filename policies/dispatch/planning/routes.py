"""What one courier's planned route costs, and where an order fits into it best."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.policies.dispatch.planning.problem import Problem

IMPOSSIBLE = 1e12
MOST_STOPS = 12  # No order is added to a plan beyond this.


class Plan(NamedTuple):
    """`route[courier, :length[courier]]` are stops, with the minutes of the `legs` that lead to them.

    `courier` says who has each open order, or -1. The last row of `route` and `legs` is working space.
    """

    route: Ints
    legs: Floats
    length: Ints
    cost: Floats
    end: Floats
    courier: Ints
    scratch: Floats


@inlined
def walk(problem: Problem, plan: Plan, courier: int, row: int, length: int) -> tuple[float, float]:
    """The cost of the route in `row` for `courier`, and when it ends.

    Work is paid from its offer on. A courier with nothing accepted can be offered an order at the last moment, and
    where moves are allowed, sent to its restaurant first.
    """
    weights, opened, half = problem.weights, 2 * len(problem.expires), problem.counter_min / 2
    clock, pace, load, cost = problem.start[courier], problem.pace[courier], problem.load[courier], 0.0
    at_counter, accepted, wage = problem.at_counter[courier], problem.stops[courier], problem.wage[courier]
    slots, dropped, busy = problem.slots[courier], 0, problem.busy[courier]
    next_round, in_offer, at_last_pickup = 0.0, 0, 0.0
    for at in range(length):
        stop, leg = plan.route[row, at], plan.legs[row, at]
        arrive = clock + leg * pace
        if 0 < load < problem.capacity[courier]:
            cost -= problem.spare[courier] * leg
        if problem.is_pickup[stop]:
            same, ready = at_counter and leg == 0, problem.minute[stop]
            picked, leave = collect(arrive, ready, half, same)
            if load >= problem.capacity[courier] or (problem.one_counter and load and not same):
                return IMPOSSIBLE, 0.0
            waited, paid = max(ready - half - arrive, 0.0), leave - arrive + leg
            if stop < opened:
                last_offer = max(problem.expires[stop >> 1] - weights.notice_min, 0.0)
                freed = 0
                for earlier in range(dropped):
                    freed += plan.scratch[0, earlier] <= last_offer
                slots -= 1
                if slots + freed < 0 or min(leave - half, last_offer, clock) > problem.off[courier]:
                    return IMPOSSIBLE, 0.0
                if (problem.pickup_first and clock > last_offer + 1) or (not problem.en_route and accepted > load):
                    return IMPOSSIBLE, 0.0
                if in_offer == problem.bundle:  # A courier gets one offer a round.
                    next_round, in_offer = next_round + problem.every, 0
                if not (problem.en_route or in_offer):
                    next_round = max(next_round, np.ceil(at_last_pickup / problem.every) * problem.every)
                in_offer += 1
                if next_round >= problem.expires[stop >> 1]:
                    return IMPOSSIBLE, 0.0
                if not load and not accepted:
                    offered = arrive + waited if problem.moves else clock + waited
                    paid = min(leave - max(min(offered, last_offer), clock), paid)
            if problem.strict_shifts and picked > problem.off[courier]:
                return IMPOSSIBLE, 0.0
            cost += problem.opening[courier] * (load == 0)
            cost += wage * paid + busy * (leave - clock - waited) + weights.waiting * waited
            load, at_counter, at_last_pickup = load + 1, True, arrive
        else:
            leave = arrive + problem.door_min
            handed = arrive + problem.door_min / 2
            lateness = min(max((handed - problem.minute[stop]) / weights.margin_min + 1, 0.0), 1.0)
            cost += wage * (leg + problem.door_min) + busy * (leave - clock)
            cost += weights.delay * handed + weights.late * lateness
            plan.scratch[0, dropped] = arrive
            load, at_counter, dropped = load - 1, False, dropped + 1
        accepted -= stop >= opened
        clock = leave
    return cost, clock


@inlined
def settle(problem: Problem, plan: Plan, courier: int) -> None:
    """Bring a changed route's legs, cost and end up to date."""
    last = problem.node[courier]
    for at in range(plan.length[courier]):
        node = problem.stop_node[plan.route[courier, at]]
        plan.legs[courier, at], last = problem.table[node, last], node
    plan.cost[courier], plan.end[courier] = walk(problem, plan, courier, courier, plan.length[courier])


@inlined
def cheapest_place(problem: Problem, plan: Plan, courier: int, order: int, bar: float) -> tuple[float, int, int]:
    """The least added cost under `bar`, and how many of the route's stops come before the pickup and the drop-off."""
    length, table, ways, spare = plan.length[courier], problem.table, plan.scratch, len(plan.route) - 1
    best, best_pickup, best_dropoff = bar, -1, -1
    if length + 2 > MOST_STOPS or plan.cost[courier] >= IMPOSSIBLE:
        return best, best_pickup, best_dropoff
    pickup, dropoff, last = problem.stop_node[2 * order], problem.stop_node[2 * order + 1], problem.node[courier]
    for at in range(length + 1):  # To the pickup and on from it, then likewise for the drop-off.
        ways[1, at], ways[3, at] = table[pickup, last], table[dropoff, last]
        if at < length:
            last = problem.stop_node[plan.route[courier, at]]
            ways[2, at], ways[4, at] = table[last, pickup], table[last, dropoff]
    direct, load = table[dropoff, pickup], problem.load[courier]

    for before in range(length + 1):
        fits = load < problem.capacity[courier] and not (problem.one_counter and load and ways[1, before] > 0)
        for between in range(before, length + 1 if fits else 0):
            for at in range(length):
                to = at + (at >= before) + (at >= between)
                plan.route[spare, to], plan.legs[spare, to] = plan.route[courier, at], plan.legs[courier, at]
            plan.route[spare, before], plan.route[spare, between + 1] = 2 * order, 2 * order + 1
            plan.legs[spare, before] = ways[1, before]
            if between > before:
                plan.legs[spare, before + 1] = ways[2, before]
            plan.legs[spare, between + 1] = ways[3, between] if between > before else direct
            if between < length:
                plan.legs[spare, between + 2] = ways[4, between]
            added = walk(problem, plan, courier, spare, length + 2)[0] - plan.cost[courier]
            if added < best:
                best, best_pickup, best_dropoff = added, before, between
        if before < length:
            load += 1 if problem.is_pickup[plan.route[courier, before]] else -1
    return best, best_pickup, best_dropoff


@inlined
def put(problem: Problem, plan: Plan, courier: int, order: int, before: int, between: int) -> None:
    for at in range(plan.length[courier] - 1, before - 1, -1):
        plan.route[courier, at + 1 + (at >= between)] = plan.route[courier, at]
    plan.route[courier, before], plan.route[courier, between + 1] = 2 * order, 2 * order + 1
    plan.length[courier] += 2
    plan.courier[order] = courier
    settle(problem, plan, courier)


@inlined
def take_out(problem: Problem, plan: Plan, order: int) -> None:
    courier, kept = plan.courier[order], 0
    for at in range(plan.length[courier]):
        if plan.route[courier, at] >> 1 != order:
            plan.route[courier, kept] = plan.route[courier, at]
            kept += 1
    plan.length[courier], plan.courier[order] = kept, -1
    settle(problem, plan, courier)


@compiled(fastmath=True, error_model="numpy")
def accepted_plan(problem: Problem) -> Plan:
    """Every courier with just the stops that they have accepted."""
    couriers, width = len(problem.node), MOST_STOPS
    for stops in problem.stops:
        width = max(width, stops)
    plan = Plan(
        np.zeros((couriers + 1, width), np.uint32),
        np.zeros((couriers + 1, width), np.float32),
        problem.stops.copy(),
        np.zeros(couriers),
        np.zeros(couriers),
        np.full(len(problem.expires), -1),
        np.zeros((5, width + 1)),
    )
    for courier in range(couriers):
        for at in range(problem.stops[courier]):
            plan.route[courier, at] = problem.first_stop[courier] + at
        settle(problem, plan, courier)
    return plan
