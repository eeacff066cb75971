"""From graphs like OSMnx's to `Roads`. Only a map's first use comes here; later ones read the cache."""

import gzip
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from waimai.model.arrays import Floats, Ints
from waimai.model.config.maps import ROAD_CLASSES
from waimai.model.roads.network import Roads, project

_CLASS_RANK = {name: rank for rank, name in enumerate(ROAD_CLASSES)}
_WHOLE_NUMBER = re.compile(r"-?\d{1,19}")
_MOST_ID = 2**63 - 1


def gzipped_graphml(graph: Any) -> bytes:
    """A graph as the content of a .graphml.gz file. The same graph always gives the same bytes."""
    import osmnx

    with tempfile.TemporaryDirectory() as folder:
        plain_file = Path(folder) / "map.graphml"
        osmnx.save_graphml(graph, plain_file)
        return gzip.compress(plain_file.read_bytes(), mtime=0)


def roads_of(graph: Any, notes: list[str]) -> Roads:
    """Turn a directed networkx graph with OSMnx's attributes into columns, in longitude and latitude.

    Args:
        graph: The graph.
        notes: Gets a sentence on the edges whose line is of no use, and on those that alone have no length.

    Raises:
        ValueError: If the graph makes no map. The message is a clause that says why.
    """
    if not graph.number_of_edges():
        raise ValueError("it has no streets")
    node_xy = node_coordinates(graph)
    row_of = {node: row for row, node in enumerate(graph.nodes)}
    edges = list(graph.edges(data=True))
    tail = np.array([row_of[start] for start, _, _ in edges])
    head = np.array([row_of[end] for _, end, _ in edges])
    attributes = [data for _, _, data in edges]
    bends = _bends([data.get("geometry") for data in attributes], node_xy[tail], notes)

    lon, lat = node_xy.T
    crs = pyproj.CRS(graph.graph.get("crs", "epsg:4326"))
    if crs.is_projected:
        to_degrees = pyproj.Transformer.from_crs(crs, "epsg:4326", always_xy=True).transform
        lon, lat = to_degrees(lon, lat)
        bends[:, 2], bends[:, 3] = to_degrees(bends[:, 2], bends[:, 3])
    if np.abs(lon).max() > 180 or np.abs(lat).max() > 90:
        raise ValueError("x and y are not longitude and latitude, and the graph's `crs` names no projection")

    given_km = np.array([data.get("length", np.nan) for data in attributes], float) / 1000
    if (given_km < 0).any() or np.isinf(given_km).any():
        raise ValueError("an edge has a negative or infinite length")
    if 0 < np.isnan(given_km).sum() < len(edges):
        notes.append(f"{np.isnan(given_km).sum():,} of its edges have no length, and are measured on the map.")
    mapped_km = _mapped_km(lon, lat, tail, head, bends)

    highways = [data.get("highway", "unclassified") for data in attributes]
    merged = [(edge, name) for edge, highway in enumerate(highways) if isinstance(highway, list) for name in highway]
    ids, text_numbers = _number_nodes([str(node) for node in graph.nodes])
    return Roads(
        ids=ids,
        lon=lon,
        lat=lat,
        tail=tail,
        head=head,
        km=np.where(np.isnan(given_km), mapped_km, given_km),
        road_class=np.array([_road_class(highway) for highway in highways]),
        bends=bends,
        merged_edges=np.array([edge for edge, _ in merged], np.int64),
        merged_classes=np.array([name for _, name in merged], str),
        text_ids=np.array(list(text_numbers), str),
        text_id_numbers=np.array(list(text_numbers.values()), np.int64),
    )


def _number_nodes(names: list[str]) -> tuple[Ints, dict[str, int]]:
    """A whole number for each node, and those that were made up. They follow the greatest id that is one already."""
    numbers = {name: int(name) for name in names if _WHOLE_NUMBER.fullmatch(name) and abs(int(name)) <= _MOST_ID}
    if len(set(numbers.values())) < len(numbers):  # As "7" and "07" are.
        numbers = {name: number for name, number in numbers.items() if name == str(number)}
    first = max([0, *numbers.values()]) + 1
    made_up = {name: number for number, name in enumerate(sorted(set(names) - numbers.keys()), first)}
    numbers |= made_up
    return np.array([numbers[name] for name in names], np.int64), made_up


