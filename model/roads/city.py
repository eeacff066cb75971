"""A map made ready to ride."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.config.simulation import MOST_NODES, MapSettings
from waimai.model.errors import WaimaiError
from waimai.model.roads.cache import cached_arrays
from waimai.model.roads.density import Density
from waimai.model.roads.labels import Labels, Table
from waimai.model.roads.network import Roads
from waimai.model.roads.router import MOST_TABLE_NODES, Router, travel_table

if TYPE_CHECKING:
    from waimai.model.roads.area import Area

DISTRICT_NODES = 10_000  # Up to here, the table (400 MB) is the better choice.
MOST_SPAN_KM = 1000


@dataclass(frozen=True, eq=False)
class City:
    name: str
    generated: bool
    hash: str
    roads: Roads
    router: Router
    cut_nodes: int
    cut_edges: int
    area: "Area | None" = None
    uncut: Roads | None = None

    @cached_property
    def served(self) -> Bools:
        """For each node, whether restaurants, homes and couriers' starts may be there."""
        roads = self.roads
        return self.area.holds(roads.lon, roads.lat) if self.area else np.ones(len(roads.ids), bool)

    @cached_property
    def density(self) -> Density:
        return Density(self.roads, self.served)

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "nodes": len(self.roads.ids),
            "edges": len(self.roads.km),
            "generated": self.generated,
            "cut_nodes": self.cut_nodes,
            "cut_edges": self.cut_edges,
        }


def prepare_city(name: str, hashes: tuple[str, str], read: Callable[[], Roads], settings: MapSettings) -> City:
    """`hashes` are of the map's source, and of its area. `read` is called only if the cache has nothing."""
    source = Roads(*cached_arrays(source_hash := hashes[0], lambda: _columns(read())))
    area, kept = None, None
    if settings.area:
        from waimai.model.roads.area import Area

        area = Area(Path(settings.area))
        if area.holds(source.lon, source.lat).sum() < 2:
            swapped = " Its points must be [longitude, latitude]." * bool(area.holds(source.lat, source.lon).any())
            raise WaimaiError(f"map.area: {area.path} holds none of the streets of {name}.{swapped} Check both.")
        kept = area.is_near(source.lon, source.lat)
    roads = source.rideable(settings.closed, kept)
    if len(roads.ids) < 2 or (area and not area.holds(roads.lon, roads.lat).any()):
        raise WaimaiError(
            f"Map {name} has no two junctions that can be ridden between both ways. "
            "Check its one-way streets, and map.closed."
        )
    edge_min = roads.edge_minutes(settings.speed_kmh)
    router = Router(roads, edge_min, _times(name, roads, edge_min, settings.scale))
    cut = len(source.ids) - len(roads.ids), len(source.km) - len(roads.km)
    whole_hash = hashlib.sha256(" ".join(hashes).encode()).hexdigest() if area else source_hash
    return City(name, settings.generated, whole_hash, roads, router, *cut, area, source)


def _columns(roads: Roads) -> list[np.ndarray]:
    return [getattr(roads, field.name) for field in fields(roads)]


def _times(name: str, roads: Roads, edge_min: Floats, scale: str) -> Table:
    count, span_km = len(roads.ids), np.ptp(roads.xy_km, axis=0).max()
    if count > MOST_NODES or span_km > MOST_SPAN_KM:
        raise WaimaiError(
            f"Map {name} has {count:,} junctions over {span_km:,.0f} km, and the limits are {MOST_NODES:,} and "
            f"{MOST_SPAN_KM:,} km. Cut it with map.area."
        )
    if scale == "district" and count > MOST_TABLE_NODES:
        raise WaimaiError(
            f'Map {name} has {count:,} junctions, and a district at most {MOST_TABLE_NODES:,}. Set map.scale = "city".'
        )
    graph = np.stack([roads.tail, roads.head, edge_min]).tobytes()
    if scale == "district" or (scale == "auto" and count <= DISTRICT_NODES):
        return cached_arrays(hashlib.sha256(graph).hexdigest(), lambda: [travel_table(roads, edge_min)])[0]
    from waimai.model.roads.hierarchy import build_labels

    return Labels(*cached_arrays(hashlib.sha256(graph + b"labels").hexdigest(), lambda: build_labels(roads, edge_min)))
