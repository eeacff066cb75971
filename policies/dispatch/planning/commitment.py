"""From a plan to this round's decisions: only what cannot wait for the next round is done."""

import numpy as np

from waimai.model.arrays import Bools, Ints
from waimai.model.market.decisions import Move, Offer, Stop
from waimai.model.market.kernel import collect
from waimai.model.market.market import Market
from waimai.policies.dispatch.planning.problem import Problem
from waimai.policies.dispatch.planning.routes import Plan
from waimai.policies.dispatch.planning.search import compiled


@compiled
def due(problem: Problem, plan: Plan, lead: float, ahead: float, slack: float, notice: float) -> tuple[Ints, Bools]:
    """For each courier: how many of their planned orders to offer now, and else whether to set out for the first.

    Offers come `lead` minutes before a free courier needs them, `ahead` minutes before a loaded one does, and at the
    latest `notice` minutes before an order is lost. A courier sets out `slack` minutes early.
    """
    count, leaves = np.zeros(len(problem.node), np.int64), np.zeros(len(problem.node), np.bool_)
    opened, half, every = 2 * len(problem.expires), problem.counter_min / 2, problem.every
    for courier in range(len(problem.node)):
        clock, load, accepted = problem.start[courier], problem.load[courier], problem.stops[courier]
        at_counter, seen, length = problem.at_counter[courier], 0, plan.length[courier]
        for at in range(length if length > accepted else 0):
            stop, leg = plan.route[courier, at], plan.legs[courier, at]
            arrive, same = clock + leg * problem.pace[courier], at_counter and leg == 0
            if problem.is_pickup[stop] and stop < opened:
                seen += 1
                if load or accepted:
                    now = seen == count[courier] + 1 and (clock < every + ahead or (same and (seen > 1 or at == 0)))
                else:
                    ready = _counter_ready(problem, plan, courier, at) - half
                    leaves[courier] |= at == 0 and ready - arrive < every + slack
                    now = max(arrive, ready) < lead if problem.moves else max(clock, ready - arrive + clock) < every
                    now &= seen == 1
                queued = (seen - 1) // problem.bundle * every  # For the offers that must go before it.
                if now or problem.expires[stop >> 1] <= notice + queued:
                    count[courier] = seen
            at_counter = problem.is_pickup[stop]
            clock = collect(arrive, problem.minute[stop], half, same)[1] if at_counter else arrive + problem.door_min
            load, accepted = load + (1 if at_counter else -1), accepted - (stop >= opened)
    return count, leaves


@compiled
def _counter_ready(problem: Problem, plan: Plan, courier: int, at: int) -> float:
    ready = problem.minute[plan.route[courier, at]]
    for later in range(at + 1, plan.length[courier]):
        if plan.legs[courier, later] > 0 or not problem.is_pickup[plan.route[courier, later]]:
            break
        ready = max(ready, problem.minute[plan.route[courier, later]])
    return ready


def commit(
    market: Market, orders: Ints, problem: Problem, plan: Plan, timing: tuple[float, float, float, float]
) -> tuple[list[Offer], list[Move]]:
    """`timing` is as `due` takes it. A move is for a courier who ends up with no offer."""
    couriers, rules, opened = market.couriers, market.rules, 2 * len(orders)
    count, leaves = due(problem, plan, *map(float, timing))
    count = np.minimum(count, np.minimum(couriers.free_slots, rules.bundle)) * couriers.available
    ids, offers, moves = market.orders.id[orders].tolist(), [], []
    for courier in np.flatnonzero(count).tolist():
        route, first = plan.route[courier, : plan.length[courier]].tolist(), problem.first_stop.item(courier)
        offered = [stop >> 1 for stop in route if stop < opened and not stop & 1][: count[courier]]
        stops: list[Stop] = [
            stop - first if stop >= opened else ("dropoff" if stop & 1 else "pickup", ids[stop >> 1])
            for stop in route
            if stop >= opened or stop >> 1 in offered
        ]
        bundle = [ids[order] for order in offered]
        offers.append(Offer(couriers.id.item(courier), bundle, 1.0, None if problem.pickup_first else stops))
    for courier in np.flatnonzero(leaves & couriers.idle & rules.moves).tolist():
        node = market.orders.pickup_node[orders[plan.route[courier, 0] >> 1]]
        if node != couriers.node[courier] or couriers.leaves_in_min[courier] > 1e-6:  # They may be bound beyond it.
            moves.append(Move(couriers.id.item(courier), node))
    return offers, moves
