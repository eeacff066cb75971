"""Improving a plan by ruin and recreate. A step is one order put in its best place, so a run repeats on any machine."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.policies.dispatch.planning.problem import Problem
from waimai.policies.dispatch.planning.routes import IMPOSSIBLE, Plan, cheapest_place, put, settle, take_out

MOST_RUINED = 5


@inlined
def _keep_if_near(near: Ints, distance: Floats, kind: int, courier: int, minutes: float) -> None:
    at = near.shape[1] - 1
    while at and distance[kind, at - 1] > minutes:
        near[kind, at], distance[kind, at] = near[kind, at - 1], distance[kind, at - 1]
        at -= 1
    near[kind, at], distance[kind, at] = courier, minutes


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _best_courier(problem: Problem, plan: Plan, order: int, near: Ints, distance: Floats) -> tuple[int, int, int]:
    """Of those who could come in time after their last stop, and of those whose route passes both ends."""
    table, nodes, last = problem.table, problem.stop_node, near.shape[1] - 1
    pickup, dropoff, ready = nodes[2 * order], nodes[2 * order + 1], problem.minute[2 * order]
    for kind in range(2):
        for at in range(last + 1):
            near[kind, at], distance[kind, at] = -1, IMPOSSIBLE
    typical = 10 / problem.weights.unit  # The minutes of a job.
    for place in range(problem.near_span[order, 0], problem.near_span[order, 1]):
        courier = problem.near[place]
        leg, length = table[pickup, problem.node[courier]], plan.length[courier]
        to_pickup, to_dropoff = leg, np.float32(IMPOSSIBLE)
        for at in range(length):
            node = nodes[plan.route[courier, at]]
            leg = table[pickup, node]
            to_pickup, to_dropoff = min(to_pickup, leg), min(to_dropoff, table[dropoff, node])
        arrive = plan.end[courier] + leg
        minutes = max(arrive - ready, 0.0) + 0.4 * leg + typical * (problem.wage[courier] + problem.busy[courier])
        if minutes < distance[0, last] and plan.end[courier] <= problem.off[courier]:
            _keep_if_near(near, distance, 0, courier, minutes)
        minutes = to_pickup + 0.6 * to_dropoff + 3.0 * (problem.slots[courier] <= 0)
        if length and minutes < distance[1, last]:
            _keep_if_near(near, distance, 1, courier, minutes)

    least, best = problem.worth[order], (-1, -1, -1)
    for kind in range(2):
        for at in range(last + 1):
            courier = near[kind, at]
            if courier >= 0:
                added, before, between = cheapest_place(problem, plan, courier, order, least)
                if before >= 0:
                    least, best = added, (courier, before, between)
    return best


@compiled(fastmath=True, error_model="numpy")
def search(problem: Problem, plan: Plan, last_courier: Ints, nearest: int, steps: int, seed: int) -> None:
    """Give orders to their `last_courier` (or -1) where that still works, place the others, then take `steps`."""
    np.random.seed(seed)  # noqa: NPY002  This is numba's own generator.
    near, distance = np.empty((2, nearest), np.int64), np.empty((2, nearest))
    by_time = np.argsort(problem.minute[: 2 * len(plan.courier) : 2])
    for order in by_time:
        courier = last_courier[order]
        if courier >= 0:
            _, before, between = cheapest_place(problem, plan, courier, order, problem.worth[order])
            if before >= 0:
                put(problem, plan, courier, order, before, between)
    for order in by_time:
        if plan.courier[order] < 0:
            courier, before, between = _best_courier(problem, plan, order, near, distance)
            if courier >= 0:
                put(problem, plan, courier, order, before, between)

    ruined, had = np.empty(MOST_RUINED, np.int64), np.empty(MOST_RUINED, np.int64)
    touched, routes = (
        np.empty((2 * MOST_RUINED, 2), np.int64),
        np.empty((2 * MOST_RUINED, plan.route.shape[1]), np.uint32),
    )
    while steps > 0:
        # The soonest orders are about to be committed, so they get the most attention.
        count = _related(problem, plan, by_time[int(len(by_time) * np.random.random() ** 1.5)], ruined)  # noqa: NPY002
        np.random.shuffle(ruined[:count])  # noqa: NPY002
        steps, changes, gain = steps - count, 0, 0.0
        for turn in range(2 * count):
            order, before, between = ruined[turn % count], -1, -1
            if turn < count:
                courier = had[turn] = plan.courier[order]
            else:
                courier, before, between = _best_courier(problem, plan, order, near, distance)
            if courier < 0:
                continue
            touched[changes, 0], touched[changes, 1] = courier, plan.length[courier]
            routes[changes] = plan.route[courier]
            changes, was = changes + 1, plan.cost[courier]
            if turn < count:
                take_out(problem, plan, order)
            else:
                put(problem, plan, courier, order, before, between)
            gain += was - plan.cost[courier] + (problem.worth[order] if turn >= count else -problem.worth[order])
        if gain < -1e-6:
            for change in range(changes - 1, -1, -1):
                courier = touched[change, 0]
                plan.route[courier], plan.length[courier] = routes[change], touched[change, 1]
                settle(problem, plan, courier)
            for turn in range(count):
                plan.courier[ruined[turn]] = had[turn]


@compiled(fastmath=True, error_model="numpy")
def _related(problem: Problem, plan: Plan, seed: int, ruined: Ints) -> int:
    """An order and one or two that are like it, with some that share their couriers. Returns how many."""
    table, nodes, opened = problem.table, problem.stop_node, 2 * len(plan.courier)
    count, order = 0, seed
    for _ in range(np.random.randint(1, 4)):  # noqa: NPY002
        ruined[count] = order
        count += 1
        courier = plan.courier[order]
        for stop in plan.route[courier, : plan.length[courier] if courier >= 0 else 0]:
            if stop < opened and stop & 1 and count < len(ruined) and stop >> 1 not in ruined[:count]:
                ruined[count] = stop >> 1
                count += 1
        order, least, weight = -1, IMPOSSIBLE, np.random.random()  # noqa: NPY002
        for other in problem.alike[seed, : problem.alike.shape[1] if count < len(ruined) else 0]:
            unlike = (
                table[nodes[2 * seed], nodes[2 * other]] + weight * table[nodes[2 * seed + 1], nodes[2 * other + 1]]
            )
            unlike += 0.5 * abs(problem.minute[2 * seed] - problem.minute[2 * other])
            if unlike < least and other not in ruined[:count] and np.random.random() < 0.7:  # noqa: NPY002
                order, least = other, unlike
        if order < 0:
            break
    return count
