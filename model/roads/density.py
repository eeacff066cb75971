"""How much street there is around a point. Cells are fixed to the globe, so a newer map gives nearly the same city."""

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.roads.network import Roads, project
from waimai.model.streams import keyed_uniform

CELL_DEGREES = 0.003


class Density:
    def __init__(self, roads: Roads, served: Bools | None = None) -> None:
        """Only the `served` nodes count, and are chosen."""
        served = np.ones(len(roads.ids), bool) if served is None else served
        self._roads, self._served = roads, np.flatnonzero(served)
        self._tree = KDTree(roads.xy_km[served])
        column, row = _cell(roads.lon, roads.lat)
        self._corner = column.min() - 1, row.min() - 1
        # An empty rim catches every point off the map.
        self._km = np.zeros((np.ptp(column) + 3, np.ptp(row) + 3))
        for end in (roads.tail, roads.head):
            np.add.at(self._km, (column[end] - self._corner[0], row[end] - self._corner[1]), roads.km / 2 * served[end])
        column, row = np.nonzero(self._km)
        self._weight = self._km[column, row]
        self._column, self._row = column + self._corner[0], row + self._corner[1]

    def at(self, lon: Floats, lat: Floats) -> Floats:
        column, row = _cell(lon, lat)
        index = np.ravel_multi_index((column - self._corner[0], row - self._corner[1]), self._km.shape, mode="clip")
        return self._km.ravel()[index]

    def nearest(self, lon: Floats, lat: Floats) -> Ints:
        return self._served[self._tree.query(np.stack(project(lon, lat, self._roads.centre), axis=-1))[1]]

    def scatter(self, uniform: Floats) -> Ints:
        """Nodes in proportion to density, one for each row of three uniform numbers."""
        cell = np.searchsorted(self._weight.cumsum() / self._weight.sum(), uniform[:, 0]) % len(self._weight)
        return self._node_in(cell, uniform[:, 1], uniform[:, 2])

    def sites(self, count: int, concentration: float, seed: int) -> tuple[Ints, Floats]:
        """`count` nodes in proportion to density ** concentration, each with a uniform number of its own.

        Every cell opens sites at its own pace, by its own random numbers, and the first `count` are kept.
        A change to one cell's streets therefore leaves the other cells' sites where they were.
        """
        pace = self._weight**concentration
        turns = np.arange(int(2 * count * pace.max() / pace.sum()) + 10)
        opened = -np.log(keyed_uniform(seed, self._column[:, None], self._row[:, None], turns)).cumsum(axis=1)
        cell, turn = np.unravel_index(np.argsort(opened / pace[:, None], axis=None)[:count], opened.shape)
        east, north, own = keyed_uniform(seed, self._column[cell], self._row[cell], turn, np.arange(3)[:, None])
        return self._node_in(cell, east, north), own

    def _node_in(self, cell: Ints, east: Floats, north: Floats) -> Ints:
        return self.nearest((self._column[cell] + east) * CELL_DEGREES, (self._row[cell] + north) * CELL_DEGREES)


def _cell(lon: Floats, lat: Floats) -> tuple[Ints, Ints]:
    return np.floor(lon / CELL_DEGREES).astype(int), np.floor(lat / CELL_DEGREES).astype(int)
