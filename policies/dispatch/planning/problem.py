"""One round as the compiled planner sees it. Times are minutes from now, and nodes are places in `table`.

Stops are numbered through the round: open order `n` has `2n` and `2n + 1`, and the couriers' accepted stops follow.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.neighbours import neighbourhoods
from waimai.model.roads.labels import Table
from waimai.policies.dispatch.pricers import TYPICAL_KM, TYPICAL_WORK_MIN

ALIKE = 16


class Weights(NamedTuple):
    """What a plan is charged, in units of reward, and how it keeps to its deadlines."""

    unit: float
    waiting: float
    delay: float
    late: float
    margin_min: float
    notice_min: float


class Problem(NamedTuple):
    table: Table
    # For each stop. `minute` is when a meal is ready, or when a drop-off turns late.
    stop_node: Ints
    is_pickup: Bools
    minute: Floats
    # For each open order.
    expires: Floats
    worth: Floats
    # `near[near_span[order, 0] : near_span[order, 1]]` are the couriers to try, and `alike[order]` the orders.
    near: Ints
    near_span: Ints
    alike: Ints
    # For each courier. `wage` is the cost of a paid minute, and `slots` how many more orders they may accept.
    node: Ints
    start: Floats
    pace: Floats
    at_counter: Bools
    load: Ints
    capacity: Ints
    slots: Ints
    first_stop: Ints
    stops: Ints
    wage: Floats
    off: Floats
    # What is charged for a minute of their work and for a new trip, and credited for riding loaded with room to spare.
    busy: Floats
    opening: Floats
    spare: Floats
    presence: Floats  # What they count for as supply, when the idle are spread.
    # The rules.
    every: float
    bundle: int
    counter_min: float
    door_min: float
    one_counter: bool
    pickup_first: bool
    en_route: bool
    moves: bool
    strict_shifts: bool
    weights: Weights


def pose(market: Market, orders: Ints, weights: Weights, wage: Floats, busy: float) -> Problem:
    """`orders` holds rows of the market's."""
    couriers, stops, rules, now, open_ = (
        market.couriers,
        market.couriers.stops,
        market.rules,
        market.minute,
        market.orders,
    )
    ends = np.column_stack([open_.pickup_node[orders], open_.dropoff_node[orders]]).ravel()
    table, node = market.travel_table(np.r_[couriers.node, ends, stops.node[stops.planned]])
    is_pickup, count = stops.is_pickup[stops.planned], stops.planned.sum(axis=1)
    accepted_min = np.where(
        is_pickup, stops.ready_min[stops.planned], stops.placed_min[stops.planned] + rules.late_after_min
    )
    open_min = np.column_stack([np.maximum(open_.ready_min[orders], now), open_.due_min[orders]]).ravel()
    # What is charged beyond the reward chooses between plans. It must not be the reason that an order is lost.
    allowance = (weights.delay - market.reward.delay) * (open_min[::2] - now + open_.direct_min[orders] + 20)
    near, near_span, alike = _neighbours(market, orders)
    return Problem(
        table=table,
        stop_node=node[len(couriers) :].astype(np.uint32),
        is_pickup=np.r_[np.arange(len(ends)) % 2 == 0, is_pickup],
        minute=np.r_[open_min, accepted_min] - now,
        expires=open_.expires_min[orders] - now,
        worth=open_.revenue[orders] + market.reward.lost + allowance,
        near=near,
        near_span=near_span,
        alike=alike,
        node=node[: len(couriers)].astype(np.uint32),
        start=couriers.leaves_in_min.copy(),
        pace=1 / (np.nan_to_num(couriers.speed, nan=sum(market.prior.speed) / 2) * market.speed_factor),
        at_counter=couriers.at_counter.copy(),
        load=couriers.load.copy(),
        capacity=couriers.free_slots + (count + couriers.load) // 2 - rules.queue,
        slots=couriers.free_slots.copy(),
        first_stop=len(ends) + count.cumsum() - count,
        stops=count,
        wage=wage,
        busy=np.full(len(couriers), busy, float),
        opening=np.zeros(len(couriers)),
        spare=np.zeros(len(couriers)),
        presence=np.ones(len(couriers)),
        off=np.nan_to_num(couriers.off_min - now, nan=1e9, posinf=1e9),
        every=float(rules.dispatch_every),
        bundle=rules.bundle,
        counter_min=float(rules.counter_min),
        door_min=float(rules.door_min),
        one_counter=rules.route == "trips",
        pickup_first=rules.route == "pickup-first",
        en_route=rules.offers_en_route,
        moves=rules.moves,
        strict_shifts=rules.strict_shifts,
        weights=Weights._make(map(float, weights)),
    )


def _neighbours(market: Market, orders: Ints) -> tuple[Ints, Ints, Ints]:
    """In a district, everybody and everything."""
    everyone, count = np.arange(len(market.couriers)), len(orders)
    if not (market.city_scale and count):
        return everyone, np.tile([0, len(everyone)], (count, 1)), np.tile(np.arange(count, dtype=np.int32), (count, 1))
    pickups_km = np.column_stack([market.orders.pickup_x_km, market.orders.pickup_y_km])[orders]
    order, courier = neighbourhoods(
        market.couriers, everyone, pickups_km, by_stops=market.rules.route != "pickup-first"
    )
    sizes = np.bincount(order, minlength=count)
    alike = KDTree(pickups_km).query(pickups_km, min(ALIKE, count))[1].reshape(count, -1).astype(np.int32)
    return courier[order.argsort(kind="stable")], np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()]), alike


def wages(market: Market) -> Floats:
    """What a paid minute of each courier's takes from the reward, as near as the platform can tell."""
    couriers, prior = market.couriers, market.prior
    if prior.curve.midpoint == 0:
        per_minute = market.base_pay(TYPICAL_WORK_MIN + 1, TYPICAL_KM) - market.base_pay(TYPICAL_WORK_MIN, TYPICAL_KM)
        return np.full(len(couriers), market.reward.pay * per_minute)
    asked = np.nan_to_num((couriers.accepted_mean + couriers.refused_mean) / 2, nan=0.97 * prior.reservation[1])
    return market.reward.pay * prior.reference_wage * np.maximum(asked, market.regulation.price_floor)
