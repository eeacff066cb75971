"""What the network reads about a place where a route may end: the demand and the supply around it, and the market.

Demand is judged by the sites of `demand.py`, and supply by where and when the routes of a first plan end. So no feature
names a place or a time of day, and none knows of an order not yet placed.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.roads.labels import Table
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.routes import Plan
from waimai.policies.dispatch.value_planner.demand import RecentDemand

REACH_MIN = (4.0, 10.0)  # A courier this far from a site covers a quarter of it.
SOON_MIN = (6.0, 30.0)  # Supply is counted as it will be in so many minutes.
BASE_SUPPLY = 0.5  # Added to a site's supply, so that a lone courier's share of it is finite.
FARTHEST_MIN = 40.0  # No site counts as farther than this from a courier.
RANKS = 4  # How many of the couriers who could reach a site first are told apart.

PLACE_FEATURES = 18
MARKET_FEATURES = 14
FEATURES = PLACE_FEATURES + MARKET_FEATURES


class Outlook(NamedTuple):
    """A round's demand and supply, from which `place_features` describes any place.

    A *time* is an index into `SOON_MIN`, and a *reach* one into `REACH_MIN`.
    """

    sites: Ints
    share: Floats  # Of the orders, for each site.
    preparation_min: Floats  # For each site.
    half_service_min: float
    orders_per_min: float
    ride_min: Floats  # [courier, site]: from the end of their route.
    presence: Floats  # [time, courier]: from 0 to 1, how surely they are free and on shift.
    supply: Floats  # [time, reach, site]: the couriers who cover it.
    courier_rank: Ints  # [time, rank, site]: who could be there first, second and so on, setting out at that time.
    arrival_min: Floats  # [time, rank, site]: how long after that time they would arrive.
    market: Floats  # The features that all places share.


def make_outlook(problem: RoutingProblem, plan: Plan, demand: RecentDemand) -> Outlook:
    """Sum up a round, given a first plan and at least one site."""
    last_stop = plan.route[np.arange(len(plan.length)), np.maximum(plan.length - 1, 0)]
    stop_node = np.append(problem.stop_node, 0)  # Padded, for a round with no stops at all.
    end_node = np.where(plan.length > 0, stop_node[last_stop], problem.node).astype(int)
    supply = _supply_at_sites(problem.travel_min, demand.sites, end_node, plan.end_min, problem.off_min)

    ready_min = problem.stop_min[: 2 * len(problem.expires_min) : 2].copy()
    job_min = demand.direct_min + problem.counter_min + problem.door_min
    rates = demand.orders_per_min
    market = _market_features(plan.end_min, problem.off_min, ready_min, rates, job_min, demand.preparation_min)
    sites = (demand.sites, demand.share, demand.site_preparation_min)
    return Outlook._make((*sites, problem.counter_min / 2, float(rates[-1]), *supply, market))


@inlined
def _coverage(ride_min: float, reach_min: float) -> np.float32:
    """How much of a site a courier covers: 1 if they are there, and less the longer the ride."""
    relative = np.float32(ride_min) * np.float32(1 / reach_min)
    root = np.float32(1) / (np.float32(1) + relative * relative)
    return root * root


@inlined
def _expected_delay(arrival_min: np.float32, preparation_min: np.float32) -> np.float32:
    """About how long a meal waits for a courier who needs `arrival_min`, if `preparation_min` is only its mean."""
    squares = arrival_min * (arrival_min + preparation_min) + preparation_min * preparation_min
    return arrival_min * arrival_min * arrival_min / (squares + np.float32(1e-3))


@compiled(fastmath=True, error_model="numpy")
def _supply_at_sites(
    travel_min: Table, sites: Ints, end_node: Ints, end_min: Floats, off_min: Floats
) -> tuple[Floats, Floats, Floats, Ints, Floats]:
    """The fields of `Outlook` from `ride_min` to `arrival_min`."""
    ride_min = np.empty((len(end_node), len(sites)), np.float32)
    presence = np.empty((2, len(end_node)), np.float32)
    supply = np.zeros((2, 2, len(sites)), np.float32)
    courier_rank = np.full((2, RANKS, len(sites)), -2, np.int32)  # Not -1, which `place_features` takes for nobody.
    arrival_min = np.full((2, RANKS, len(sites)), FARTHEST_MIN, np.float32)
    for courier in range(len(end_node)):
        for site in range(len(sites)):
            ride_min[courier, site] = travel_min[sites[site], end_node[courier]]
        for time in range(2):
            sets_out_min = max(end_min[courier], SOON_MIN[time])
            wait_min = sets_out_min - SOON_MIN[time]
            on_shift = min(max((off_min[courier] - sets_out_min) / 15, 0.0), 1.0)
            presence[time, courier] = on_shift * np.exp(-wait_min / 10)
            for reach in range(2):
                for site in range(len(sites)):
                    covered = _coverage(ride_min[courier, site], REACH_MIN[reach])
                    supply[time, reach, site] += presence[time, courier] * covered
            for site in range(len(sites)):
                arrival = wait_min + ride_min[courier, site]
                rank = RANKS - 1
                if arrival >= arrival_min[time, rank, site] or SOON_MIN[time] + arrival > off_min[courier]:
                    continue
                while rank and arrival < arrival_min[time, rank - 1, site]:
                    arrival_min[time, rank, site] = arrival_min[time, rank - 1, site]
                    courier_rank[time, rank, site] = courier_rank[time, rank - 1, site]
                    rank -= 1
                arrival_min[time, rank, site] = arrival
                courier_rank[time, rank, site] = courier
    return ride_min, presence, supply, courier_rank, arrival_min


@compiled
def _market_features(
    end_min: Floats, off_min: Floats, ready_min: Floats, orders_per_min: Floats, job_min: float, preparation_min: float
) -> Floats:
    """The features of the whole market, each about 1 in size."""
    features = np.zeros(MARKET_FEATURES, np.float32)
    share = 1 / len(end_min)
    staying = 1.0  # The couriers who can work after their route. One is added, so that there are some.
    for courier in range(len(end_min)):
        left_min = off_min[courier] - end_min[courier]
        stays = left_min > 10
        staying += stays
        features[0] += 3 * share * stays * (end_min[courier] < 5)
        features[1] += 3 * share * stays * (end_min[courier] < 20)
        features[2] += 3 * share * stays * (end_min[courier] < 35)
        features[3] += 3 * share * (left_min > 10)
        features[4] += 3 * share * (off_min[courier] > 40)
        features[5] += 3 * share * (off_min[courier] > 80)
        features[6] += share * min(end_min[courier], 90.0) / 15
    overdue_orders = 0
    for minutes in ready_min:
        overdue_orders += minutes <= 0
    features[7] = 2 * np.log1p(orders_per_min[0] * job_min / staying)
    features[8] = 2 * np.log1p(orders_per_min[1] * job_min / staying)
    features[9] = 2 * np.log1p(len(ready_min) / staying)
    features[10] = 3 * np.log1p(overdue_orders / staying)
    features[11] = 4 / np.sqrt(staying + 3)
    features[12] = min(job_min, 30.0) / 10
    features[13] = min(preparation_min, 30.0) / 15
    for column in range(MARKET_FEATURES):
        features[column] -= 1
    return features


@compiled(fastmath=True, error_model="numpy")
def place_features(travel_min: Table, outlook: Outlook, places: Ints, own_courier: Ints) -> Floats:
    """[place, feature]: the network's input.

    Args:
        travel_min: The riding times.
        outlook: The round.
        places: Places in `travel_min`.
        own_courier: For each place, a courier who is left out of the supply because it would be theirs, or -1.
    """
    features = np.empty((len(places), FEATURES), np.float32)
    ride_min = np.empty(len(outlook.sites), np.float32)
    is_passed = np.empty(len(outlook.sites), np.int32)
    for row in range(len(places)):
        mean_min = np.float32(0)
        nearest_min = np.float32(FARTHEST_MIN)
        for site in range(len(ride_min)):
            ride_min[site] = travel_min[outlook.sites[site], places[row]]
            mean_min += outlook.share[site] * ride_min[site]
            nearest_min = min(nearest_min, ride_min[site])
        features[row, 0] = min(mean_min, FARTHEST_MIN) / 5 - 2  # type: ignore[operator]
        features[row, 1] = nearest_min / 3 - 1
        _write_shares(outlook, ride_min, own_courier[row], features[row, 2:8])
        for time in range(2):
            _write_savings(outlook, ride_min, own_courier[row], time, is_passed, features[row, 8 + 5 * time :])
        for column in range(MARKET_FEATURES):
            features[row, PLACE_FEATURES + column] = outlook.market[column]
    return features


@inlined
def _write_shares(outlook: Outlook, ride_min: Floats, own: int, features: Floats) -> None:
    """For each reach: the share of demand that is near, and the orders in half an hour that fall to a courier here."""
    for reach in range(2):
        for time in range(2):
            own_presence = outlook.presence[time, own] if own >= 0 else np.float32(0)
            near = np.float32(0)
            own_share = np.float32(0)
            for site in range(len(ride_min)):
                covered = outlook.share[site] * _coverage(ride_min[site], REACH_MIN[reach])
                own_supply = own_presence * _coverage(outlook.ride_min[max(own, 0), site], REACH_MIN[reach])
                near += covered
                own_share += covered / (np.float32(BASE_SUPPLY) + outlook.supply[time, reach, site] - own_supply)
            features[reach] = 5 * np.sqrt(near) - 1 - reach
            features[2 + 2 * reach + time] = 2 * np.log1p(30 * outlook.orders_per_min * own_share) - 1


@inlined
def _write_savings(outlook: Outlook, ride_min: Floats, own: int, time: int, is_passed: Ints, features: Floats) -> None:
    """Five features of what a courier here would save in half an hour, against the others who could reach each site.

    They are the delay saved against the first, second and third of them; the riding saved against the first; and how
    far the first is from the sites nearby. `is_passed` is working space.
    """
    zero = np.float32(0)
    half_service = np.float32(outlook.half_service_min)
    orders = 30 * outlook.orders_per_min
    for site in range(len(ride_min)):
        is_passed[site] = 0  # Whether `own` is among the ranks so far, so that the others are one rank down.
    for rank in range(RANKS - 1):
        saved_delay = zero
        saved_ride = zero
        others_min = zero
        near = np.float32(1e-9)
        for site in range(len(ride_min)):
            is_passed[site] |= outlook.courier_rank[time, rank, site] == np.int32(own)
            at_rank = outlook.arrival_min[time, rank, site]
            at_next_rank = outlook.arrival_min[time, rank + 1, site]
            other_min = at_next_rank if is_passed[site] else at_rank
            other_delay = _expected_delay(other_min + half_service, outlook.preparation_min[site])
            own_delay = _expected_delay(ride_min[site] + half_service, outlook.preparation_min[site])
            covered = outlook.share[site] * _coverage(ride_min[site], REACH_MIN[1])
            saved_delay += outlook.share[site] * max(other_delay - own_delay, zero)
            saved_ride += outlook.share[site] * max(other_min - ride_min[site], zero)
            others_min += covered * other_min
            near += covered
        features[rank] = np.log1p(orders * saved_delay) / 1.2 - 1
        if rank == 0:
            features[3] = np.log1p(orders * saved_ride) / 1.5 - 1
            features[4] = 1.5 * np.log1p(others_min / near) - 2.5
