"""A made-up city of a given extent, for tests and for when the real map is out of reach."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from waimai.model.arrays import Floats, Ints
from waimai.model.roads.network import Roads, project

BLOCK_KM = 0.19
MAX_BLOCKS = 4000  # A larger extent gets larger blocks.
JITTER = 0.25  # How far a junction may lie from its place in the grid, in blocks.
DETOUR = 1.1  # A street's length over the straight line.


def generate_roads(extent: Sequence[float], junctions: int | None = None) -> Roads:
    """A bent grid: two-way avenues, one-way streets between them, and lanes that thin out from the centre.

    Args:
        extent: West, south, east and north, in degrees.
        junctions: The least number of junctions, of which a few may be cut off. By default it follows from the extent.
    """
    west, south, east, north = extent
    columns, rows = _grid_size(extent, junctions)
    rng = np.random.default_rng(0)

    column, row = np.divmod(np.arange(columns * rows), rows)
    jitter = rng.uniform(-JITTER, JITTER, (2, len(row)))
    share_east = (column + jitter[0] + JITTER) / (columns - 2 * JITTER)
    share_north = (row + jitter[1] + JITTER) / (rows - 2 * JITTER)
    lon = west + share_east * (east - west)
    lat = south + share_north * (north - south)

    from_centre = np.hypot(share_east - 0.5, share_north - 0.5)
    tail, head, road_class = _streets(column, row, from_centre, rng)
    x_km, y_km = project(lon, lat, (west, south))
    km = DETOUR * np.hypot(x_km[tail] - x_km[head], y_km[tail] - y_km[head])
    return Roads(np.arange(len(row)) + 1, lon, lat, tail, head, km, road_class)


def _grid_size(extent: Sequence[float], junctions: int | None) -> tuple[int, int]:
    """How many columns and rows of junctions there are."""
    west, south, east, north = extent
    width_km, height_km = map(float, project(east, north, (west, south)))
    if junctions:
        columns = max(3, round((junctions * width_km / height_km) ** 0.5))
        return columns, max(3, math.ceil(junctions / columns))
    block_km = max(BLOCK_KM, (width_km * height_km / MAX_BLOCKS) ** 0.5)
    return max(3, round(width_km / block_km) + 1), max(3, round(height_km / block_km) + 1)


def _streets(
    column: Ints, row: Ints, from_centre: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, NDArray[np.str_]]:
    """The tail, head and class of each edge. Streets join each junction to its neighbours east and north."""
    rows = row.max() + 1
    has_east = np.flatnonzero(column < column.max())
    has_north = np.flatnonzero(row < row.max())
    start = np.concatenate([has_east, has_north])
    end = np.concatenate([has_east + rows, has_north + 1])
    grid_line = np.concatenate([row[has_east], column[has_north]])

    is_lane = grid_line % 2 == 1
    road_class = np.select([grid_line % 8 == 0, ~is_lane], ["primary", "tertiary"], "residential")
    is_built = ~is_lane | (rng.random(len(grid_line)) > 1.3 * from_centre[start])
    forward = is_built & (grid_line % 8 != 2)
    backward = is_built & (grid_line % 8 != 6)

    tail = np.concatenate([start[forward], end[backward]])
    head = np.concatenate([end[forward], start[backward]])
    return tail, head, np.concatenate([road_class[forward], road_class[backward]])
