"""From a plan to this round's decisions: only what cannot wait for the next round is done."""

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.decisions import Move, Offer, Stop
from waimai.model.kernel import collect
from waimai.model.market import Market
from waimai.policies.planning.problem import Problem
from waimai.policies.planning.routes import Plan
from waimai.policies.planning.search import compiled


@compiled
def due(problem: Problem, plan: Plan, lead: float, ahead: float, slack: float) -> tuple[Ints, Bools]:
    """For each courier: how many of their planned orders to offer now, and else whether to set out for the first.

    Offers come `lead` minutes before the courier needs them, and a courier sets out `slack` minutes early.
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
                if now or problem.expires[stop >> 1] <= problem.weights.notice_min + queued:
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
    market: Market, orders: Ints, problem: Problem, plan: Plan, lead_min: float, ahead_min: float, slack_min: float
) -> list[Offer | Move]:
    couriers, rules, opened = market.couriers, market.rules, 2 * len(orders)
    count, leaves = due(problem, plan, float(lead_min), float(ahead_min), float(slack_min))
    count = np.minimum(count, np.minimum(couriers.free_slots, rules.bundle)) * couriers.available
    ids, decisions = market.orders.id[orders].tolist(), list[Offer | Move]()
    for courier in np.flatnonzero(count).tolist():
        route, first = plan.route[courier, : plan.length[courier]].tolist(), problem.first_stop.item(courier)
        offered = [stop >> 1 for stop in route if stop < opened and not stop & 1][: count[courier]]
        stops: list[Stop] = [
            stop - first if stop >= opened else ("dropoff" if stop & 1 else "pickup", ids[stop >> 1])
            for stop in route
            if stop >= opened or stop >> 1 in offered
        ]
        bundle = [ids[order] for order in offered]
        decisions.append(Offer(couriers.id.item(courier), bundle, 1.0, None if problem.pickup_first else stops))
    for courier in np.flatnonzero(leaves & (count == 0) & couriers.idle & rules.moves).tolist():
        node = market.orders.pickup_node[orders[plan.route[courier, 0] >> 1]]
        if node != couriers.node[courier] or couriers.leaves_in_min[courier] > 1e-6:  # They may be bound beyond it.
            decisions.append(Move(couriers.id.item(courier), node))
    return decisions


@compiled
def spread(table: Floats, sites: Ints, ends: Ints, soon: Floats, movers: Ints, reach: float, patience: float) -> Ints:
    """Send each of the `movers` to one of the `sites` of recent demand, or -1 to stay.

    A site's supply is the couriers whose routes end near it, each counted by how `soon`. A courier goes where they add
    most to the logarithms of the sites' supply, discounted by the ride. That shares couriers out as the demand is.
    """
    cover, supply = np.empty((len(sites), len(sites)), np.float32), np.zeros(len(sites), np.float32)
    for site in range(len(sites)):
        for other in range(len(sites)):
            cover[other, site] = np.exp(-table[sites[site], sites[other]] / reach)
        for courier in range(len(ends)):
            minutes = table[sites[site], ends[courier]]
            if minutes < 5 * reach:
                supply[site] += soon[courier] * np.exp(-minutes / reach)
    targets, own, need = np.full(len(movers), -1), np.empty_like(supply), np.empty_like(supply)
    for at, courier in enumerate(movers):
        for site in range(len(sites)):
            own[site] = np.exp(-table[sites[site], ends[courier]] / reach)
            need[site] = 1 / (0.3 + max(supply[site] - own[site], 0.0))
        most = 1.2 * (own * need).sum()  # A move must be clearly better than staying.
        for target in range(len(sites)):
            worth = np.float32(0)
            for site in range(len(sites)):
                worth += cover[target, site] * need[site]
            if worth > most:
                worth *= np.float32(own[target] ** (reach / patience))
                if worth > most:
                    targets[at], most = target, worth
        if targets[at] >= 0:
            supply += cover[targets[at]] - own
    return targets
