"""From map files and OSMnx graphs to `Roads`. Only a map's first use comes here."""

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
from waimai.model.config.simulation import ROAD_CLASSES
from waimai.model.errors import WaimaiError
from waimai.model.roads.network import Roads, project

_RANK = {name: rank for rank, name in enumerate(ROAD_CLASSES)}
_NOT_RIDDEN = {"steps", "corridor", "elevator", "platform", "construction", "proposed", "abandoned", "raceway"}


def read_roads(path: Path) -> Roads:
    """Read GraphML or OSM XML, plain or gzipped, whatever the file is called."""
    try:
        content = path.read_bytes()
        if content[:2] == b"\x1f\x8b":
            content = gzip.decompress(content)
        with tempfile.TemporaryDirectory() as folder:
            plain = Path(folder) / "map.xml"
            plain.write_bytes(content)
            graph = _streets_in_osm(plain) if b"<osm" in content[:2000] else _graphml(plain)
        return roads_of(graph)
    except Exception as error:
        raise WaimaiError(
            f"{path} is not a readable map ({type(error).__name__}: {error}). "
            "Give GraphML as osmnx.save_graphml writes it, or OSM XML; either may be gzipped."
        ) from error


def packed(graph: Any) -> bytes:
    """As gzipped GraphML."""
    import osmnx

    with tempfile.TemporaryDirectory() as folder:
        osmnx.save_graphml(graph, plain := Path(folder) / "map.graphml")
        return gzip.compress(plain.read_bytes(), mtime=0)


def _graphml(path: Path) -> Any:
    """OSMnx writes every attribute as text, and reads no other kind. networkx writes numbers as numbers."""
    graph = networkx.read_graphml(path, force_multigraph=True)
    if (named := next((node for node in graph if not node.removeprefix("-").isdecimal()), None)) is not None:
        raise ValueError(f"node {named!r} has an id that is not a whole number")
    for _, data in graph.nodes(data=True):
        data.update({axis: float(data[axis]) for axis in "xy" if axis in data})
    for *_, data in graph.edges(data=True):
        if str(data.get("highway")).startswith("["):
            data["highway"] = ast.literal_eval(data["highway"])
    return graph


def _streets_in_osm(path: Path) -> Any:
    """An OSM export also holds buildings, rivers and borders."""
    import osmnx

    graph = osmnx.graph_from_xml(path, simplify=False, retain_all=True)
    edges = graph.edges(keys=True, data="highway")
    streets = graph.edge_subgraph((u, v, key) for u, v, key, kind in edges if kind and kind not in _NOT_RIDDEN).copy()
    return osmnx.simplify_graph(streets)


def roads_of(graph: Any) -> Roads:
    if not graph.number_of_edges():
        raise ValueError("it has no streets")
    for node, data in graph.nodes(data=True):
        if not np.isfinite([data.get("x", np.nan), data.get("y", np.nan)]).all():
            raise ValueError(f"node {node} lacks x or y")
    lon, lat = np.array([(data["x"], data["y"]) for _, data in graph.nodes(data=True)], float).T
    row = {node: index for index, node in enumerate(graph.nodes)}
    edges = list((graph if graph.is_directed() else graph.to_directed()).edges(data=True))
    tail, head = np.array([(row[u], row[v]) for u, v, _ in edges]).T
    bends = _bends([data.get("geometry") for *_, data in edges], np.column_stack([lon, lat])[tail])
    if (crs := pyproj.CRS(graph.graph.get("crs", "epsg:4326"))).is_projected:
        unproject = pyproj.Transformer.from_crs(crs, "epsg:4326", always_xy=True).transform
        (lon, lat), (bends[:, 2], bends[:, 3]) = unproject(lon, lat), unproject(bends[:, 2], bends[:, 3])
    if np.abs(lon).max() > 180 or np.abs(lat).max() > 90:
        raise ValueError("x and y are not longitude and latitude, and the graph's `crs` names no projection")

    km = np.array([data.get("length", np.nan) for *_, data in edges], float) / 1000
    if (km < 0).any() or np.isinf(km).any():
        raise ValueError("an edge has a negative or infinite length")
    x, y = project(lon, lat, (lon.mean(), lat.mean()))
    km = np.where(np.isnan(km), np.hypot(x[tail] - x[head], y[tail] - y[head]), km)
    road_class = np.array([_one_class(data.get("highway", "unclassified")) for *_, data in edges])
    return Roads(np.array([int(node) for node in row], np.int64), lon, lat, tail, head, km, road_class, bends)


def _bends(shapes: list[Any], starts: Floats) -> Floats:
    """The inner points of each edge's line, whichever way it was drawn. One that cannot be read is drawn straight."""
    found = [np.empty((0, 4))]
    for edge, shape in enumerate(shapes):
        line = shapely.from_wkt(shape, on_invalid="ignore") if isinstance(shape, str) else shape
        if (
            isinstance(line, shapely.LineString)
            and line.length > 0
            and len(points := shapely.get_coordinates(line)) > 2
        ):
            first, last = np.hypot(*(points[[0, -1]] - starts[edge]).T)
            points = points if first <= last else points[::-1]
            share = np.hypot(*np.diff(points, axis=0).T).cumsum()[:-1] / line.length
            found.append(np.column_stack([np.full(len(share), edge), share.clip(1e-6, 1 - 1e-6), points[1:-1]]))
    return np.vstack(found)


def _one_class(highway: str | list[str]) -> str:
    """A merged edge is a motorway if any part is, and otherwise as minor as its least part."""
    if isinstance(highway, str):
        return highway
    return max(
        sorted(highway), key=lambda name: (name.startswith("motorway"), _RANK.get(name.removesuffix("_link"), -1))
    )
