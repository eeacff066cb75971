"""A made-up city of a given extent, for tests and for when the real map is out of reach."""

from collections.abc import Sequence

import numpy as np

from waimai.model.roads.network import Roads, project

BLOCK_KM = 0.19
MOST_BLOCKS = 4000


def generate_roads(extent: Sequence[float], junctions: int | None = None) -> Roads:
    """A bent grid: two-way avenues, one-way streets between them, and lanes that thin out from the centre.

    It has at least so many `junctions`, of which a few may be cut off.
    """
    west, south, east, north = extent
    width_km, height_km = map(float, project(east, north, (west, south)))
    block_km = max(BLOCK_KM, (width_km * height_km / MOST_BLOCKS) ** 0.5)
    columns, rows = (max(3, round(km / block_km) + 1) for km in (width_km, height_km))
    if junctions:
        columns = max(3, round((junctions * width_km / height_km) ** 0.5))
        rows = max(3, -(-junctions // columns))
    rng = np.random.default_rng(0)

    column, row = (index.ravel() for index in np.indices((columns, rows)))
    across, up = np.stack([column, row]) + rng.uniform(-0.25, 0.25, (2, len(row)))
    across, up = (across + 0.25) / (columns - 0.5), (up + 0.25) / (rows - 0.5)
    lon, lat = west + across * (east - west), south + up * (north - south)

    node = np.arange(len(row))
    eastward, northward = node[column < columns - 1], node[row < rows - 1]
    start, end = np.r_[eastward, northward], np.r_[eastward + rows, northward + 1]
    line = np.r_[row[eastward], column[northward]]
    road_class = np.select([line % 8 == 0, line % 2 == 0], ["primary", "tertiary"], "residential")
    built = (line % 2 == 0) | (rng.random(len(line)) > 1.3 * np.hypot(across - 0.5, up - 0.5)[start])
    forward, backward = built & (line % 8 != 2), built & (line % 8 != 6)

    tail, head = np.r_[start[forward], end[backward]], np.r_[end[forward], start[backward]]
    x, y = project(lon, lat, (west, south))
    km = 1.1 * np.hypot(x[tail] - x[head], y[tail] - y[head])
    return Roads(node + 1, lon, lat, tail, head, km, np.r_[road_class[forward], road_class[backward]])
