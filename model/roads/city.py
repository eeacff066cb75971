"""A map made ready to ride: cut to what couriers can reach, and with its travel times."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.config.maps import MOST_NODES, NOT_RIDDEN, USUAL_CLASSES, MapSettings
from waimai.model.errors import WaimaiError, suggest, warn
from waimai.model.memory import rare_collection
from waimai.model.roads.cache import cached_arrays
from waimai.model.roads.density import Density
from waimai.model.roads.labels import Labels, Table
from waimai.model.roads.network import Roads, class_name
from waimai.model.roads.router import MAX_TABLE_NODES, Router
from waimai.model.roads.table import travel_table

if TYPE_CHECKING:
    from waimai.model.roads.area import Area

DISTRICT_NODES = 10_000  # Up to here, a table of all travel times (400 MB) is the better choice.
MAX_SPAN_KM = 1000
READING = 4  # Raise it whenever a map may be read differently, so that the cache's old reading of it is not used.

Reader = Callable[[list[str]], Roads]
"""Reads a map's source. To the list it adds a sentence on each thing that it leaves out or guesses."""


@dataclass(frozen=True, eq=False)
class City:
    """The streets that a simulation runs on.

    Attributes:
        name: The map's name.
        generated: Whether the streets are made up.
        hash: Identifies the map's source and its service area, in results and caches.
        roads: The streets that are open, and on which every junction can be reached from every other.
        router: Gives travel times and routes on `roads`.
        cut_nodes: How many of the source's junctions are not in `roads`.
        cut_edges: How many of the source's edges are not in `roads`.
        area: The service area, if there is one.
        uncut: The source's streets before any were cut, for drawing.
        detour: In a city without a map, the length of a ride over that of its straight line.
    """

    name: str
    generated: bool
    hash: str
    roads: Roads
    router: Router
    cut_nodes: int
    cut_edges: int
    area: "Area | None" = None
    uncut: Roads | None = None
    detour: float | None = None

    @cached_property
    def served(self) -> Bools:
        """For each node, whether restaurants, homes and couriers' starts may be there."""
        if self.area is None:
            return np.ones(len(self.roads.ids), bool)
        return self.area.holds(self.roads.lon, self.roads.lat)

    @cached_property
    def density(self) -> Density:
        """The density of the served streets, by which places are drawn."""
        return Density(self.roads, self.served)

    @property
    def has_unridden_ways(self) -> bool:
        """Whether the map's source has steps, or other ways that are always closed."""
        source = self.uncut or self.roads
        return bool(np.isin(np.append(source.road_class, source.merged_classes), NOT_RIDDEN).any())

    def describe(self) -> dict[str, object]:
        """The map's entry in a result's summary."""
        return {
            "name": self.name,
            "nodes": len(self.roads.ids),
            "edges": len(self.roads.km),
            "generated": self.generated,
            "cut_nodes": self.cut_nodes,
            "cut_edges": self.cut_edges,
            **({"detour": self.detour} if self.detour else {}),
        }


def prepare_city(name: str, settings: MapSettings, read: Reader, source_hash: str, area_hash: str) -> City:
    """Cut a map to what can be ridden, and work out its travel times or take them from the cache.

    Args:
        name: The map's name.
        settings: The scenario's [map].
        read: Reads the map's source. It is called only if the cache has nothing under `source_hash`.
        source_hash: The hash of the map's source.
        area_hash: The hash of the service area's file, if `settings` names one.
    """
    source = _read_once(name, settings, read, source_hash)
    _warn_of_absent_classes(name, settings, source)
    area = service_area(Path(settings.area), name, source) if settings.area else None
    near_area = area.is_near(source.lon, source.lat) if area else None
    roads = source.rideable(settings.closed, near_area)
    if len(roads.ids) < 2 or (area and not area.holds(roads.lon, roads.lat).any()):
        raise WaimaiError(
            f"Map {name} has no two junctions that can be ridden between both ways. "
            "Check its one-way streets, its road classes, and map.closed."
        )
    _check_size(name, roads, settings.scale)
    edge_min = roads.edge_minutes(settings.speed_kmh)
    return City(
        name=name,
        generated=settings.generated,
        hash=_sha256(f"{source_hash} {area_hash}".encode()) if area else source_hash,
        roads=roads,
        router=Router(roads, edge_min, _travel_times(roads, edge_min, settings.scale)),
        cut_nodes=len(source.ids) - len(roads.ids),
        cut_edges=len(source.km) - len(roads.km),
        area=area,
        uncut=source,
    )


