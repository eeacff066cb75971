"""Riding in straight lines, for benchmarks that have no streets."""

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.roads.network import Roads
from waimai.model.roads.router import Router


class StraightRouter(Router):
    """A router without edges. With no junction on the way, a courier's next node is their target, and none is diverted.

    Args:
        roads: The nodes.
        table: The minutes between them, as `table[to, origin]`.
        restaurant_count: How many of the first nodes are restaurants. Idle couriers may be sent only to those.
    """

    def __init__(self, roads: Roads, table: Floats, restaurant_count: int) -> None:
        self.roads = roads
        self.table = frozen(table)
        self.restaurant_count = restaurant_count

    def takes_moves(self, node: int) -> bool:
        return node < self.restaurant_count

    def km(self, origin: Ints, destination: Ints) -> Floats:
        return self.roads.straight_km(origin, destination)

    def ride(self, node: Ints, to_go: Floats, target: Ints, minutes: Floats) -> None:
        riding = np.flatnonzero(target >= 0)
        to_go[riding] -= minutes[riding]
        # One who was sent elsewhere on the way first reaches the old target.
        setting_out = riding[(to_go[riding] < 1e-9) & (node[riding] != target[riding])]
        to_go[setting_out] += self.table[target[setting_out], node[setting_out]]
        node[setting_out] = target[setting_out]
        np.maximum(to_go, 0, out=to_go)

    def locate(self, origin: Ints, destination: Ints, minutes: Floats) -> tuple[Floats, Ints]:
        trip_min = np.maximum(self.minutes(origin, destination), 1e-9)
        share = (minutes / trip_min).clip(0, 1)[:, None]
        xy_km = (1 - share) * self.roads.xy_km[origin] + share * self.roads.xy_km[destination]
        return xy_km, np.where(minutes >= 0, destination, origin)
