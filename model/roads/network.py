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
from waimai.model.config.maps import NOT_RIDDEN
from waimai.model.errors import WaimaiError

KM_PER_DEGREE = 111.195
SHORTEST_EDGE_KM = 0.0005  # Every edge takes time, so following falling travel times cannot go in circles.
STRIPS_PER_DEGREE = 150  # Nodes are numbered from south to north, in one strip of longitude after another.


def project(lon: ArrayLike, lat: ArrayLike, origin: tuple[float, float]) -> tuple[Floats, Floats]:
    """Kilometres east and north of `origin` (lon, lat), on a flat map, which is exact enough for a city."""
    origin_lon, origin_lat = origin
    km_per_degree_east = KM_PER_DEGREE * np.cos(np.radians(origin_lat))
    east_km = (np.asarray(lon, float) - origin_lon) * km_per_degree_east
    north_km = (np.asarray(lat, float) - origin_lat) * KM_PER_DEGREE
    return east_km, north_km


def unproject(east_km: Floats, north_km: Floats, origin: tuple[float, float]) -> tuple[Floats, Floats]:
    """The longitudes and latitudes that `project` puts at these places."""
    origin_lon, origin_lat = origin
    km_per_degree_east = KM_PER_DEGREE * np.cos(np.radians(origin_lat))
    return origin_lon + east_km / km_per_degree_east, origin_lat + north_km / KM_PER_DEGREE


def class_name(name: str) -> str:
    """A road class as `Roads` spells it: "Living Street" becomes "living_street"."""
    return "_".join(name.lower().split())


