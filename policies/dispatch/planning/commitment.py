"""From a plan to this round's offers and moves. Only what cannot wait for the next round is done."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Ints
from waimai.model.compiled import compiled
from waimai.model.market.decisions import Move
from waimai.model.market.kernel import collect
from waimai.model.market.market import Market
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.routes import Plan


class CommitTiming(NamedTuple):
    """How many minutes early the planner acts.

    Attributes:
        lead_min: An offer comes this long before a courier who was sent ahead can start to collect the meal.
        ahead_min: An offer comes this long before a courier with accepted stops must turn toward its pickup.
        slack_min: A courier is sent ahead so as to arrive this early.
        notice_min: Whatever the plan, an order is offered this long before it would be lost.
    """

    lead_min: float
    ahead_min: float
    slack_min: float
    notice_min: float


def commit(
    market: Market, order_rows: Ints, problem: RoutingProblem, plan: Plan, timing: CommitTiming
) -> tuple[Jobs, list[Move]]:
    """The jobs that are due to be offered, and the moves that send idle couriers ahead to their first pickup.

    A courier may have both. The move is then for use if the offer is held back.

    Args:
        market: The round.
        order_rows: The rows of `market.orders` that were planned.
        problem: The round as the planner saw it.
        plan: The planned routes.
        timing: How early to act.
    """
    couriers = market.couriers
    due_orders, sets_out = _find_due(problem, plan, *map(float, timing))
    max_size = np.minimum(couriers.free_slots, market.rules.bundle)
    offer_size = np.minimum(due_orders, max_size) * couriers.available

    courier_row = np.flatnonzero(offer_size)
    orders = np.full((len(courier_row), market.rules.bundle), -1)
    routes = np.full((len(courier_row), couriers.stops.node.shape[1]), -1)
    _lay_out_jobs(orders, routes, problem, plan, courier_row, offer_size)
    jobs = Jobs(courier_row, np.append(order_rows, -1)[orders], routes)  # The padding finds the -1.

    sent = np.flatnonzero(sets_out & couriers.idle & market.rules.free_moves)
    restaurant = market.orders.pickup_node[order_rows[plan.route[sent, 0] >> 1]]
    is_riding = couriers.leaves_in_min[sent] > 1e-6  # They may be bound beyond their next junction.
    must_move = (restaurant != couriers.node[sent]) | is_riding
    return jobs, list(map(Move, couriers.id[sent[must_move]].tolist(), restaurant[must_move].tolist()))


@compiled(_nrt=False)
def _lay_out_jobs(
    orders: Ints, routes: Ints, problem: RoutingProblem, plan: Plan, courier_row: Ints, offer_size: Ints
) -> None:
    """Fill in each route's first open orders, and the route without its other open orders, numbered as a job's."""
    open_stops = 2 * len(plan.courier)
    for job, courier in enumerate(courier_row):
        size = 0
        length = 0
        for position in range(plan.length[courier]):
            stop = np.int64(plan.route[courier, position])
            if stop < open_stops and not stop & 1 and size < offer_size[courier]:
                orders[job, size] = stop >> 1
                size += 1
            number = stop - problem.first_stop[courier]  # Negative for an open order's stop.
            for member in range(size):
                if orders[job, member] == stop >> 1:
                    number = problem.accepted_stops[courier] + 2 * member + (stop & 1)
            if number >= 0 and not problem.pickup_first:
                routes[job, length] = number
                length += 1


@compiled
def _find_due(
    problem: RoutingProblem, plan: Plan, lead_min: float, ahead_min: float, slack_min: float, notice_min: float
) -> tuple[Ints, Bools]:
    """For each courier: how many of their planned orders to offer now, and whether to set out for the first."""
    due_orders = np.zeros(len(problem.node), np.int64)
    sets_out = np.zeros(len(problem.node), np.bool_)
    open_stops = 2 * len(problem.expires_min)
    half_service = problem.counter_min / 2
    round_min = problem.round_min

    for courier in range(len(problem.node)):
        accepted_left = problem.accepted_stops[courier]
        if plan.length[courier] <= accepted_left:
            continue
        clock = problem.start_min[courier]
        load = problem.load[courier]
        at_counter = problem.at_counter[courier]
        orders_seen = 0

        for position in range(plan.length[courier]):
            stop = plan.route[courier, position]
            leg = plan.leg_min[courier, position]
            arrive = clock + leg * problem.pace[courier]
            same_counter = at_counter and leg == 0

            if problem.is_pickup[stop] and stop < open_stops:
                orders_seen += 1
                if load or accepted_left:
                    is_next = orders_seen == due_orders[courier] + 1
                    must_turn = clock < round_min + ahead_min
                    joins_pickup = same_counter and (orders_seen > 1 or position == 0)
                    is_due = is_next and (must_turn or joins_pickup)
                else:
                    service_start = _all_ready_min(problem, plan, courier, position) - half_service
                    sets_out[courier] |= position == 0 and service_start - arrive < round_min + slack_min
                    if problem.free_moves:
                        is_due = max(arrive, service_start) < lead_min
                    else:
                        latest_departure = max(clock, service_start - arrive + clock)
                        is_due = latest_departure < round_min
                    is_due &= orders_seen == 1
                earlier_offers = (orders_seen - 1) // problem.max_bundle  # Each of them takes a round.
                if is_due or problem.expires_min[stop >> 1] <= notice_min + earlier_offers * round_min:
                    due_orders[courier] = orders_seen

            at_counter = problem.is_pickup[stop]
            if at_counter:
                _, clock = collect(arrive, problem.stop_min[stop], half_service, same_counter)
                load += 1
            else:
                clock = arrive + problem.door_min
                load -= 1
            accepted_left -= stop >= open_stops
    return due_orders, sets_out


@compiled
def _all_ready_min(problem: RoutingProblem, plan: Plan, courier: int, position: int) -> float:
    """When the meal at `position` is ready, and so are those that the route takes from the same counter after it."""
    ready = problem.stop_min[plan.route[courier, position]]
    for later in range(position + 1, plan.length[courier]):
        stop = plan.route[courier, later]
        if plan.leg_min[courier, later] > 0 or not problem.is_pickup[stop]:
            break
        ready = max(ready, problem.stop_min[stop])
    return ready
