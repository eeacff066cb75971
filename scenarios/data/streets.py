"""A map from a table of nodes and a table of edges."""

import re
from typing import Any, NamedTuple

import networkx
import numpy as np
import pandas as pd
import pyproj

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.maps import MapSettings
from waimai.model.config.tables import TableSource
from waimai.model.errors import WaimaiError
from waimai.scenarios.data.columns import EDGES, NODES
from waimai.scenarios.data.table import InputTable

AGAINST_THE_EDGE = "-1"  # OpenStreetMap's `oneway` for a street that runs from its last node to its first.
ONE_WAY_WORDS = ("true", "yes", "y", "1", AGAINST_THE_EDGE)
TWO_WAY_WORDS = ("false", "no", "n", "0", "")
# Lengths are taken to be in another unit than metres if their median ratio to the straight line is outside these.
MIN_DETOUR = 0.7
MAX_DETOUR = 2.8


class _Nodes(NamedTuple):
    ids: Ints
    x: Floats
    y: Floats


def read_graph(settings: MapSettings) -> Any:
    """Read `map.nodes` and `map.edges` into a networkx graph like those of OSMnx."""
    node_table = InputTable(TableSource(file=settings.nodes), "map", NODES, fixed=True)
    edge_table = InputTable(TableSource(file=settings.edges), "map", EDGES, fixed=True)
    node_table.require("id", "x", "y")
    edge_table.require("from", "to")
    try:
        crs = pyproj.CRS(settings.crs or "epsg:4326")
    except pyproj.exceptions.CRSError:
        raise WaimaiError(f'map.crs: {settings.crs!r} is not a known system. Write it as in "EPSG:32650".') from None

    nodes = _read_nodes(node_table, crs)
    tail = _read_ends(edge_table, "from", nodes, node_table.path.name)
    head = _read_ends(edge_table, "to", nodes, node_table.path.name)
    attributes = _read_attributes(edge_table)
    ends, add_reverse = _read_directions(edge_table, tail, head)
    edge_table.finish()
    if "length" in attributes:
        _check_unit(edge_table, attributes["length"], _straight_metres(nodes, tail, head, crs))

    graph = networkx.MultiDiGraph(crs=crs.to_string())
    for node, x, y in zip(nodes.ids.tolist(), nodes.x.tolist(), nodes.y.tolist(), strict=True):
        graph.add_node(node, x=x, y=y)
    for row, (start, end) in enumerate(ends):
        data = {name: column[row] for name, column in attributes.items()}
        graph.add_edge(start, end, **data)
        if add_reverse[row]:
            graph.add_edge(end, start, **data)
    return graph


def _read_nodes(table: InputTable, crs: pyproj.CRS) -> _Nodes:
    ids = table.node_ids("id")
    x = table.numbers("x", may_have_thousands=False)
    y = table.numbers("y", may_have_thousands=False)
    table.ids()  # Refuses an id that is listed twice.
    if not crs.is_projected:
        not_degrees = (np.abs(x) > 180) | (np.abs(y) > 180)
        table.refuse(not_degrees, "x", "these are not degrees. Name their system as map.crs, or --crs")
        table.refuse(np.abs(y) > 90, "y", "this is no latitude. Are latitude and longitude swapped?")
    elif (np.abs(x) <= 180).all() and (np.abs(y) <= 90).all():
        raise WaimaiError(f"{table.path} seems to be in degrees, and {crs.srs} is not. Leave out the crs.")
    table.finish()
    return _Nodes(ids, x, y)


def _read_ends(table: InputTable, field: str, nodes: _Nodes, nodes_file: str) -> Ints:
    ids = table.node_ids(field)
    table.refuse(~np.isin(ids, nodes.ids), field, lambda row: f"node {ids[row]} is not in {nodes_file}. Add it there")
    return ids


def _read_attributes(table: InputTable) -> dict[str, Any]:
    """The columns `length`, `highway` and `geometry`, as far as the table has them."""
    attributes: dict[str, Any] = {}
    if "length" in table:
        attributes["length"] = table.numbers("length", may_have_thousands=False)
        table.refuse(attributes["length"] < 0, "length", "this is below 0. Give metres")
    if "highway" in table:
        attributes["highway"] = [_road_classes(cell) for cell in table.cells("highway", may_be_empty=True)]
    if "geometry" in table:
        attributes["geometry"] = table.cells("geometry", may_be_empty=True)
    return attributes


def _road_classes(cell: str) -> str | list[str]:
    """One class, or a list of them for an edge that was merged from several ways."""
    classes = re.findall(r"\w+", cell.lower()) or ["unclassified"]
    return classes if len(classes) > 1 else classes[0]


def _read_directions(table: InputTable, tail: Ints, head: Ints) -> tuple[list[tuple[int, int]], Bools]:
    """Each edge's ends in the order of riding, and whether it also stands for the way back."""
    if "oneway" not in table:
        # A table that lists some street both ways is taken to list every direction that may be ridden.
        ends = list(zip(tail.tolist(), head.tolist(), strict=True))
        is_listed = _reverse_is_listed(ends)
        lists_both_ways = (is_listed & (tail != head)).any()
        return ends, ~is_listed & ~lists_both_ways

    words = np.array([cell.lower() for cell in table.cells("oneway", may_be_empty=True)])
    is_two_way = np.isin(words, TWO_WAY_WORDS)
    is_one_way = np.isin(words, ONE_WAY_WORDS)
    table.refuse(~is_one_way & ~is_two_way, "oneway", "this is neither true nor false. Write one of them")
    is_reversed = words == AGAINST_THE_EDGE
    start = np.where(is_reversed, head, tail)
    end = np.where(is_reversed, tail, head)
    ends = list(zip(start.tolist(), end.tolist(), strict=True))
    return ends, is_two_way & ~_reverse_is_listed(ends)


def _reverse_is_listed(ends: list[tuple[int, int]]) -> Bools:
    listed = set(ends)
    return np.array([(end, start) in listed for start, end in ends])


def _straight_metres(nodes: _Nodes, tail: Ints, head: Ints, crs: pyproj.CRS) -> Floats:
    index = pd.Index(nodes.ids)
    start = index.get_indexer(tail)
    end = index.get_indexer(head)
    if crs.is_projected:
        metres_per_unit = crs.axis_info[0].unit_conversion_factor
        return np.hypot(nodes.x[start] - nodes.x[end], nodes.y[start] - nodes.y[end]) * metres_per_unit
    ellipsoid: Any = crs.get_geod()
    _, _, metres = ellipsoid.inv(nodes.x[start], nodes.y[start], nodes.x[end], nodes.y[end])
    return np.array(metres)


def _check_unit(table: InputTable, length: Floats, straight_m: Floats) -> None:
    """Raise if the lengths are not in metres."""
    apart = straight_m > 0
    if not apart.any():
        return
    detour = np.median(length[apart] / straight_m[apart])
    if not MIN_DETOUR < detour < MAX_DETOUR:
        raise WaimaiError(
            f"{table.path}, column {table.column_name('length')}: its lengths are typically {detour:.3g} times the "
            "straight line in metres. Give metres."
        )
