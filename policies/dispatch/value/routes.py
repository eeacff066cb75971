"""Describing routes to the courier network, in compiled code. Times are minutes from now.

Stops are numbered as in the quoting kernel: the courier's own first, and then each new order's pickup and drop-off.
"""

from typing import NamedTuple, Self

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.kernel import CourierStates, collect
from waimai.model.market.market import Market
from waimai.model.roads.labels import Table
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.value.densities import (
    DENSITIES,
    DROPOFFS,
    PICKUPS_CLOSE,
    PICKUPS_NEAR,
    SAME_RESTAURANT,
)

AMPLE_SLACK_MIN = 30.0
HOPELESS_MIN = 3.0  # An order that will be later than this no longer holds a route back.
JOINING_MIN = 15.0  # A pickup so far ahead leaves all the time that there is for other orders to join it.
# In single precision, so that they leave a caller's numbers in it.
_LEAST_WIDTH_MIN, _WIDENING, _HALF, _ONE = np.array([2.2, 0.95, 0.5, 1], np.float32)


class RoundArrays(NamedTuple):
    """A round as the quoting kernel sees it. `Quoter` describes the fields."""

    table: Table
    couriers: CourierStates
    order_node: Ints
    order_min: Floats
    counter_min: float
    door_min: float

    @classmethod
    def of(cls, market: Market) -> Self:
        quoter = market._quoter
        rules = market.rules
        service_min = (float(rules.counter_min), float(rules.door_min))
        return cls(quoter.table, quoter.states, quoter.order_node, quoter.order_min, *service_min)


class RouteSummary(NamedTuple):
    """What the courier network is told of a route, besides the densities at its start, last pickup and end.

    Attributes:
        late_risk: How many orders are expected to be late, by `chance_of_lateness`.
        late: How many are late as planned.
        late_risk_4: The risk if the route took 4 minutes longer.
        late_risk_10: The risk if it took 10 minutes longer.
        slack_min: The least time by which an order that can still be on time is early.
        delivery_min: The sum of the times of the deliveries.
        spare_ride_min: Riding with room for another meal.
        outward_km: The straight line from the last pickup to the end.
        joining_close: The density of pickups around the route's pickups, weighed by the time left to join them.
        joining_same: Likewise, the rate of orders at those very restaurants.
        along_dropoffs: The density of drop-offs, summed over the route's doors.
        along_pickups: That of pickups, summed over the same doors.
    """

    start_min: float
    at_counter: float
    pickups: float
    dropoffs: float
    has_pickups: float
    is_empty: float
    late_risk: float
    late: float
    late_risk_4: float
    late_risk_10: float
    slack_min: float
    wait_min: float
    first_pickup_min: float
    last_pickup_min: float
    first_dropoff_min: float
    delivery_min: float
    end_min: float
    ride_min: float
    spare_ride_min: float
    outward_km: float
    joining_close: float
    joining_same: float
    along_dropoffs: float
    along_pickups: float


SUMMARY_SIZE = len(RouteSummary._fields)
DENSITY_COUNT = len(DENSITIES)
ROUTE_FEATURES = SUMMARY_SIZE + 3 * DENSITY_COUNT

_UNITS = {
    "start_min": 5,
    "pickups": 2,
    "dropoffs": 2,
    "slack_min": 15,
    "wait_min": 5,
    "first_pickup_min": 10,
    "last_pickup_min": 10,
    "first_dropoff_min": 15,
    "delivery_min": 50,
    "end_min": 20,
    "ride_min": 15,
    "spare_ride_min": 15,
    "outward_km": 2,
    "along_pickups": 2,
}
SUMMARY_UNITS = np.array([_UNITS.get(name, 1) for name in RouteSummary._fields], float)
"""A summary is divided by these, which brings each of its features to about 1."""


@inlined
def chance_of_lateness(slack_min: float, handover_min: float) -> float:
    """A smooth step down from 1 to 0 as the slack grows. It is the wider, the further off the delivery is.

    This is only a first guess. The courier network learns from the ledger how far it is wrong.
    """
    width_min = _LEAST_WIDTH_MIN + _WIDENING * np.sqrt(handover_min)
    slack = min(max(slack_min / width_min, -_ONE), _ONE)
    return _HALF - slack * (_ONE + _HALF - _HALF * slack * slack) * _HALF


@inlined
def find_stop(arrays: RoundArrays, courier: int, order_rows: Ints, job: int, stop: int) -> tuple[int, bool, float]:
    """A stop's node, whether it is a pickup, and when its meal is ready or its order turns late."""
    couriers = arrays.couriers
    new_stop = stop - couriers.stops[courier]
    if new_stop < 0:
        cell = (courier, stop)
        return couriers.stop_node[cell], couriers.stop_is_pickup[cell], couriers.stop_min[cell]
    cell = (order_rows[job, new_stop >> 1], new_stop & 1)
    return arrays.order_node[cell], new_stop & 1 == 0, arrays.order_min[cell]


