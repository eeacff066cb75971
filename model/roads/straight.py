"""Riding in straight lines, in a benchmark or a city without a map.

Such a city's nodes are places on a grid of about 10 m. A place's id gives its coordinates, so it is the same in every
scenario.
"""

import hashlib
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from scipy.spatial import KDTree

from waimai.model.arrays import Bools, Floats, Ints, frozen
from waimai.model.compiled import inlined
from waimai.model.config.maps import MOST_DEGREES, USUAL_DETOUR, MapSettings
from waimai.model.roads.city import City, service_area
from waimai.model.roads.labels import INNER_LOOP_OPTIONS, Table
from waimai.model.roads.network import Roads, project, unproject
from waimai.model.roads.router import Router

NAME = "no map"
STEPS_PER_DEGREE = 10_000
ID_BASE = 10_000_000  # An id's last seven digits are its steps of longitude, and the others its steps of latitude.
TABLED_NODES = 5000  # Up to here the times are tabled (100 MB), which spares compiling the kernels for `StraightLines`.
DISTRICT_KM = 25  # A longer side than this makes a city.
GRID_STEPS = 15  # About 160 m, which puts four places in each cell of `Density`.
MOST_GRID_PLACES = 500_000
GRID_MARGIN_KM = 3.0


class StraightLines(NamedTuple):
    """Travel times that are read like a table, as `lines[to, origin]`, in Python and in compiled code.

    Attributes:
        east_min: Each node's distance east of the centre, in minutes of riding.
        north_min: Likewise, north of it.
    """

    east_min: Floats
    north_min: Floats

    def __getitem__(self, ends: Any) -> Any:
        return _line_minutes(self.east_min, self.north_min, *ends)


@inlined
def _line_minutes(east_min: Floats, north_min: Floats, to: Any, origin: Any) -> Any:
    east = east_min[to] - east_min[origin]
    north = north_min[to] - north_min[origin]
    return np.float32(np.sqrt(east * east + north * north))


@overload(operator.getitem, jit_options=INNER_LOOP_OPTIONS)
def _compiled_getitem(lines: Any, ends: Any) -> Callable[..., Any] | None:
    """Teach numba `lines[to, origin]`."""
    if getattr(lines, "instance_class", None) is not StraightLines or not isinstance(ends, types.BaseTuple):
        return None

    def getitem(lines: Any, ends: Any) -> Any:
        return _line_minutes(lines.east_min, lines.north_min, ends[0], ends[1])

    return getitem


class StraightRouter(Router):
    """A router without edges. With no junction on the way, a courier's next node is their target, and none is diverted.

    Args:
        roads: The nodes.
        table: The minutes between them, as `table[to, origin]`.
        restaurant_count: How many of the first nodes are restaurants, if idle couriers may be sent only to those.
        detour: The length of a ride over that of its straight line.
        city_scale: Whether the nodes cover more than a district.
    """

    def __init__(
        self,
        roads: Roads,
        table: Table,
        restaurant_count: int | None = None,
        *,
        detour: float = 1.0,
        city_scale: bool = False,
    ) -> None:
        self.roads = roads
        self.table = table if isinstance(table, StraightLines) else frozen(table)
        self.restaurant_count = restaurant_count
        self.detour = detour
        self._city_scale = city_scale

    @property
    def city_scale(self) -> bool:
        return self._city_scale

    def takes_moves(self, node: Ints) -> Bools:
        return node < (np.inf if self.restaurant_count is None else self.restaurant_count)

    def km(self, origin: Ints, destination: Ints) -> Floats:
        return self.detour * self.roads.straight_km(origin, destination)

    @cached_property
    def crow_xy_min(self) -> Floats:
        """All at one point, which bounds nothing: there are no edges to take a top speed from."""
        return frozen(np.zeros(self.roads.xy_km.shape, np.float32))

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


