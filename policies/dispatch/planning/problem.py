"""One round's pickup-and-delivery problem, as the arrays that the compiled planner reads.

Times are minutes from now, and costs are in the unit of the reward. Couriers are rows of the market's table.

Orders are numbered from 0 within the round, and so are stops. Open order `n` has the pickup `2 * n` and the drop-off
`2 * n + 1`, so `stop >> 1` is a stop's order and `stop & 1` says whether it is a drop-off. The stops that couriers have
already accepted get the numbers after those.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.neighbours import neighbourhoods
from waimai.model.roads.labels import Table
from waimai.policies.dispatch.estimates import (
    TYPICAL_KM,
    TYPICAL_WORK_MIN,
    assured_per_min,
    cost_of_pay,
    couriers_always_accept,
    expected_reservation,
)
from waimai.policies.dispatch.jobs import closed_couriers

NEARBY_ORDERS = 16  # At city scale, the search relates an order only to this many others.
MOST_PAIRS = 25_000_000  # Of an order and a courier, or of two orders. With more, a district is planned as a city is.
DELAY_ALLOWANCE_MIN = 20  # How far beyond a direct ride a delivery may run before urgency makes it not worth planning.
NEVER_MIN = 1e9  # Stands for infinity, which code compiled with `fastmath` must not meet.


class CostRates(NamedTuple):
    """The rates at which a plan is charged, whoever the courier is.

    Attributes:
        unit: The cost of a paid minute or of a minute's delay, whichever is more. The planner's keys are in this unit.
        waiting: For each minute that a courier waits at a counter.
        delay: For each minute until an order is delivered.
        late: For each late order.
        margin_min: `late` is phased in over this many minutes before an order is due.
        notice_min: An order must be offered this many minutes before it would be lost.
    """

    unit: float
    waiting: float
    delay: float
    late: float
    margin_min: float
    notice_min: float


class RoutingProblem(NamedTuple):
    """The stops, orders, couriers and rules of one round."""

    travel_min: Table  # Indexed as [destination, origin], by the nodes below.
    rates: CostRates

    # For each stop.
    stop_node: Ints
    is_pickup: Bools
    stop_min: Floats  # When a pickup's meal is ready, or when a drop-off turns late.

    # For each open order.
    expires_min: Floats
    order_value: Floats  # What is given up by leaving it out of the plan.
    candidate_span: Ints  # [order, 2]: the slice of `candidates` that holds the couriers to try for it.
    candidates: Ints
    nearby_orders: Ints  # [order, k]: the orders that the search may remove together with it.
    closed_couriers: Ints  # [order, k]: those who may not be offered it, padded with -1.

    # For each courier.
    node: Ints
    start_min: Floats  # When they can leave `node`.
    off_min: Floats  # When their shift ends.
    pace: Floats  # The factor on `travel_min`: the inverse of their speed.
    at_counter: Bools
    load: Ints
    capacity: Ints
    free_slots: Ints  # How many more orders they may accept.
    first_stop: Ints  # The number of their first accepted stop. The others follow it.
    accepted_stops: Ints  # How many they have.
    pay_cost: Floats  # For each paid minute.
    busy_cost: Floats  # For each minute of riding or service, paid or not.
    trip_cost: Floats  # For each pickup that they reach empty.
    spare_credit: Floats  # Taken off for each minute that they ride loaded with room to spare.
    supply_weight: Floats  # What they count for as supply, when idle couriers are repositioned.

    # The coefficients of `terminal.py`, for a route that ends at each open order's door, and then for one that ends
    # where each courier's accepted stops do. With no rows, routes have no terminal value.
    terminal: Floats

    # The scenario's rules.
    round_min: float
    max_bundle: int
    counter_min: float
    door_min: float
    one_counter: bool  # Whether all the orders of a trip must come from one restaurant.
    pickup_first: bool
    offers_en_route: bool
    free_moves: bool
    strict_shifts: bool


def build_problem(
    market: Market, order_rows: Ints, rates: CostRates, pay_cost: Floats, busy_cost: float
) -> RoutingProblem:
    """Describe a round to the planner, with no future value given to any courier.

    Args:
        market: The round.
        order_rows: The rows of `market.orders` to plan.
        rates: What a plan is charged.
        pay_cost: For each courier, the cost of a paid minute.
        busy_cost: The cost of any courier's minute of work, paid or not.
    """
    couriers = market.couriers
    orders = market.orders
    stops = couriers.stops
    rules = market.rules
    now = market.minute

    quoter = market._quoter
    open_nodes = quoter.order_node[order_rows].ravel()
    open_is_pickup = np.arange(len(open_nodes)) % 2 == 0
    ready_min = np.maximum(orders.ready_min[order_rows], now)
    open_min = np.column_stack([ready_min, orders.due_min[order_rows]]).ravel()

    accepted = np.flatnonzero(stops.planned)
    accepted_is_pickup = stops.is_pickup.take(accepted)
    accepted_min = np.where(accepted_is_pickup, stops.ready_min.take(accepted), stops.due_min.take(accepted))
    accepted_stops = quoter.states.stops.copy()
    accepted_orders = (accepted_stops + couriers.load) // 2  # One that is on board has a single stop left.

    # What is charged beyond the reward chooses between plans. It must not be the reason that an order is lost.
    urgency_cost = rates.delay - market.reward.delay
    allowance = urgency_cost * (ready_min - now + orders.direct_min[order_rows] + DELAY_ALLOWANCE_MIN)

    candidates, candidate_span, nearby_orders = _neighbours(market, order_rows)
    return RoutingProblem(
        travel_min=quoter.table,
        rates=CostRates._make(map(float, rates)),  # An int among them would compile the planner again.
        stop_node=np.append(open_nodes, quoter.states.stop_node.take(accepted)).astype(np.uint32),
        is_pickup=np.append(open_is_pickup, accepted_is_pickup),
        stop_min=np.append(open_min, accepted_min) - now,
        expires_min=orders.expires_min[order_rows] - now,
        order_value=orders.revenue[order_rows] + market.reward.lost + allowance,
        candidate_span=candidate_span,
        candidates=candidates.astype(np.uint32),
        nearby_orders=nearby_orders,
        closed_couriers=closed_couriers(market, order_rows),
        node=quoter.states.node.astype(np.uint32),
        start_min=couriers.leaves_in_min.copy(),
        off_min=np.fmin(couriers.off_min - now, NEVER_MIN),
        pace=1 / quoter.states.speed,
        at_counter=couriers.at_counter.copy(),
        load=couriers.load.copy(),
        capacity=couriers.free_slots + accepted_orders - rules.queue,  # `couriers.capacity` hides a withholder's.
        free_slots=couriers.free_slots.copy(),
        first_stop=len(open_nodes) + accepted_stops.cumsum() - accepted_stops,
        accepted_stops=accepted_stops,
        pay_cost=pay_cost,
        busy_cost=np.full(len(couriers), busy_cost, float),
        trip_cost=np.zeros(len(couriers)),
        spare_credit=np.zeros(len(couriers), np.float32),  # As `lookahead`'s, so that both share one compilation.
        supply_weight=np.ones(len(couriers)),
        terminal=np.empty((0, 0)),
        round_min=float(rules.dispatch_every),
        max_bundle=rules.bundle,
        counter_min=float(rules.counter_min),
        door_min=float(rules.door_min),
        one_counter=rules.route == "trips",
        pickup_first=rules.route == "pickup-first",
        offers_en_route=rules.offers_en_route,
        free_moves=rules.free_moves,
        strict_shifts=rules.strict_shifts,
    )


def expected_pay_cost(market: Market, reservation: Floats | None = None) -> Floats:
    """For each courier, what a paid minute takes from the reward, by `reservation` or else by their price means."""
    if couriers_always_accept(market):
        typical_pay = market.base_pay(TYPICAL_WORK_MIN, TYPICAL_KM)
        pay_per_min = market.base_pay(TYPICAL_WORK_MIN + 1, TYPICAL_KM) - typical_pay
        return np.full(len(market.couriers), cost_of_pay(market, max(pay_per_min, assured_per_min(market))))
    reservation = expected_reservation(market) if reservation is None else reservation
    least_wage = max(market.regulation.price_floor, assured_per_min(market) / market.prior.reference_wage)
    wage = np.maximum(reservation, least_wage)
    return cost_of_pay(market, market.prior.reference_wage) * wage


def _neighbours(market: Market, order_rows: Ints) -> tuple[Ints, Ints, Ints]:
    """The problem's `candidates`, `candidate_span` and `nearby_orders`. A district leaves nothing out, if it can."""
    all_couriers = np.arange(len(market.couriers))
    count = len(order_rows)
    too_many_pairs = count * max(count, len(all_couriers)) > MOST_PAIRS
    if not count or not (market.city_scale or too_many_pairs):
        whole_span = np.tile([0, len(all_couriers)], (count, 1))
        all_orders = np.tile(np.arange(count, dtype=np.int32), (count, 1))
        return all_couriers, whole_span, all_orders

    pickups_km = np.column_stack([market.orders.pickup_x_km, market.orders.pickup_y_km])[order_rows]
    by_stops = market.rules.route != "pickup-first"
    order, courier = neighbourhoods(market.couriers, all_couriers, pickups_km, by_stops=by_stops)
    candidates = courier[order.argsort(kind="stable")]
    sizes = np.bincount(order, minlength=count)
    ends = sizes.cumsum()
    _, nearby_orders = KDTree(pickups_km).query(pickups_km, min(NEARBY_ORDERS, count))
    return candidates, np.column_stack([ends - sizes, ends]), nearby_orders.reshape(count, -1).astype(np.int32)
