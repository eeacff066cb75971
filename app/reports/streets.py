"""A map's streets as lines to draw."""

from typing import Any, NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.roads.network import Roads

RANKS = {"motorway": 3, "trunk": 3, "primary": 2, "secondary": 1, "tertiary": 1}


class Streets(NamedTuple):
    """Line `n` is `xy_km[first[n] : first[n + 1]]`. Its `rank` runs from 0 for a lane to 3 for a trunk road."""

    xy_km: Floats
    first: Ints
    rank: Ints


def credit(described: dict[str, Any]) -> str:
    """What a map must say of itself, from `City.describe()`."""
    if described["generated"]:
        return "A generated city"
    return "© OpenStreetMap contributors" if described["edges"] else "Straight lines"


def street_lines(roads: Roads) -> Streets:
    along, xy_km = roads.outline
    names, which = np.unique(roads.road_class, return_inverse=True)
    rank = np.array([0 if name.endswith("_link") else RANKS.get(name, 0) for name in names], np.uint8)[which]
    return Streets(xy_km, along.searchsorted(2.0 * np.arange(len(rank) + 1)).astype(np.uint32), rank)
