"""Hiding couriers' exact positions from the platform, as a regulator may require."""

import numpy as np
from scipy.special import ndtri

from waimai.model.arrays import Ints
from waimai.model.config.rules import Regulation
from waimai.model.roads.network import Roads
from waimai.model.streams import keyed_uniform, stream


class PositionBlur:
    """The coarsened positions of couriers that the platform is shown. It is falsy where the platform sees the truth."""

    def __init__(self, roads: Roads, regulation: Regulation, seed: int) -> None:
        self.roads = roads
        self.key = stream(seed, "blur").integers(2**62)
        self.noise_km = regulation.position_noise_m / 1000
        self.grid_km = regulation.position_grid_m / 1000

    def __bool__(self) -> bool:
        return bool(self.noise_km or self.grid_km)

    def nodes(self, couriers: Ints, node: Ints) -> Ints:
        """A courier's noise at one junction is always the same, or watching them wait there would average it away."""
        uniform = keyed_uniform(self.key, couriers[:, None], node[:, None], np.arange(2))
        xy_km = self.roads.xy_km[node]
        xy_km += self.noise_km * ndtri(uniform)
        if self.grid_km:
            xy_km = (xy_km // self.grid_km + 0.5) * self.grid_km
        return self.roads.nearest(xy_km)[0]
