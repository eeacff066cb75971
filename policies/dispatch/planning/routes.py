"""What one courier's planned route costs, and where an order is cheapest to insert into it.

Times, costs and the numbering of stops are as in `problem.py`. This is the planner's inner loop, so nothing here
allocates: a `Plan` carries the working space.
"""

import math
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import collect
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.terminal import terminal_value

INFEASIBLE = 1e12  # The cost of a route that breaks a rule.
MAX_STOPS = 12  # No order is added to a route that would then be longer.
_ROUNDING = 1e-3  # Taken off a lower bound, as riding times are in single precision.
STOPS_A_BLOCK = 4  # `Plan.nodes` is padded to whole blocks, so that a loop over it seldom has to branch.

# The rows of `Plan.scratch`. The first is for `route_cost`, and the others are for `cheapest_insertion`.
_DROPOFF_TIMES, _TO_PICKUP, _FROM_PICKUP, _TO_DROPOFF, _FROM_DROPOFF = range(5)


class Plan(NamedTuple):
    """A route for every courier. `route` and `leg_min` have one more row, in which routes are tried out."""

    route: Ints  # [courier, position]: the stops, of which the first `length[courier]` count.
    nodes: Ints  # [courier, position]: where they are and then where each stop is, padded with the last of those.
    leg_min: Floats  # [courier, position]: the ride to each stop, at speed factor 1.
    length: Ints
    cost: Floats  # Of each courier's route.
    end_min: Floats  # When each courier's route ends.
    avoidable: Floats  # The most by which its stops could get cheaper through another order, their legs aside.
    courier: Ints  # For each open order, who has it, or -1.
    scratch: Floats
    routed: Ints  # Working space, for a list of couriers who have stops.


