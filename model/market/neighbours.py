"""Which couriers are worth quoting for an order, in a city too large to quote them all."""

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Floats, Ints
from waimai.model.market.views import Couriers
from waimai.model.threads import threads_for

DEFAULT_COUNT = 24
MOST_DOUBLINGS = 4


def neighbourhoods(
    couriers: Couriers,
    courier_row: Ints,
    pickups_km: Floats,
    count: int = DEFAULT_COUNT,
    *,
    by_stops: bool,
    widen: bool = True,
) -> tuple[Ints, Ints]:
    """Pairs of a row of `pickups_km` and a courier's row, grouped by courier.

    A pickup gets the `count` couriers who are closest as the crow flies; with `by_stops`, their planned stops count as
    places of theirs too. At a hot spot that many would not go round, so with `widen` a neighbourhood doubles until it
    holds half of `count` more couriers than orders.
    """
    owner, places_km = _places(couriers, courier_row, by_stops)
    if not len(pickups_km) or not len(owner):
        return np.empty(0, int), np.empty(0, int)
    place_tree = _tree(places_km)
    pickup_tree = _tree(pickups_km)
    places_per_courier = len(owner) / len(courier_row)

    unserved = np.arange(len(pickups_km))
    pair_numbers = []
    for doubling in range(MOST_DOUBLINGS + 1):
        size = min(int(count * places_per_courier) << doubling, len(owner))
        km, near = place_tree.query(pickups_km[unserved], size, workers=threads_for(len(unserved)))
        enough = np.ones(len(unserved), bool)
        if widen and doubling < MOST_DOUBLINGS and size < len(owner):
            radius_km = km.reshape(-1, size)[:, -1]
            orders_within = pickup_tree.query_ball_point(pickups_km[unserved], radius_km, return_length=True)
            enough = orders_within + count / 2 <= size / places_per_courier
        near_couriers = owner[near.reshape(-1, size)[enough]]
        pair_numbers.append((near_couriers * len(pickups_km) + unserved[enough, None]).ravel())
        unserved = unserved[~enough]
        if not len(unserved):
            break

    pairs = np.sort(np.concatenate(pair_numbers))
    is_first = np.r_[True, pairs[1:] != pairs[:-1]]  # Quicker than np.unique.
    courier, pickup = np.divmod(pairs[is_first], len(pickups_km))
    return pickup, courier


def _places(couriers: Couriers, courier_row: Ints, by_stops: bool) -> tuple[Ints, Floats]:
    """The courier's row behind each place, and the places."""
    positions_km = np.column_stack([couriers.x_km[courier_row], couriers.y_km[courier_row]])
    if not by_stops:
        return courier_row, positions_km
    stops = couriers.stops
    planned = stops.planned[courier_row]
    stops_km = np.stack([stops.x_km, stops.y_km], axis=-1)[courier_row][planned]
    which_courier, _ = planned.nonzero()
    return np.r_[courier_row, courier_row[which_courier]], np.vstack([positions_km, stops_km])


def _tree(points_km: Floats) -> KDTree:
    """Built for one round only, so as quickly as possible."""
    return KDTree(points_km, balanced_tree=False, compact_nodes=False)
