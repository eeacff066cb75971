"""A map from a table of nodes and a table of edges."""

import re
from typing import Any

import networkx
import numpy as np
import pandas as pd
import pyproj

from waimai.model.config.simulation import Listing, MapSettings
from waimai.model.errors import WaimaiError
from waimai.scenarios.data.columns import EDGES, NODES
from waimai.scenarios.data.sheet import Sheet

ONE_WAY = dict.fromkeys(("true", "yes", "y", "1", "-1"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)


def read_graph(settings: MapSettings) -> Any:
    """A graph as OSMnx would have made it."""
    nodes, edges = (
        Sheet(Listing(file=settings.nodes), "map", NODES, fixed=True),
        Sheet(Listing(file=settings.edges), "map", EDGES, fixed=True),
    )
    nodes.need("id", "x", "y")
    edges.need("from", "to")
    try:
        crs = pyproj.CRS(settings.crs or "epsg:4326")
    except pyproj.exceptions.CRSError:
        raise WaimaiError(f'map.crs: {settings.crs!r} is not a known system. Write it as in "EPSG:32650".') from None
    ids, x, y = nodes.whole_numbers("id"), nodes.numbers("x", grouped=False), nodes.numbers("y", grouped=False)
    nodes.ids()
    if not crs.is_projected:
        nodes.refuse(
            (np.abs(x) > 180) | (np.abs(y) > 180), "x", "these are not degrees. Name their system as map.crs, or --crs"
        )
        nodes.refuse(np.abs(y) > 90, "y", "this is no latitude. Are latitude and longitude swapped?")
    elif (np.abs(x) <= 180).all() and (np.abs(y) <= 90).all():
        raise WaimaiError(f"{nodes.path} seems to be in degrees, and {settings.crs} is not. Leave out the crs.")
    nodes.sound()

    tail, head = edges.whole_numbers("from"), edges.whole_numbers("to")
    for field, ends in (("from", tail), ("to", head)):
        unknown = ~np.isin(ends, ids)
        edges.refuse(unknown, field, f"node {ends[unknown.argmax()]} is not in {nodes.path.name}. Add it there")
    columns: dict[str, Any] = {}
    if "length" in edges:
        columns["length"] = edges.numbers("length", grouped=False)
        edges.refuse(columns["length"] < 0, "length", "this is below 0. Give metres")
    if "highway" in edges:
        classes = [
            re.findall(r"\w+", cell.lower()) or ["unclassified"] for cell in edges.cells("highway", may_be_empty=True)
        ]
        columns["highway"] = [names if len(names) > 1 else names[0] for names in classes]
    if "geometry" in edges:
        columns["geometry"] = edges.cells("geometry", may_be_empty=True)
    if "oneway" in edges:  # OpenStreetMap's -1 is one way, against the edge.
        back = edges.cells("oneway", may_be_empty=True) == "-1"
        tail, head = np.where(back, head, tail), np.where(back, tail, head)
    pairs = list(zip(tail.tolist(), head.tolist(), strict=True))
    listed = set(pairs)
    if "oneway" in edges:
        answers = [ONE_WAY.get(cell.lower()) for cell in edges.cells("oneway", may_be_empty=True)]
        edges.refuse(np.equal(answers, None), "oneway", "this is neither true nor false. Write one of them")  # type: ignore[call-overload]
    else:  # A table that lists some street both ways is taken to list every way that may be ridden.
        answers = [any(u != v and (v, u) in listed for u, v in pairs)] * len(pairs)
    edges.sound()
    if "length" in columns:
        start, end = (pd.Index(ids).get_indexer(ends) for ends in (tail, head))
        if crs.is_projected:
            straight = np.hypot(x[start] - x[end], y[start] - y[end]) * crs.axis_info[0].unit_conversion_factor
        else:
            straight = np.array(crs.get_geod().inv(x[start], y[start], x[end], y[end])[2])  # type: ignore[union-attr]
        if (
            straight.any()
            and not 0.7 < (ratio := np.median(columns["length"][straight > 0] / straight[straight > 0])) < 2.8
        ):
            raise WaimaiError(
                f"{edges.path}, column {edges.title('length')}: its lengths are typically {ratio:.3g} times the "
                "straight line in metres. Give metres."
            )

    graph = networkx.MultiDiGraph(crs=crs.to_string())
    graph.add_nodes_from(
        (node, {"x": east, "y": north}) for node, east, north in zip(ids.tolist(), x.tolist(), y.tolist(), strict=True)
    )
    for row, ((u, v), one_way) in enumerate(zip(pairs, answers, strict=True)):
        data = {name: column[row] for name, column in columns.items()}
        graph.add_edges_from([(u, v, data)] + [(v, u, data)] * (not one_way and (v, u) not in listed))
    return graph
