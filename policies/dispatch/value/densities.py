"""Demand and supply around each junction. The networks know a place only by these, so they serve any map."""

import math
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market


class Smoothing(NamedTuple):
    """A density is, for each cell, the sum of a `grid` of counts under a Gaussian bell whose height is `factor`."""

    grid: str
    radius_km: float
    factor: float  # It brings a busy district's figures to about 1 to 10.


SMOOTHINGS = {
    "pickups_close": Smoothing("pickups", 0.25, 10),
    "pickups_near": Smoothing("pickups", 0.6, 3),
    "pickups_far": Smoothing("pickups", 1.5, 1),
    "free_couriers_near": Smoothing("free_couriers", 0.4, 1),
    "free_couriers_far": Smoothing("free_couriers", 1.2, 0.3),
    "open_orders": Smoothing("open_orders", 0.4, 1),
    "planned_pickups": Smoothing("planned_pickups", 0.3, 1),
    "dropoffs": Smoothing("dropoffs", 0.6, 3),
}
DENSITIES = (*SMOOTHINGS, "same_restaurant")  # The last goes by the junction, and not by the cell.
"""The columns of `Densities.table`. The pickups, drop-offs and restaurant are those of recent orders."""

PICKUPS_CLOSE, PICKUPS_NEAR, DROPOFFS, SAME_RESTAURANT = map(
    DENSITIES.index, ("pickups_close", "pickups_near", "dropoffs", "same_restaurant")
)

CELL_KM = 0.2
MOST_CELLS = 256  # Along a side. A whole city gets larger cells.
MEMORY_MIN = 50.0  # An order this old counts for 37% of a new one.
FREE_SOON_MIN = 8.0  # A courier whose route ends after this long counts for 37% of a free one.


class Densities:
    """Smooths what one run's markets have shown over a grid of square cells.

    Args:
        market: Any round of the run.

    Attributes:
        table: [junction, one of `DENSITIES`], on a logarithmic scale.
        xy_km: [junction, 2]: east and north of the map's centre.
        orders_per_min: The recent rate of orders.
    """

    table: Floats

    def __init__(self, market: Market) -> None:
        self.xy_km = market._router.roads.xy_km.astype(np.float32)
        self.orders_per_min = 0.0

        from_corner_km = self.xy_km - self.xy_km.min(axis=0)
        self._cell_km = max(CELL_KM, float(from_corner_km.max()) / MOST_CELLS)
        column, row = (from_corner_km / self._cell_km).astype(int).T
        self._shape = (int(column.max()) + 1, int(row.max()) + 1)
        self._cell = np.ravel_multi_index((column, row), self._shape)

        # Recent orders, and the minutes over which they were counted. All of them fade alike.
        self._pickups = np.zeros(len(self.xy_km), np.float32)  # By junction.
        self._recent = np.zeros((2, *self._shape), np.float32)  # Pickups and drop-offs, by cell.
        self._counted_min = 0.0
        self._last_minute = -np.inf

        radii_cells = [smoothing.radius_km / self._cell_km for smoothing in SMOOTHINGS.values()]
        self._across, self._along = (np.stack([_bell(size, radius) for radius in radii_cells]) for size in self._shape)
        self._across *= np.array([smoothing.factor for smoothing in SMOOTHINGS.values()], np.float32)[:, None, None]

    def update(self, market: Market) -> None:
        """Take in a new round."""
        self._count_new_orders(market)
        quoter = market._quoter
        states = quoter.states
        self.orders_per_min = float(self._pickups.sum() / self._counted_min)

        last_stop = states.stop_node[np.arange(len(states.node)), states.stops - 1]
        route_end = np.where(states.stops > 0, last_stop, states.node)
        _, route_end_min = quoter.planned
        has_room = states.stop_is_pickup & (market.couriers.free_slots > 0)[:, None]
        pickups, dropoffs = self._recent / self._counted_min
        grids = {
            "pickups": pickups,
            "dropoffs": dropoffs,
            "free_couriers": self._grid(route_end, np.exp(-route_end_min / FREE_SOON_MIN)),
            "open_orders": self._grid(quoter.order_node[:, 0]),
            "planned_pickups": self._grid(states.stop_node[has_room]),
        }
        unsmoothed = np.array([grids[smoothing.grid] for smoothing in SMOOTHINGS.values()], np.float32)
        by_cell = np.zeros((pickups.size, len(DENSITIES)), np.float32)
        by_cell[:, :SAME_RESTAURANT] = _logarithmic(self._across @ unsmoothed @ self._along).reshape(-1, pickups.size).T
        self.table = by_cell.take(self._cell, axis=0)
        self.table[:, SAME_RESTAURANT] = _logarithmic(10 / self._counted_min * self._pickups)

    def _count_new_orders(self, market: Market) -> None:
        round_min = market.rules.dispatch_every
        fading = math.exp(-round_min / MEMORY_MIN)
        pickups, dropoffs = market._quoter.order_node[market.orders.placed_min > self._last_minute].T
        self._pickups *= fading
        self._pickups += np.bincount(pickups, minlength=len(self.xy_km))
        self._recent *= fading
        self._recent += (self._grid(pickups), self._grid(dropoffs))
        self._counted_min = fading * self._counted_min + round_min
        self._last_minute = market.minute

    def _grid(self, junctions: Ints, weights: Floats | None = None) -> np.ndarray:
        return np.bincount(self._cell[junctions], weights, self._shape[0] * self._shape[1]).reshape(self._shape)


def _logarithmic(density: Floats) -> Floats:
    return np.log(1 + density) / 2  # numpy's `log1p` is many times slower.


def _bell(size: int, radius_cells: float) -> Floats:
    """The matrix that smooths one axis. Two products with it are far quicker than `scipy.ndimage`'s filter."""
    radii = np.subtract.outer(np.arange(size), np.arange(size)) / radius_cells
    is_within_reach = np.abs(radii) < 4  # Tiny numbers would slow the products down.
    return (np.exp(-(radii**2) / 2) * is_within_reach).astype(np.float32)