def straight_city(ids: Ints, settings: MapSettings, area_hash: str = "") -> City:
    """A city of places that are joined by straight lines.

    Args:
        ids: The places, as `place_ids` gives them. They may repeat.
        settings: The scenario's [map].
        area_hash: The hash of the service area's file, if `settings` names one.
    """
    ids = np.unique(ids)
    no_edges = np.empty(0, int)
    roads = Roads(ids, *coordinates_of(ids), no_edges, no_edges, km=np.empty(0), road_class=np.empty(0, str))

    detour = settings.detour or USUAL_DETOUR
    speed_kmh = settings.speed_kmh["default"] if isinstance(settings.speed_kmh, dict) else settings.speed_kmh
    east_min, north_min = frozen(np.ascontiguousarray(roads.xy_km.T * (60 * detour / speed_kmh)))
    lines = StraightLines(east_min, north_min)
    table = _tabled(lines) if len(ids) <= TABLED_NODES else lines
    is_wide = bool(np.ptp(roads.xy_km, axis=0).max() > DISTRICT_KM)
    city_scale = is_wide if settings.scale == "auto" else settings.scale == "city"
    return City(
        name=NAME,
        generated=False,
        hash=hashlib.sha256(ids.tobytes() + area_hash.encode()).hexdigest(),
        roads=roads,
        router=StraightRouter(roads, table, detour=detour, city_scale=city_scale),
        cut_nodes=0,
        cut_edges=0,
        area=service_area(Path(settings.area), NAME, roads) if settings.area else None,
        detour=detour,
    )


def _tabled(lines: StraightLines) -> Floats:
    count = len(lines.east_min)
    table = np.empty((count, count), np.float32)
    for to in range(count):
        table[to] = lines[to, :]
    return table


def place_ids(lon: Floats, lat: Floats) -> Ints:
    """The id of the place that each point on the globe is rounded to."""
    lon_steps = np.rint((lon + 180) * STEPS_PER_DEGREE).astype(np.int64)
    lat_steps = np.rint((lat + 90) * STEPS_PER_DEGREE).astype(np.int64)
    return lat_steps * ID_BASE + lon_steps


def coordinates_of(ids: Ints) -> tuple[Floats, Floats]:
    """The longitude and latitude of each place."""
    lat_steps, lon_steps = np.divmod(ids, ID_BASE)
    lon = (lon_steps - 180 * STEPS_PER_DEGREE) / STEPS_PER_DEGREE
    lat = (lat_steps - 90 * STEPS_PER_DEGREE) / STEPS_PER_DEGREE
    return lon, lat


def is_real_place(lon: Floats, lat: Floats) -> Bools:
    """Which points are on the globe, short of its poles, and are not the (0, 0) that stands for an unknown place."""
    return (np.abs(lon) <= 180) & (np.abs(lat) <= 85) & ((lon != 0) | (lat != 0))


def without_strays(ids: Ints) -> Ints:
    """The places that lie within a city's reach of the middle one."""
    lon, lat = coordinates_of(ids)
    middle = np.argmin(np.hypot(lon - np.median(lon), lat - np.median(lat)))
    return ids[np.hypot(lon - lon[middle], lat - lat[middle]) <= MOST_DEGREES / 2]


def grid_over(extent: Sequence[float]) -> Ints:
    """Evenly spaced places within a west, south, east and north."""
    west, south, east, north = (round(degrees * STEPS_PER_DEGREE) for degrees in extent)
    count = (east - west) * (north - south) / GRID_STEPS**2
    spacing = GRID_STEPS * max(1, int(np.ceil(np.sqrt(count / MOST_GRID_PLACES))))

    def degrees_between(low: int, high: int) -> Floats:
        first = low + (GRID_STEPS // 2 - low) % spacing  # None is then on the border of a cell of `Density`.
        return (np.arange(first, high + 1, spacing) if first <= high else np.array([low])) / STEPS_PER_DEGREE

    lon, lat = np.meshgrid(degrees_between(west, east), degrees_between(south, north))
    return place_ids(lon.ravel(), lat.ravel())


def grid_around(ids: Ints) -> Ints:
    """Evenly spaced places within `GRID_MARGIN_KM` of any of these."""
    lon, lat = coordinates_of(ids)
    origin = (float(lon[0]), float(lat[0]))
    xy_km = np.column_stack(project(lon, lat, origin))
    corners_km = np.array([xy_km.min(axis=0) - GRID_MARGIN_KM, xy_km.max(axis=0) + GRID_MARGIN_KM])
    (west, east), (south, north) = unproject(corners_km[:, 0], corners_km[:, 1], origin)
    grid = grid_over([west, south, east, north])
    km, _ = KDTree(xy_km).query(np.column_stack(project(*coordinates_of(grid), origin)))
    return grid[km <= GRID_MARGIN_KM]
