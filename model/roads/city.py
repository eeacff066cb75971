"""A map made ready to ride, and the cache that makes its second use quick."""

import hashlib
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.density import Density
from waimai.model.roads.network import Roads
from waimai.model.roads.router import MOST_NODES, Router, travel_table
from waimai.model.settings import MapSettings
from waimai.model.storage import cache_folder, whole

CACHE_FORMAT = 2


@dataclass(frozen=True, eq=False)
class City:
    name: str
    generated: bool
    hash: str
    roads: Roads
    router: Router
    cut_nodes: int
    cut_edges: int

    @cached_property
    def density(self) -> Density:
        return Density(self.roads)

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "nodes": len(self.roads.ids),
            "edges": len(self.roads.km),
            "generated": self.generated,
            "cut_nodes": self.cut_nodes,
            "cut_edges": self.cut_edges,
        }


def prepare_city(name: str, source_hash: str, read: Callable[[], Roads], settings: MapSettings) -> City:
    """`read` is called only if the cache has nothing for this source."""
    source = _cached_roads(_cache_path(".npz", source_hash), read)
    roads = source.rideable(settings.closed)
    if len(roads.ids) < 2:
        raise WaimaiError(
            f"Map {name} has no two junctions that can be ridden between both ways. "
            "Check its one-way streets, and map.closed."
        )
    if len(roads.ids) > MOST_NODES:
        raise WaimaiError(f"Map {name} has {len(roads.ids):,} nodes; cut it to a district of {MOST_NODES:,} at most.")
    edge_min = roads.edge_minutes(settings.speed_kmh)
    table = _cached_table(roads, edge_min)
    cut = len(source.ids) - len(roads.ids), len(source.km) - len(roads.km)
    return City(name, settings.generated, source_hash, roads, Router(roads, edge_min, table), *cut)


def _cache_path(suffix: str, key: str) -> Path:
    return cache_folder() / "routing" / f"{CACHE_FORMAT}-{key[:32]}{suffix}"


def _cached_roads(path: Path, read: Callable[[], Roads]) -> Roads:
    try:
        with np.load(path) as stored:
            return Roads(**stored)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile):
        roads = read()
    _keep(path, lambda draft: np.savez(draft, **{field.name: getattr(roads, field.name) for field in fields(roads)}))
    return roads


def _cached_table(roads: Roads, edge_min: Floats) -> Floats:
    path = _cache_path(".npy", hashlib.sha256(np.stack([roads.tail, roads.head, edge_min]).tobytes()).hexdigest())
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        table = travel_table(roads, edge_min)
    _keep(path, lambda draft: np.save(draft, table))
    return table


def _keep(path: Path, write: Callable[[Path], None]) -> None:
    try:
        with whole(path) as draft:
            write(draft)
    except WaimaiError:
        warn(f"The cache {cache_folder()} cannot be written, so every run prepares the map anew. Set WAIMAI_CACHE.")
