"""Which open orders would go well in one trip."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined
from waimai.model.market.market import Market
from waimai.model.roads.prefetch import prefetch_cell
from waimai.policies.dispatch.jobs import row_holds
from waimai.policies.dispatch.ranking import nearest_points, rank_one
from waimai.policies.dispatch.value.routes import RoundArrays

NEARBY_ORDERS = 36  # An order's partners are sought among so many with the closest pickups.
PARTNERS = 3
ALLOWANCE_MIN = 2.0  # What sharing a trip saves on the way to the first pickup.


class Partners(NamedTuple):
    """Each open order's best partners, as [order, rank]. A last row of nobody serves the padding of a bundle.

    Attributes:
        order_row: The partner, or -1.
        saving_min: Roughly how much work one trip with both saves over a trip with each, or 0.
    """

    order_row: Ints
    saving_min: Floats

    def savings_beyond(self, order_rows: Ints) -> Floats:
        """[job, rank]: the greatest savings of a job's orders with partners that are not in the job."""
        greatest = Partners.none(len(order_rows))
        _rank_other_partners(greatest, self, order_rows)
        return greatest.saving_min

    @staticmethod
    def none(rows: int) -> "Partners":
        return Partners(np.full((rows, PARTNERS), -1), np.zeros((rows, PARTNERS)))


@compiled(_nrt=False)
def _rank_other_partners(greatest: Partners, partners: Partners, order_rows: Ints) -> None:
    for job in range(len(order_rows)):
        for member in range(order_rows.shape[1]):
            order = order_rows[job, member]
            for rank in range(PARTNERS if order >= 0 else 0):
                partner = partners.order_row[order, rank]
                if not row_holds(order_rows, job, partner):
                    rank_one(greatest.order_row, greatest.saving_min, job, partner, partners.saving_min[order, rank])


def find_partners(market: Market) -> Partners:
    """Weigh each open order, of which there must be some, with those whose restaurants are nearest."""
    orders = market.orders
    _, one_order, restaurant = np.unique(orders.pickup_node, return_index=True, return_inverse=True)
    pickups_km = np.array([orders.pickup_x_km, orders.pickup_y_km])
    nearby = nearest_points(pickups_km[:, one_order], pickups_km, NEARBY_ORDERS).take(restaurant, axis=0)
    partners = Partners.none(len(orders) + 1)
    _rank_partners(partners, RoundArrays.of(market), orders.ready_min, orders.direct_min, nearby)
    return partners


@compiled(_nrt=False)
def _rank_partners(
    partners: Partners, arrays: RoundArrays, ready_min: Floats, direct_min: Floats, nearby: Ints
) -> None:
    for order in range(len(nearby)):
        for column in range(nearby.shape[1]):
            first, second = _by_readiness(ready_min, order, nearby[order, column])
            prefetch_cell(arrays.table, arrays.order_node[second, 0], arrays.order_node[first, 0])
            prefetch_cell(arrays.table, arrays.order_node[first, 1], arrays.order_node[second, 0])
            prefetch_cell(arrays.table, arrays.order_node[second, 1], arrays.order_node[first, 1])
        for column in range(nearby.shape[1]):
            other = nearby[order, column]
            if other != order:
                first, second = _by_readiness(ready_min, order, other)
                saving_min = _saving_min(arrays, direct_min, first, second)
                rank_one(partners.order_row, partners.saving_min, order, other, saving_min)


@inlined
def _by_readiness(ready_min: Floats, order: int, other: int) -> tuple[int, int]:
    is_first = ready_min[order] <= ready_min[other]
    return order if is_first else other, other if is_first else order


@inlined
def _saving_min(arrays: RoundArrays, direct_min: Floats, first: int, second: int) -> float:
    """The trip collects the meal that is ready first, then the other, and then goes to the nearer door."""
    table = arrays.table
    first_pickup, first_door = arrays.order_node[first, 0], arrays.order_node[first, 1]
    second_pickup, second_door = arrays.order_node[second, 0], arrays.order_node[second, 1]

    between_pickups_min = table[second_pickup, first_pickup]
    between_pickups_min += arrays.counter_min * (between_pickups_min > 0)
    between_meals_min = arrays.order_min[second, 0] - max(arrays.order_min[first, 0], 0.0)
    to_first_door_min = min(direct_min[second], table[first_door, second_pickup])
    between_doors_min = table[second_door, first_door]

    together_min = max(between_pickups_min, between_meals_min) + to_first_door_min + between_doors_min
    apart_min = direct_min[first] + direct_min[second] + arrays.counter_min
    return apart_min - together_min + ALLOWANCE_MIN
