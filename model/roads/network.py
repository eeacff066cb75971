"""A street network as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from waimai.model.arrays import Bools, Floats, Ints, ReadOnly, frozen
from waimai.model.errors import WaimaiError

KM_PER_DEGREE = 111.195
SHORTEST_EDGE_KM = 0.0005  # Every edge takes time, so following falling travel times cannot go in circles.


def project(lon: ArrayLike, lat: ArrayLike, origin: tuple[float, float]) -> tuple[Floats, Floats]:
    """Kilometres east and north of `origin` (lon, lat); flat, which is exact enough for a city."""
    east = (np.asarray(lon, float) - origin[0]) * (KM_PER_DEGREE * np.cos(np.radians(origin[1])))
    return east, (np.asarray(lat, float) - origin[1]) * KM_PER_DEGREE


@dataclass(frozen=True, eq=False)
class Roads(ReadOnly):
    """Nodes and directed edges. Inside the model a node is its row here; users only see `ids`."""

    ids: Ints
    lon: Floats
    lat: Floats
    tail: Ints
    head: Ints
    km: Floats
    road_class: NDArray[np.str_]
    bends: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """For drawing only: a row for each point between an edge's ends, as edge, share of the way along, lon and lat."""

    @cached_property
    def centre(self) -> tuple[float, float]:
        return float(self.lon.min() + self.lon.max()) / 2, float(self.lat.min() + self.lat.max()) / 2

    @cached_property
    def xy_km(self) -> Floats:
        return frozen(np.column_stack(project(self.lon, self.lat, self.centre)))

    @cached_property
    def outline(self) -> tuple[Floats, Floats]:
        """Every edge's points in turn: where each lies, as 2 × edge + share of the way along, and its `xy_km`."""
        edge, share, lon, lat = self.bends.T
        starts = 2.0 * np.arange(len(self.km))
        along = np.concatenate([starts, starts + 1, 2 * edge + share])
        xy_km = np.vstack(
            [self.xy_km[self.tail], self.xy_km[self.head], np.column_stack(project(lon, lat, self.centre))]
        )
        order = along.argsort(kind="stable")
        return along[order], xy_km[order]

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self.xy_km)

    @cached_property
    def _by_id(self) -> Ints:
        return np.argsort(self.ids)

    def snap(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Ints, Floats]:
        """The nearest node to each point, and how many km away it is."""
        return self.nearest(np.stack(project(lon, lat, self.centre), axis=-1))

    def nearest(self, xy_km: Floats) -> tuple[Ints, Floats]:
        km, node = self._tree.query(xy_km)
        return node, km

    def rows(self, ids: ArrayLike) -> Ints:
        ids = np.asarray(ids)
        rows = self._by_id[np.searchsorted(self.ids, ids, sorter=self._by_id) % len(self.ids)]
        if (unknown := self.ids[rows] != ids).any():
            raise WaimaiError(
                f"Node {ids[unknown].flat[0]} is not on the map. "
                "Take a node from the market, or from market.nearest_node(lon, lat)."
            )
        return rows

    def straight_km(self, origin: Ints, destination: Ints) -> Floats:
        return np.linalg.norm(self.xy_km[origin] - self.xy_km[destination], axis=-1)

    def rideable(self, closed: Sequence[str], among: Bools | None = None) -> "Roads":
        """The largest strongly connected part without the `closed` classes, in an order that ignores the file's."""
        open_edge = ~np.isin(self.road_class, closed) & (self.tail != self.head)
        if among is not None:
            open_edge &= among[self.tail] & among[self.head]
        links = coo_array(
            (np.ones(open_edge.sum()), (self.tail[open_edge], self.head[open_edge])), (len(self.ids),) * 2
        )
        _, part = connected_components(links, connection="strong")
        nodes = np.flatnonzero(part == np.bincount(part).argmax())
        # Neighbours on the ground become neighbours in the travel-time table, which spares cache misses.
        nodes = nodes[np.lexsort((self.ids[nodes], self.lat[nodes], np.floor(self.lon[nodes] * 150)))]
        row = np.full(len(self.ids), -1)
        row[nodes] = np.arange(len(nodes))
        tail, head = row[self.tail], row[self.head]
        edges = np.flatnonzero(open_edge & (tail >= 0) & (head >= 0))
        edges = edges[np.lexsort((self.km[edges], head[edges], tail[edges]))]
        km = np.maximum(self.km[edges], SHORTEST_EDGE_KM)
        edge_row = np.full(len(self.km), -1)
        edge_row[edges] = np.arange(len(edges))
        bends = np.column_stack([edge_row[self.bends[:, 0].astype(int)], self.bends[:, 1:]])
        places = self.ids[nodes], self.lon[nodes], self.lat[nodes]
        return Roads(*places, tail[edges], head[edges], km, self.road_class[edges], bends[bends[:, 0] >= 0])

    def edge_minutes(self, speed_kmh: float | dict[str, float]) -> Floats:
        if not isinstance(speed_kmh, dict):
            return 60 * self.km / speed_kmh
        names, which = np.unique(self.road_class, return_inverse=True)
        speeds = [
            speed_kmh.get(name, speed_kmh.get(name.removesuffix("_link"), speed_kmh["default"])) for name in names
        ]
        return 60 * self.km / np.array(speeds)[which]
