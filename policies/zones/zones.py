"""A map divided into zones."""

import hashlib
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from waimai.model.arrays import Floats, Ints
from waimai.model.errors import WaimaiError
from waimai.model.roads.city import City
from waimai.policies.zones.settings import ControlConfig

SPOTS = 32


@dataclass(frozen=True, eq=False)
class Zones:
    """`of_node` goes by the map's rows. A courier who is pulled to a zone goes to one of its `spots`, which are ids."""

    names: list[str]
    of_node: Ints
    spots: Ints
    apart_min: Floats
    """[from, to], between their middles."""

    def __len__(self) -> int:
        return len(self.names)

    def digest(self) -> str:
        return hashlib.sha256(self.of_node.astype(np.int64).tobytes()).hexdigest()[:16]


def divide(city: City, settings: ControlConfig, busy_nodes: Ints) -> Zones:
    """`busy_nodes` are pickups of other days. A zone's spots are drawn from them, if it has any."""
    xy_km, names = city.roads.xy_km, None
    if settings.zones == "grid":
        size = np.ptp(xy_km, axis=0) + 1e-9
        rows = int(np.clip(round((settings.count * size[1] / size[0]) ** 0.5), 1, settings.count))
        shape = np.array([round(settings.count / rows), rows])
        zone = ((xy_km - xy_km.min(axis=0)) / size * shape).astype(int) @ [rows, 1]
    elif settings.zones == "clusters":
        with warnings.catch_warnings(action="ignore"):  # An empty cluster is dropped below.
            centres, zone = kmeans2(xy_km, min(settings.count, len(xy_km)), 30, minit="++", seed=0)
        zone = centres[:, 0].argsort().argsort()[zone]
    else:
        zone, names = _drawn(city, Path(settings.zones))
    used, zone = np.unique(zone, return_inverse=True)

    rng, spots, middles = np.random.default_rng(0), [], []
    for number in range(len(used)):
        own = busy_nodes[zone[busy_nodes] == number]
        spots.append(nodes := rng.choice(own if len(own) else np.flatnonzero(zone == number), SPOTS))
        middles.append(nodes[np.linalg.norm(xy_km[nodes] - xy_km[nodes].mean(axis=0), axis=1).argmin()])
    apart_min = city.router.minutes(np.array(middles)[:, None], np.array(middles))
    names = [names[at] if names else f"zone_{number}" for number, at in enumerate(used.tolist())]
    return Zones(names, zone, city.roads.ids[np.array(spots)], apart_min)


def _drawn(city: City, path: Path) -> tuple[Ints, list[str]]:
    """A junction in no polygon belongs with the nearest that is in one; and one in several, to the first."""
    from waimai.model.roads.area import Area

    if not path.is_file():
        raise WaimaiError(f'control.zones: there is no file {path}. Give "grid", "clusters" or a GeoJSON file.')
    parts, roads = Area(path).parts(), city.roads
    inside = np.array([holds(roads.lon, roads.lat) for _, holds in parts])
    names = [name or f"zone_{number}" for number, (name, _) in enumerate(parts)]
    for number in np.flatnonzero(~(inside & (inside.cumsum(axis=0) == 1)).any(axis=1)):
        raise WaimaiError(f"{path}: {names[number]!r} holds no junction of its own. Remove it, or redraw it.")
    if len(set(names)) < len(names):
        raise WaimaiError(f"{path}: two zones are called {max(names, key=names.count)!r}. Rename one.")
    covered = np.flatnonzero(inside.any(axis=0))
    return inside.argmax(axis=0)[covered[KDTree(roads.xy_km[covered]).query(roads.xy_km)[1]]], names