@inlined
def stop_count(arrays: RoundArrays, courier: int, order_rows: Ints, job: int) -> int:
    count = arrays.couriers.stops[courier]
    for member in range(order_rows.shape[1]):
        count += 2 * (order_rows[job, member] >= 0)
    return count


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def describe_routes(features: Floats, arrays: RoundArrays, jobs: Jobs, densities: Floats, xy_km: Floats) -> None:
    """Fill the first `ROUTE_FEATURES` columns of [job, feature].

    They are each route's `RouteSummary` in `SUMMARY_UNITS`, and then the densities at its start, last pickup and end.
    """
    courier_row, order_rows, routes = jobs
    for job in range(len(courier_row)):
        courier = courier_row[job]
        summary, last_pickup, end = _summarise(arrays, courier, order_rows, routes, job, densities, xy_km)
        for column in range(SUMMARY_SIZE):
            features[job, column] = summary[column] / SUMMARY_UNITS[column]
        for place, node in enumerate((np.int64(arrays.couriers.node[courier]), last_pickup, end)):
            for column in range(DENSITY_COUNT):
                features[job, SUMMARY_SIZE + place * DENSITY_COUNT + column] = densities[node, column]


@inlined
def _summarise(
    arrays: RoundArrays, courier: int, order_rows: Ints, routes: Ints, job: int, densities: Floats, xy_km: Floats
) -> tuple[RouteSummary, np.int64, np.int64]:
    """Follow one route. Returns its summary, and the nodes of its last pickup and of its end."""
    couriers = arrays.couriers
    half_counter = arrays.counter_min / 2
    pace = 1 / couriers.speed[courier]
    start_min = couriers.busy_min[courier] + couriers.to_go[courier] * pace
    clock = start_min
    node = last_pickup = couriers.node[courier]
    at_counter = couriers.at_counter[courier]
    room = couriers.room[courier]

    pickups = dropoffs = wait_min = ride_min = spare_ride_min = delivery_min = 0.0
    first_pickup_min = last_pickup_min = first_dropoff_min = 0.0
    late_risk = late = late_risk_4 = late_risk_10 = 0.0
    joining_close = joining_same = along_dropoffs = along_pickups = 0.0
    least_slack_min = AMPLE_SLACK_MIN

    for position in range(stop_count(arrays, courier, order_rows, job)):
        next_node, is_pickup, stop_min = find_stop(arrays, courier, order_rows, job, routes[job, position])
        leg_min = arrays.table[next_node, node]
        arrive = clock + leg_min * pace
        node = next_node
        ride_min += leg_min
        spare_ride_min += leg_min * (room > 0)
        if is_pickup:
            _, clock = collect(arrive, stop_min, half_counter, at_counter and leg_min == 0)
            wait_min += max(stop_min - half_counter - arrive, 0.0)
            first_pickup_min = first_pickup_min if pickups else clock
            last_pickup_min = clock
            last_pickup = node
            time_to_join = min(clock / JOINING_MIN, 1.0)
            joining_close += densities[node, PICKUPS_CLOSE] * time_to_join
            joining_same += densities[node, SAME_RESTAURANT] * time_to_join
            pickups += 1
            room -= 1
        else:
            handover_min = arrive + arrays.door_min / 2
            clock = arrive + arrays.door_min
            slack_min = stop_min - handover_min
            first_dropoff_min = first_dropoff_min if dropoffs else handover_min
            delivery_min += handover_min
            late += slack_min < 0
            late_risk += chance_of_lateness(slack_min, handover_min)
            late_risk_4 += chance_of_lateness(slack_min - 4, handover_min)
            late_risk_10 += chance_of_lateness(slack_min - 10, handover_min)
            if slack_min > -HOPELESS_MIN:
                least_slack_min = min(least_slack_min, slack_min)
            along_dropoffs += densities[node, DROPOFFS]
            along_pickups += densities[node, PICKUPS_NEAR]
            dropoffs += 1
            room += 1
        at_counter = is_pickup

    east_km = xy_km[node, 0] - xy_km[last_pickup, 0]
    north_km = xy_km[node, 1] - xy_km[last_pickup, 1]
    summary = RouteSummary(
        start_min=start_min,
        at_counter=1.0 * couriers.at_counter[courier],
        pickups=pickups,
        dropoffs=dropoffs,
        has_pickups=1.0 * (pickups > 0),
        is_empty=1.0 * (dropoffs == 0),
        late_risk=late_risk,
        late=late,
        late_risk_4=late_risk_4,
        late_risk_10=late_risk_10,
        slack_min=least_slack_min,
        wait_min=wait_min,
        first_pickup_min=first_pickup_min,
        last_pickup_min=last_pickup_min,
        first_dropoff_min=first_dropoff_min,
        delivery_min=delivery_min,
        end_min=clock,
        ride_min=ride_min,
        spare_ride_min=spare_ride_min,
        outward_km=1.0 * np.sqrt(east_km * east_km + north_km * north_km),
        joining_close=joining_close,
        joining_same=joining_same,
        along_dropoffs=along_dropoffs,
        along_pickups=along_pickups,
    )
    return summary, np.int64(last_pickup), np.int64(node)
