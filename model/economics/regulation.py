"""A regulator's levers on prices and positions. The wage guarantee is settled in the ledger."""

import numpy as np
from scipy.special import ndtri

from waimai.model.arrays import Floats, Ints
from waimai.model.config.simulation import Regulation
from waimai.model.roads.network import Roads
from waimai.model.streams import keyed_uniform, stream


def lawful_prices(price: Floats, work_min: Floats, regulation: Regulation) -> Floats:
    """One round's prices, raised to the floor, and under equal pay to the highest among offers of like work."""
    price = np.maximum(price, regulation.price_floor)
    if not regulation.equal_pay:
        return price
    bands, band = np.unique(work_min // regulation.like_work_min, return_inverse=True)
    highest = np.zeros(len(bands))
    np.maximum.at(highest, band, price)
    return highest[band]


class Blur:
    """Where the platform takes couriers to be."""

    def __init__(self, roads: Roads, regulation: Regulation, seed: int) -> None:
        self.roads, self.key = roads, stream(seed, "blur").integers(2**62)
        self.noise_km, self.grid_km = regulation.position_noise_m / 1000, regulation.position_grid_m / 1000

    def __bool__(self) -> bool:
        return bool(self.noise_km or self.grid_km)

    def nodes(self, couriers: Ints, node: Ints) -> Ints:
        """A courier's noise at one junction is always the same, or watching them wait there would average it away."""
        xy_km = self.roads.xy_km[node]
        xy_km += self.noise_km * ndtri(keyed_uniform(self.key, couriers[:, None], node[:, None], np.arange(2)))
        if self.grid_km:
            xy_km = (xy_km // self.grid_km + 0.5) * self.grid_km
        return self.roads.nearest(xy_km)[0]