@inlined
def route_cost(problem: RoutingProblem, plan: Plan, courier: int, row: int, length: int) -> tuple[float, float, float]:
    """`Plan.cost`, `end_min` and `avoidable`, if `courier` had the first `length` stops in `plan.route[row]`.

    Work is paid from its offer on. A courier with nothing accepted can be offered an order at the last moment, and
    where moves are free, sent to its restaurant first. The route is infeasible if it breaks a rule, or if one of its
    orders could not be offered before it is lost. Any terminal value is taken off the cost.
    """
    rates = problem.rates
    open_stops = 2 * len(problem.expires_min)
    half_service = problem.counter_min / 2
    pace = problem.pace[courier]
    pay_cost = problem.pay_cost[courier]
    busy_cost = problem.busy_cost[courier]

    cost = 0.0
    avoidable = 0.0
    clock = problem.start_min[courier]
    load = problem.load[courier]
    at_counter = problem.at_counter[courier]
    accepted_left = problem.accepted_stops[courier]
    free_slots = problem.free_slots[courier]
    dropoffs = 0
    last_pickup_min = 0.0
    offer_min = 0.0  # The earliest round for the offer that is being filled.
    offer_size = 0

    for position in range(length):
        stop = plan.route[row, position]
        leg = plan.leg_min[row, position]
        arrive = clock + leg * pace
        if 0 < load < problem.capacity[courier]:
            cost -= problem.spare_credit[courier] * leg
        avoidable += abs(problem.spare_credit[courier]) * leg

        if problem.is_pickup[stop]:
            same_counter = at_counter and leg == 0
            ready = problem.stop_min[stop]
            picked, leave = collect(arrive, ready, half_service, same_counter)
            if load >= problem.capacity[courier] or (problem.one_counter and load and not same_counter):
                return INFEASIBLE, 0.0, 0.0
            waited = max(ready - half_service - arrive, 0.0)
            paid_min = leave - arrive + leg

            if stop < open_stops:
                # By the last moment for its offer, the courier must be on shift and have a slot free.
                expires = problem.expires_min[stop >> 1]
                last_offer = max(expires - rates.notice_min, 0.0)
                freed_slots = 0
                for earlier in range(dropoffs):
                    freed_slots += plan.scratch[_DROPOFF_TIMES, earlier] <= last_offer
                free_slots -= 1
                if free_slots + freed_slots < 0:
                    return INFEASIBLE, 0.0, 0.0
                if min(leave - half_service, last_offer, clock) > problem.off_min[courier]:
                    return INFEASIBLE, 0.0, 0.0
                if problem.pickup_first and clock > last_offer + 1:
                    return INFEASIBLE, 0.0, 0.0
                if not problem.offers_en_route and accepted_left > load:  # An accepted pickup is still to come.
                    return INFEASIBLE, 0.0, 0.0

                # A courier gets one offer a round, and may have to finish a pickup before the next.
                if offer_size == problem.max_bundle:
                    offer_min += problem.round_min
                    offer_size = 0
                if not (problem.offers_en_route or offer_size):
                    offer_min = max(offer_min, np.ceil(last_pickup_min / problem.round_min) * problem.round_min)
                offer_size += 1
                if offer_min >= expires:
                    return INFEASIBLE, 0.0, 0.0

                if not load and not accepted_left:
                    just_in_time = arrive + waited if problem.free_moves else clock + waited
                    paid_from = max(min(just_in_time, last_offer), clock)
                    paid_min = min(leave - paid_from, paid_min)

            if problem.strict_shifts and picked > problem.off_min[courier]:
                return INFEASIBLE, 0.0, 0.0
            cost += problem.trip_cost[courier] * (load == 0)
            cost += pay_cost * paid_min + busy_cost * (leave - clock - waited) + rates.waiting * waited
            paid_wait_min = paid_min if same_counter else min(waited, paid_min - problem.counter_min)
            avoidable += (pay_cost + busy_cost) * paid_wait_min + rates.waiting * waited
            avoidable += max(problem.trip_cost[courier], 0.0) * (load == 0)
            load += 1
            at_counter = True
            last_pickup_min = arrive
        else:
            leave = arrive + problem.door_min
            handed_over = arrive + problem.door_min / 2
            overdue_min = handed_over - problem.stop_min[stop]
            late_share = min(max(overdue_min / rates.margin_min + 1, 0.0), 1.0)
            cost += pay_cost * (leg + problem.door_min) + busy_cost * (leave - clock)
            cost += rates.delay * handed_over + rates.late * late_share
            plan.scratch[_DROPOFF_TIMES, dropoffs] = arrive
            dropoffs += 1
            load -= 1
            at_counter = False

        accepted_left -= stop >= open_stops
        clock = leave

    if len(problem.terminal):
        end_row = open_stops // 2 + courier
        if length and plan.route[row, length - 1] < open_stops:
            end_row = np.int64(plan.route[row, length - 1] >> 1)  # type: ignore[assignment]
        cost -= terminal_value(problem.terminal, end_row, clock, problem.off_min[courier])
    return cost, clock, avoidable


@inlined
def update_route(problem: RoutingProblem, plan: Plan, courier: int) -> None:
    """Bring a changed route's nodes, legs, cost and end up to date."""
    previous = problem.node[courier]
    for position in range(plan.length[courier]):
        node = problem.stop_node[plan.route[courier, position]]
        plan.nodes[courier, position] = previous
        plan.leg_min[courier, position] = problem.travel_min[node, previous]
        previous = node
    for position in range(plan.length[courier], plan.nodes.shape[1]):
        plan.nodes[courier, position] = previous
    measures = route_cost(problem, plan, courier, courier, plan.length[courier])
    plan.cost[courier], plan.end_min[courier], plan.avoidable[courier] = measures


