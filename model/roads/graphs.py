"""From map files and OSMnx graphs to `Roads`. Only a map's first use comes here; later ones read the cache."""

import ast
import gzip
import tempfile
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import pyproj
import shapely

from waimai.model.arrays import Floats
from waimai.model.config.maps import ROAD_CLASSES
from waimai.model.errors import WaimaiError
from waimai.model.roads.network import Roads, project

GZIP_SIGNATURE = b"\x1f\x8b"
_CLASS_RANK = {name: rank for rank, name in enumerate(ROAD_CLASSES)}
_NOT_RIDDEN = {"steps", "corridor", "elevator", "platform", "construction", "proposed", "abandoned", "raceway"}


def read_roads(path: Path) -> Roads:
    """Read GraphML or OSM XML, plain or gzipped, whatever the file is called."""
    try:
        content = path.read_bytes()
        if content.startswith(GZIP_SIGNATURE):
            content = gzip.decompress(content)
        is_osm = b"<osm" in content[:2000]
        with tempfile.TemporaryDirectory() as folder:
            plain_file = Path(folder) / "map.xml"
            plain_file.write_bytes(content)
            graph = _read_osm(plain_file) if is_osm else _read_graphml(plain_file)
        return roads_of(graph)
    except Exception as error:
        raise WaimaiError(
            f"{path} is not a readable map ({type(error).__name__}: {error}). "
            "Give GraphML as osmnx.save_graphml writes it, or OSM XML; either may be gzipped."
        ) from error


def gzipped_graphml(graph: Any) -> bytes:
    """A graph as the content of a .graphml.gz file. The same graph always gives the same bytes."""
    import osmnx

    with tempfile.TemporaryDirectory() as folder:
        plain_file = Path(folder) / "map.graphml"
        osmnx.save_graphml(graph, plain_file)
        return gzip.compress(plain_file.read_bytes(), mtime=0)


def roads_of(graph: Any) -> Roads:
    """Turn a networkx graph with OSMnx's attributes into columns, in longitude and latitude.

    Raises:
        ValueError: If the graph makes no map. The message is a clause that says why.
    """
    if not graph.number_of_edges():
        raise ValueError("it has no streets")
    node_xy = _node_coordinates(graph)
    row_of = {node: row for row, node in enumerate(graph.nodes)}
    directed = graph if graph.is_directed() else graph.to_directed()
    edges = list(directed.edges(data=True))
    tail = np.array([row_of[start] for start, _, _ in edges])
    head = np.array([row_of[end] for _, end, _ in edges])
    attributes = [data for _, _, data in edges]
    bends = _bends([data.get("geometry") for data in attributes], node_xy[tail])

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
    x_km, y_km = project(lon, lat, (lon.mean(), lat.mean()))
    straight_km = np.hypot(x_km[tail] - x_km[head], y_km[tail] - y_km[head])
    return Roads(
        ids=np.array([int(node) for node in graph.nodes], np.int64),
        lon=lon,
        lat=lat,
        tail=tail,
        head=head,
        km=np.where(np.isnan(given_km), straight_km, given_km),
        road_class=np.array([_road_class(data.get("highway", "unclassified")) for data in attributes]),
        bends=bends,
    )


def _read_graphml(path: Path) -> Any:
    """OSMnx writes every attribute as text, and its reader takes no other kind. networkx's takes numbers too."""
    graph = networkx.read_graphml(path, force_multigraph=True)
    for node in graph:
        if not node.removeprefix("-").isdecimal():
            raise ValueError(f"node {node!r} has an id that is not a whole number")
    for _, data in graph.nodes(data=True):
        data.update({axis: float(data[axis]) for axis in ("x", "y") if axis in data})
    for _, _, data in graph.edges(data=True):
        if str(data.get("highway")).startswith("["):  # An edge merged from several ways lists their classes.
            data["highway"] = ast.literal_eval(data["highway"])
    return graph


def _read_osm(path: Path) -> Any:
    """The streets of an OSM export, which also holds buildings, rivers and borders."""
    import osmnx

    graph = osmnx.graph_from_xml(path, simplify=False, retain_all=True)
    streets = [
        (start, end, key)
        for start, end, key, highway in graph.edges(keys=True, data="highway")
        if highway and highway not in _NOT_RIDDEN
    ]
    return osmnx.simplify_graph(graph.edge_subgraph(streets).copy())


def _node_coordinates(graph: Any) -> Floats:
    """A row of x and y for each node, in the graph's own coordinate system."""
    rows = []
    for node, data in graph.nodes(data=True):
        xy = (data.get("x", np.nan), data.get("y", np.nan))
        if not np.isfinite(xy).all():
            raise ValueError(f"node {node} lacks x or y")
        rows.append(xy)
    return np.array(rows, float)


def _bends(geometries: list[Any], tail_xy: Floats) -> Floats:
    """The inner points of each edge's line, as rows of `Roads.bends`. A line that cannot be read is drawn straight."""
    rows = [np.empty((0, 4))]
    for edge, geometry in enumerate(geometries):
        line = shapely.from_wkt(geometry, on_invalid="ignore") if isinstance(geometry, str) else geometry
        if not (isinstance(line, shapely.LineString) and line.length > 0):
            continue
        points = shapely.get_coordinates(line)
        if len(points) <= 2:
            continue
        first_from_tail, last_from_tail = np.hypot(*(points[[0, -1]] - tail_xy[edge]).T)
        if first_from_tail > last_from_tail:  # The line was drawn from the edge's head.
            points = points[::-1]
        segment_lengths = np.hypot(*np.diff(points, axis=0).T)
        share = (segment_lengths.cumsum()[:-1] / line.length).clip(1e-6, 1 - 1e-6)
        rows.append(np.column_stack([np.full(len(share), edge), share, points[1:-1]]))
    return np.vstack(rows)


def _road_class(highway: str | list[str]) -> str:
    """One class for an edge. A merged edge is a motorway if any part is, and otherwise as minor as its least part."""
    if isinstance(highway, str):
        return highway

    def precedence(name: str) -> tuple[bool, int]:
        return name.startswith("motorway"), _CLASS_RANK.get(name.removesuffix("_link"), -1)

    return max(sorted(highway), key=precedence)
