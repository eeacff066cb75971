"""Which couriers are worth quoting for an order, in a city too large to quote them all."""

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Floats, Ints
from waimai.model.market.views import Couriers

USUAL = 24
MOST_DOUBLINGS = 4


def neighbourhoods(
    couriers: Couriers, courier_row: Ints, pickups_km: Floats, count: int = USUAL, *, by_stops: bool, widen: bool = True
) -> tuple[Ints, Ints]:
    """Pairs of a row of `pickups_km` and a courier's row, grouped by courier.

    A pickup gets the `count` couriers who are closest as the crow flies; with `by_stops`, their planned stops count as
    places of theirs too. At a hot spot that many would not go round, so a neighbourhood doubles until it holds half
    of `count` more than the orders in it.
    """
    owner, places = courier_row, np.column_stack([couriers.x_km[courier_row], couriers.y_km[courier_row]])
    if by_stops:
        stops, planned = couriers.stops, couriers.stops.planned[courier_row]
        owner = np.r_[owner, courier_row[planned.nonzero()[0]]]
        places = np.vstack([places, np.stack([stops.x_km, stops.y_km], axis=-1)[courier_row][planned]])
    if not len(pickups_km) or not len(owner):
        return np.empty(0, int), np.empty(0, int)
    supply, demand = (KDTree(points, balanced_tree=False, compact_nodes=False) for points in (places, pickups_km))
    each = len(owner) / len(courier_row)  # Places to a courier.
    crowded, cells = np.arange(len(pickups_km)), []
    for doubling in range(MOST_DOUBLINGS + 1):
        size = min(int(count * each) << doubling, len(owner))
        km, near = (part.reshape(-1, size) for part in supply.query(pickups_km[crowded], size))
        enough = np.ones(len(crowded), bool)
        if widen and doubling < MOST_DOUBLINGS and size < len(owner):
            rivals = demand.query_ball_point(pickups_km[crowded], km[:, -1], return_length=True)
            enough = rivals + count / 2 <= size / each
        cells.append((owner[near[enough]] * len(pickups_km) + crowded[enough, None]).ravel())
        if not len(crowded := crowded[~enough]):
            break
    joined = np.sort(np.concatenate(cells))
    courier, pickup = np.divmod(joined[np.r_[True, joined[1:] != joined[:-1]]], len(pickups_km))
    return pickup, courier