def _mapped_km(lon: Floats, lat: Floats, tail: Ints, head: Ints, bends: Floats) -> Floats:
    """The length of each edge on the map, by way of its bends."""
    edges = np.arange(len(tail))
    edge_of_point = np.concatenate([edges, bends[:, 0].astype(int), edges])
    order = edge_of_point.argsort(kind="stable")
    edge_of_point = edge_of_point[order]
    point_lon = np.concatenate([lon[tail], bends[:, 2], lon[head]])[order]
    point_lat = np.concatenate([lat[tail], bends[:, 3], lat[head]])[order]
    x_km, y_km = project(point_lon, point_lat, (lon.mean(), lat.mean()))
    step_km = np.hypot(np.diff(x_km), np.diff(y_km))
    is_within_edge = np.diff(edge_of_point) == 0
    return np.bincount(edge_of_point[1:][is_within_edge], step_km[is_within_edge], len(edges)).astype(float)


def node_coordinates(graph: Any) -> Floats:
    """A row of x and y for each node, in the graph's own coordinate system."""
    rows = [(data.get("x", np.nan), data.get("y", np.nan)) for _, data in graph.nodes(data=True)]
    xy = np.array(rows, float).reshape(-1, 2)
    is_placed = np.isfinite(xy).all(axis=1)
    if not is_placed.all():
        raise ValueError(f"node {list(graph.nodes)[is_placed.argmin()]} lacks x or y")
    return xy


def _bends(geometries: list[Any], tail_xy: Floats, notes: list[str]) -> Floats:
    """The inner points of each edge's line, as rows of `Roads.bends`. A line that cannot be read is drawn straight."""
    lines = _lines(geometries)
    is_line = shapely.get_type_id(lines) == shapely.GeometryType.LINESTRING
    unusable = sum(bool(geometries[edge]) for edge in np.flatnonzero(~is_line))
    length = shapely.length(lines)
    edges = np.flatnonzero(is_line & (shapely.get_num_points(lines) > 2) & (length > 0) & (length < np.inf))
    lines = lines[edges]

    tails = shapely.points(tail_xy[edges])
    first_from_tail = shapely.distance(shapely.get_point(lines, 0), tails)
    last_from_tail = shapely.distance(shapely.get_point(lines, -1), tails)
    lines = np.where(first_from_tail > last_from_tail, shapely.reverse(lines), lines)  # Some are drawn from the head.
    # A line in another coordinate system than the nodes is far from them.
    is_near = np.minimum(first_from_tail, last_from_tail) <= length[edges]
    unusable += int((~is_near).sum())
    if unusable:
        notes.append(f"The geometry of {unusable:,} edges is no WKT line between their nodes, so they run straight.")
    return _inner_points(lines[is_near], edges[is_near])


def _lines(geometries: list[Any]) -> np.ndarray:
    """Each geometry as shapely's, or None. Text is read as WKT, and a line in several parts is joined."""
    # As numpy's own strings, each would take the memory of the longest.
    texts = np.array([geometry if isinstance(geometry, str) else None for geometry in geometries], object)
    shapes = np.array([geometry if isinstance(geometry, shapely.Geometry) else None for geometry in geometries])
    lines = np.where(shapely.is_geometry(shapes), shapes, shapely.from_wkt(texts, on_invalid="ignore"))
    has_parts = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
    lines[has_parts] = shapely.line_merge(lines[has_parts])
    return lines


def _inner_points(lines: np.ndarray, edges: Ints) -> Floats:
    points, line = shapely.get_coordinates(lines, return_index=True)
    is_first = np.diff(line, prepend=-1) > 0
    is_last = np.diff(line, append=len(lines)) > 0
    share_of_step = np.hypot(*np.diff(points, axis=0, prepend=points[:1]).T) / shapely.length(lines)[line]
    shares_so_far = np.where(is_first, 0, share_of_step).cumsum()
    share = (shares_so_far - shares_so_far[is_first][line]).clip(1e-6, 1 - 1e-6)
    return np.column_stack([edges[line], share, points])[~is_first & ~is_last]


def _road_class(highway: str | list[str]) -> str:
    """One class for an edge. A merged edge is a motorway if any part is, and otherwise as minor as its least part."""
    if isinstance(highway, str):
        return highway

    def precedence(name: str) -> tuple[bool, int]:
        return name.startswith("motorway"), _CLASS_RANK.get(name.removesuffix("_link"), -1)

    return max(sorted(highway), key=precedence)
