"""Riding in straight lines, for benchmarks that have no streets."""

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.roads.network import Roads
from waimai.model.roads.router import Router


class StraightRouter(Router):
    """There is no junction on the way, so a rider's next one is their target, and nobody is diverted."""

    def __init__(self, roads: Roads, table: Floats, restaurants: int) -> None:
        """The first so many nodes are restaurants."""
        self.roads, self.table, self.restaurants = roads, frozen(table), restaurants

    def takes_moves(self, node: int) -> bool:
        return node < self.restaurants

    def km(self, origin: Ints, destination: Ints) -> Floats:
        return self.roads.straight_km(origin, destination)

    def ride(self, node: Ints, to_go: Floats, target: Ints, minutes: Floats) -> None:
        riding = np.flatnonzero(target >= 0)
        to_go[riding] -= minutes[riding]
        # One who was sent elsewhere on the way first reaches the old target.
        onward = riding[(to_go[riding] < 1e-9) & (node[riding] != target[riding])]
        to_go[onward] += self.table[target[onward], node[onward]]
        node[onward] = target[onward]
        np.maximum(to_go, 0, out=to_go)

    def locate(self, origin: Ints, destination: Ints, minutes: Floats) -> tuple[Floats, Ints]:
        part = (minutes / np.maximum(self.minutes(origin, destination), 1e-9)).clip(0, 1)[:, None]
        xy_km = self.roads.xy_km
        return (1 - part) * xy_km[origin] + part * xy_km[destination], np.where(minutes >= 0, destination, origin)