@inlined
def cheapest_insertion(
    problem: RoutingProblem, plan: Plan, courier: int, order: int, cost_limit: float
) -> tuple[float, int, int]:
    """Try every place in a courier's route for an order's two stops.

    Returns:
        The least added cost, and how many of the route's present stops then come before the pickup and before the
        drop-off. If no place costs less than `cost_limit`, that limit, -1 and -1.
    """
    length = plan.length[courier]
    best_cost = cost_limit
    best_pickup_at = -1
    best_dropoff_at = -1
    if length + 2 > MAX_STOPS or plan.cost[courier] >= INFEASIBLE:
        return best_cost, best_pickup_at, best_dropoff_at
    for column in range(problem.closed_couriers.shape[1]):
        if problem.closed_couriers[order, column] == courier:
            return best_cost, best_pickup_at, best_dropoff_at

    # Look up each new leg once, as the trials below use it many times.
    travel_min = problem.travel_min
    new_legs = plan.scratch
    pickup = problem.stop_node[2 * order]
    dropoff = problem.stop_node[2 * order + 1]
    for position in range(length + 1):
        new_legs[_TO_PICKUP, position] = travel_min[pickup, plan.nodes[courier, position]]
        new_legs[_TO_DROPOFF, position] = travel_min[dropoff, plan.nodes[courier, position]]
        if position < length:
            node = plan.nodes[courier, position + 1]
            new_legs[_FROM_PICKUP, position] = travel_min[node, pickup]
            new_legs[_FROM_DROPOFF, position] = travel_min[node, dropoff]
    direct = travel_min[dropoff, pickup]

    trial = len(plan.route) - 1
    capacity = problem.capacity[courier]
    load = problem.load[courier]
    for pickup_at in range(length + 1):
        other_counter = problem.one_counter and load and new_legs[_TO_PICKUP, pickup_at] > 0
        later_load = load  # Like `load`, it leaves out the new order.
        for dropoff_at in range(pickup_at, 0 if other_counter else length + 1):
            if later_load >= capacity:
                break
            places = (pickup_at, dropoff_at)
            if _least_added_cost(problem, plan, courier, order, places, (load, later_load), direct) < best_cost:
                _lay_out_trial(plan, courier, order, pickup_at, dropoff_at, direct)
                trial_cost, _, _ = route_cost(problem, plan, courier, trial, length + 2)
                added_cost = trial_cost - plan.cost[courier]
                if added_cost < best_cost:
                    best_cost = added_cost
                    best_pickup_at = pickup_at
                    best_dropoff_at = dropoff_at
            if dropoff_at < length:
                later_load += 1 if problem.is_pickup[plan.route[courier, dropoff_at]] else -1
        if pickup_at < length:
            load += 1 if problem.is_pickup[plan.route[courier, pickup_at]] else -1
    return best_cost, best_pickup_at, best_dropoff_at


@inlined
def _least_added_cost(
    problem: RoutingProblem,
    plan: Plan,
    courier: int,
    order: int,
    places: tuple[int, int],
    loads: tuple[int, int],
    direct: float,
) -> float:
    """A lower bound on what an insertion adds to `route_cost`, which spares most trials.

    It counts the new legs that are ridden loaded, which are always paid, and the order's own service and delay. The
    other stops can only be reached later, so their costs fall by no more than the replaced legs and `Plan.avoidable`.

    Args:
        problem: The round.
        plan: With the order's new legs in its `scratch`.
        courier: Whose route it is.
        order: What is inserted.
        places: How many of the route's stops come before the pickup, and before the drop-off.
        loads: The other meals on board at those two places.
        direct: The ride from the pickup to the drop-off.
    """
    if len(problem.terminal) or problem.busy_cost[courier] < 0:  # Then a longer route may cost less.
        return -INFEASIBLE
    pickup_at, dropoff_at = places
    new_legs = plan.scratch
    length = plan.length[courier]
    loaded_min = new_legs[_TO_PICKUP, pickup_at] * (loads[0] > 0)
    replaced_min = 0.0
    shares_counter = new_legs[_TO_PICKUP, pickup_at] == 0
    if dropoff_at > pickup_at:
        loaded_min += new_legs[_FROM_PICKUP, pickup_at] + new_legs[_TO_DROPOFF, dropoff_at]
        replaced_min += plan.leg_min[courier, pickup_at]
        shares_counter |= new_legs[_FROM_PICKUP, pickup_at] == 0
    else:
        loaded_min += direct
    if dropoff_at < length:
        loaded_min += new_legs[_FROM_DROPOFF, dropoff_at] * (loads[1] > 0)
        replaced_min += plan.leg_min[courier, dropoff_at]

    pay_cost = problem.pay_cost[courier]
    busy_cost = problem.busy_cost[courier]
    pace = problem.pace[courier]
    service_min = problem.door_min + problem.counter_min * (not shares_counter)
    handover_min = problem.stop_min[2 * order] + direct * pace + problem.door_min / 2
    cost = (pay_cost + busy_cost * pace) * (loaded_min - replaced_min) + (pay_cost + busy_cost) * service_min
    cost += problem.rates.delay * handover_min
    credit = abs(problem.spare_credit[courier]) * loaded_min + max(-problem.trip_cost[courier], 0.0)
    return cost - credit - plan.avoidable[courier] - _ROUNDING