def with_steps_open(city: City, settings: MapSettings) -> City:
    """The city of a run from when steps were ridden, and a merged edge was closed only by its main class."""
    source = city.uncut or city.roads
    is_opened = np.isin(source.road_class, NOT_RIDDEN)
    source = replace(
        source,
        road_class=np.where(is_opened, "road", source.road_class),
        merged_edges=source.merged_edges[:0],
        merged_classes=source.merged_classes[:0],
    )
    roads = source.rideable(settings.closed, city.area.is_near(source.lon, source.lat) if city.area else None)
    edge_min = roads.edge_minutes(settings.speed_kmh)
    return replace(city, roads=roads, router=Router(roads, edge_min, _travel_times(roads, edge_min, settings.scale)))


def _read_once(name: str, settings: MapSettings, read: Reader, source_hash: str) -> Roads:
    """The map's source, from the cache if it is there. The reader's notes are kept with it, and told every time."""

    def columns() -> list[np.ndarray]:
        notes: list[str] = []
        with rare_collection():
            roads = read(notes)
        return [np.array(notes, str), *(getattr(roads, field.name) for field in fields(roads))]

    notes, *arrays = cached_arrays(_sha256(f"{READING} {source_hash} {settings.crs}".encode()), columns)
    for note in notes:
        warn(f"Map {name}: {note}")
    return Roads(*arrays)


def _warn_of_absent_classes(name: str, settings: MapSettings, source: Roads) -> None:
    """OpenStreetMap's usual classes may be named for any map, but another should be one that this map has."""
    speeds = settings.speed_kmh if isinstance(settings.speed_kmh, dict) else {}
    for key, classes in (("closed", settings.closed), ("speed_kmh", speeds)):
        for road_class in map(class_name, classes):
            if road_class.removesuffix("_link") in (*USUAL_CLASSES, "default"):
                continue
            present = np.union1d(source.road_class, source.merged_classes).tolist()
            if road_class not in present:
                warn(f"map.{key}: {name} has no road of the class {road_class!r}. {suggest(road_class, present)}")


def service_area(path: Path, map_name: str, source: Roads) -> "Area":
    """Read `map.area`, which must hold some of the map."""
    from waimai.model.roads.area import Area  # shapely is slow to import, and most scenarios have no area.

    area = Area(path)
    if area.holds(source.lon, source.lat).sum() < 2:
        is_swapped = area.holds(source.lat, source.lon).any()
        hint = " Its points must be [longitude, latitude]." if is_swapped else ""
        what = f"streets of {map_name}" if len(source.km) else "city's places"
        raise WaimaiError(f"map.area: {path} holds none of the {what}.{hint} Check both.")
    return area


def _check_size(name: str, roads: Roads, scale: str) -> None:
    count = len(roads.ids)
    span_km = np.ptp(roads.xy_km, axis=0).max()
    if count > MOST_NODES or span_km > MAX_SPAN_KM:
        raise WaimaiError(
            f"Map {name} has {count:,} junctions over {span_km:,.0f} km, and the limits are {MOST_NODES:,} and "
            f"{MAX_SPAN_KM:,} km. Cut it with map.area."
        )
    if scale == "district" and count > MAX_TABLE_NODES:
        raise WaimaiError(
            f'Map {name} has {count:,} junctions, and a district at most {MAX_TABLE_NODES:,}. Set map.scale = "city".'
        )


def _travel_times(roads: Roads, edge_min: Floats, scale: str) -> Table:
    """A table of all pairs for a district, and labels for a city."""
    graph = np.stack([roads.tail, roads.head, edge_min]).tobytes()
    if scale == "district" or (scale == "auto" and len(roads.ids) <= DISTRICT_NODES):
        (table,) = cached_arrays(_sha256(graph), lambda: [travel_table(roads, edge_min)])
        return table
    from waimai.model.roads.hierarchy import build_labels
    from waimai.model.roads.ordering import has_routingkit

    # The two orders of the junctions round differently, so neither may be given the other's labels.
    kind = b"labels" if has_routingkit() else b"labels in waimai's order"
    return Labels(*cached_arrays(_sha256(graph + kind), lambda: build_labels(roads, edge_min)))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