@dataclass(frozen=True, eq=False)
class Roads(ReadOnly):
    """Nodes and directed edges. Inside the model a node is its row here; users only see `ids`.

    Attributes:
        ids: Each node's id in the map's source.
        lon: Each node's longitude, in degrees.
        lat: Each node's latitude, in degrees.
        tail: The node at which each edge starts.
        head: The node at which each edge ends.
        km: Each edge's length.
        road_class: Each edge's `highway` class in OpenStreetMap.
        bends: For drawing only. A row for each point between an edge's ends: the edge, the share of the way along
            it, longitude and latitude.
        merged_edges: The edges that were merged from ways of several classes, each once for every one of those.
        merged_classes: Those classes. `rideable` has used both, and leaves them empty.
        text_ids: The ids in the map's source that are not whole numbers, in alphabetical order.
        text_id_numbers: The numbers that stand for those in `ids`.
    """

    ids: Ints
    lon: Floats
    lat: Floats
    tail: Ints
    head: Ints
    km: Floats
    road_class: NDArray[np.str_]
    bends: Floats = field(default_factory=lambda: np.empty((0, 4)))
    merged_edges: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    merged_classes: NDArray[np.str_] = field(default_factory=lambda: np.empty(0, "U1"))
    text_ids: NDArray[np.str_] = field(default_factory=lambda: np.empty(0, "U1"))
    text_id_numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @cached_property
    def centre(self) -> tuple[float, float]:
        """The longitude and latitude of the middle of the map's bounding box."""
        lon = float(self.lon.min() + self.lon.max()) / 2
        lat = float(self.lat.min() + self.lat.max()) / 2
        return lon, lat

    @cached_property
    def xy_km(self) -> Floats:
        """A row for each node: its km east and north of the `centre`."""
        return frozen(np.column_stack(project(self.lon, self.lat, self.centre)))

    @cached_property
    def outline(self) -> tuple[Floats, Floats]:
        """Every edge's points in turn: where each lies, as 2 × edge + share of the way along, and its `xy_km`."""
        edge, share, lon, lat = self.bends.T
        starts = 2.0 * np.arange(len(self.km))
        along = np.concatenate([starts, starts + 1, 2 * edge + share])
        bends_xy_km = np.column_stack(project(lon, lat, self.centre))
        xy_km = np.vstack([self.xy_km[self.tail], self.xy_km[self.head], bends_xy_km])
        order = along.argsort(kind="stable")
        return along[order], xy_km[order]

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self.xy_km)

    @cached_property
    def _rows_by_id(self) -> Ints:
        return np.argsort(self.ids)

    @cached_property
    def _sorted_ids(self) -> Ints:
        return self.ids[self._rows_by_id]

    def snap(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Ints, Floats]:
        """The nearest node to each point, and how many km away it is."""
        return self.nearest(np.stack(project(lon, lat, self.centre), axis=-1))

    def nearest(self, xy_km: Floats) -> tuple[Ints, Floats]:
        """As `snap`, for points that are given in km east and north of the `centre`."""
        km, node = self._tree.query(xy_km)
        return node, km

    def rows(self, ids: ArrayLike) -> Ints:
        """The row of each node id. Raises `WaimaiError` for one that is not on the map."""
        ids = np.asarray(ids)
        position = self._sorted_ids.searchsorted(ids)
        rows = self._rows_by_id[position % len(self.ids)]
        unknown = self.ids[rows] != ids
        if unknown.any():
            raise WaimaiError(
                f"Node {ids[unknown].flat[0]} is not on the map. "
                "Take a node from the market, or from market.nearest_node(lon, lat)."
            )
        return rows

    def straight_km(self, origin: Ints, destination: Ints) -> Floats:
        """The distance between nodes in a straight line."""
        return np.linalg.norm(self.xy_km[origin] - self.xy_km[destination], axis=-1)

    def edge_minutes(self, speed_kmh: float | dict[str, float]) -> Floats:
        """The time to ride each edge, at one speed or at a speed for each road class and a "default"."""
        if not isinstance(speed_kmh, dict):
            return 60 * self.km / speed_kmh
        speed_kmh = {class_name(name): kmh for name, kmh in speed_kmh.items()}
        classes, class_of_edge = np.unique(self.road_class, return_inverse=True)
        class_kmh = np.array([_speed_of_class(name, speed_kmh) for name in classes])
        return 60 * self.km / class_kmh[class_of_edge]

    def rideable(self, closed: Sequence[str], among: Bools | None = None) -> "Roads":
        """The largest part in which every node can be reached from every other, in an order that ignores the file's.

        Args:
            closed: The road classes that are left out, besides `NOT_RIDDEN`. An edge is closed if any part of it is.
            among: Which nodes may be kept. By default all.
        """
        closed = [*map(class_name, closed), *NOT_RIDDEN]
        is_open = ~np.isin(self.road_class, closed) & (self.tail != self.head)
        is_open[self.merged_edges[np.isin(self.merged_classes, closed)]] = False
        if among is not None:
            is_open &= among[self.tail] & among[self.head]
        nodes = self._largest_component(is_open)
        # Neighbours on the ground become neighbours in the travel-time table, which spares cache misses.
        strip = np.floor(self.lon[nodes] * STRIPS_PER_DEGREE)
        nodes = nodes[np.lexsort((self.ids[nodes], self.lat[nodes], strip))]

        new_node = _new_rows(nodes, len(self.ids))
        tail = new_node[self.tail]
        head = new_node[self.head]
        edges = np.flatnonzero(is_open & (tail >= 0) & (head >= 0))
        edges = edges[np.lexsort((self.km[edges], head[edges], tail[edges]))]

        bend_edge = _new_rows(edges, len(self.km))[self.bends[:, 0].astype(int)]
        bends = np.column_stack([bend_edge, self.bends[:, 1:]])
        return Roads(
            ids=self.ids[nodes],
            lon=self.lon[nodes],
            lat=self.lat[nodes],
            tail=tail[edges],
            head=head[edges],
            km=np.maximum(self.km[edges], SHORTEST_EDGE_KM),
            road_class=self.road_class[edges],
            bends=bends[bend_edge >= 0],
            text_ids=self.text_ids,
            text_id_numbers=self.text_id_numbers,
        )

    def _largest_component(self, is_open: Bools) -> Ints:
        """The nodes of the largest strongly connected component of the open edges."""
        count = len(self.ids)
        ends = (self.tail[is_open], self.head[is_open])
        adjacency = coo_array((np.ones(is_open.sum()), ends), shape=(count, count))
        _, component = connected_components(adjacency, connection="strong")
        return np.flatnonzero(component == np.bincount(component).argmax())


def _new_rows(kept: Ints, count: int) -> Ints:
    """For each of `count` rows, its position in `kept`, or -1."""
    rows = np.full(count, -1)
    rows[kept] = np.arange(len(kept))
    return rows


def _speed_of_class(road_class: str, speed_kmh: dict[str, float]) -> float:
    """A link, such as "primary_link", takes its road's speed unless it has its own."""
    road_kmh = speed_kmh.get(road_class.removesuffix("_link"), speed_kmh["default"])
    return speed_kmh.get(road_class, road_kmh)