@inlined
def _lay_out_trial(plan: Plan, courier: int, order: int, pickup_at: int, dropoff_at: int, direct: float) -> None:
    """Write a courier's route with an order in it into the plan's last row. The new legs are in `scratch`."""
    trial = len(plan.route) - 1
    new_legs = plan.scratch
    length = plan.length[courier]
    for position in range(length):
        shifted = position + (position >= pickup_at) + (position >= dropoff_at)
        plan.route[trial, shifted] = plan.route[courier, position]
        plan.leg_min[trial, shifted] = plan.leg_min[courier, position]
    plan.route[trial, pickup_at] = 2 * order
    plan.route[trial, dropoff_at + 1] = 2 * order + 1

    plan.leg_min[trial, pickup_at] = new_legs[_TO_PICKUP, pickup_at]
    if dropoff_at > pickup_at:
        plan.leg_min[trial, pickup_at + 1] = new_legs[_FROM_PICKUP, pickup_at]
        plan.leg_min[trial, dropoff_at + 1] = new_legs[_TO_DROPOFF, dropoff_at]
    else:
        plan.leg_min[trial, dropoff_at + 1] = direct
    if dropoff_at < length:
        plan.leg_min[trial, dropoff_at + 2] = new_legs[_FROM_DROPOFF, dropoff_at]


@inlined
def insert_order(
    problem: RoutingProblem, plan: Plan, courier: int, order: int, pickup_at: int, dropoff_at: int
) -> None:
    """Give an order to a courier, at the places that `cheapest_insertion` returned."""
    for position in range(plan.length[courier] - 1, pickup_at - 1, -1):
        shifted = position + 1 + (position >= dropoff_at)
        plan.route[courier, shifted] = plan.route[courier, position]
    plan.route[courier, pickup_at] = 2 * order
    plan.route[courier, dropoff_at + 1] = 2 * order + 1
    plan.length[courier] += 2
    plan.courier[order] = courier
    update_route(problem, plan, courier)


@inlined
def remove_order(problem: RoutingProblem, plan: Plan, order: int) -> None:
    """Take a planned order out of its courier's route."""
    courier = plan.courier[order]
    kept = 0
    for position in range(plan.length[courier]):
        stop = plan.route[courier, position]
        if stop >> 1 != order:
            plan.route[courier, kept] = stop
            kept += 1
    plan.length[courier] = kept
    plan.courier[order] = -1
    update_route(problem, plan, courier)


@compiled(fastmath=True, error_model="numpy")
def initial_plan(problem: RoutingProblem) -> Plan:
    """The plan in which every courier has just the stops that they have accepted."""
    couriers = len(problem.node)
    width = MAX_STOPS
    for stops in problem.accepted_stops:
        width = max(width, stops)
    plan = Plan(
        route=np.zeros((couriers + 1, width), np.uint32),
        nodes=np.empty((couriers, 1 + math.ceil(width / STOPS_A_BLOCK) * STOPS_A_BLOCK), np.uint32),
        leg_min=np.zeros((couriers + 1, width), np.float32),
        length=problem.accepted_stops.copy(),
        cost=np.zeros(couriers),
        end_min=np.zeros(couriers),
        avoidable=np.zeros(couriers),
        courier=np.full(len(problem.expires_min), -1),
        scratch=np.zeros((5, width + 1)),
        routed=np.zeros(couriers + 1, np.uint32),
    )
    for courier in range(couriers):
        for position in range(problem.accepted_stops[courier]):
            plan.route[courier, position] = problem.first_stop[courier] + position
        update_route(problem, plan, courier)
    return plan
