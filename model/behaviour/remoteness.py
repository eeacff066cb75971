"""How far a place is from where orders come from, which a courier minds about the end of a job."""

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.demand import Restaurants
from waimai.model.roads.network import Roads

NEAREST_RESTAURANTS = 10


class Remoteness:
    """The mean straight line from a node to its nearest restaurants."""

    def __init__(self, roads: Roads, restaurants: Restaurants) -> None:
        self._xy_km = roads.xy_km
        self._tree = KDTree(roads.xy_km[restaurants.node])
        self._ranks = np.arange(1, min(NEAREST_RESTAURANTS, len(restaurants.node)) + 1)
        self._known_km = np.full(len(roads.ids), np.nan)

    def km(self, nodes: Ints) -> Floats:
        """For rows of the roads, in an array of any shape."""
        new = nodes[np.isnan(self._known_km[nodes])]
        if len(new):
            km, _ = self._tree.query(self._xy_km[new], self._ranks)
            self._known_km[new] = km.mean(axis=-1)
        return self._known_km[nodes]
