"""Quickest routes, from a table of all travel times or from labels that stand in for one."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.compiled import compiled
from waimai.model.roads.labels import Labels, Table
from waimai.model.roads.network import Roads

MOST_TABLE_NODES = 25_000  # It then takes 2.5 GB.


def travel_table(roads: Roads, edge_min: Floats) -> Floats:
    """`table[to, from]` in minutes. A row is a whole tree of routes to one node, so paths need no second table."""
    count = len(roads.ids)
    quickest = np.lexsort((edge_min, roads.head, roads.tail))
    _, first = np.unique((roads.tail * count + roads.head)[quickest], return_index=True)
    edges = quickest[first]  # A sparse matrix would add parallel edges together.
    ends = roads.head[edges].astype(np.int32), roads.tail[edges].astype(np.int32)
    backwards = csr_array((edge_min[edges], ends), (count, count))
    table = np.empty((count, count), np.float32)
    for start in range(0, count, 256):
        table[start : start + 256] = dijkstra(backwards, indices=np.arange(start, min(start + 256, count)))
    return table


class Router:
    """All routing goes through here. Nodes are rows of `roads`; minutes are at speed factor 1."""

    def __init__(self, roads: Roads, edge_min: Floats, table: Table) -> None:
        self.roads, self.table = roads, table
        first_edge = np.searchsorted(roads.tail, np.arange(len(roads.ids) + 1))
        self._edges = (frozen(first_edge), roads.head, frozen(edge_min))

    @property
    def city_scale(self) -> bool:
        return isinstance(self.table, Labels)

    def minutes(self, origin: Ints, destination: Ints) -> Floats:
        return self.table[destination, origin]

    def takes_moves(self, node: int) -> bool:
        """Whether an idle courier may be sent there."""
        return True

    def km(self, origin: Ints, destination: Ints) -> Floats:
        """The length of the quickest route."""
        return _route_km(self.table, self._edges, self.roads.km, np.array(origin, int), np.array(destination, int))

    def ride(self, node: Ints, to_go: Floats, target: Ints, minutes: Floats) -> None:
        """Move riders edge by edge toward their `target` (-1: none) for so many `minutes`, in place.

        A rider's position is the next junction, `node`, and the minutes `to_go` to it.
        """
        _ride(self.table, self._edges, node, to_go, target, minutes)

    def locate(self, origin: Ints, destination: Ints, minutes: Floats) -> tuple[Floats, Ints]:
        """Where riders are after so many `minutes` of the quickest route: their `xy_km`, and their next junction."""
        roads = self.roads
        edge, share = _locate(self.table, self._edges, np.array(origin, int), np.array(destination, int), minutes)
        node, (along, points), riding = np.where(edge >= 0, roads.head[edge], origin), roads.outline, edge >= 0
        xy_km = roads.xy_km[node]
        at = 2 * edge[riding] + share[riding]
        before = np.minimum(along.searchsorted(at, "right") - 1, len(along) - 2)
        part = (at - along[before]) / (along[before + 1] - along[before])
        xy_km[riding] = points[before] + part[:, None] * (points[before + 1] - points[before])
        return xy_km, node


@compiled
def _next_edge(table: Table, edges: tuple[Ints, Ints, Floats], node: int, target: int) -> int:
    first_edge, head, edge_min = edges
    best, least = -1, np.inf
    for edge in range(first_edge[node], first_edge[node + 1]):
        minutes = edge_min[edge] + table[target, head[edge]]
        if minutes < least:
            best, least = edge, minutes
    return best


@compiled
def _route_km(table: Table, edges: tuple[Ints, Ints, Floats], km: Floats, origin: Ints, destination: Ints) -> Floats:
    total = np.empty(len(origin))
    for trip in range(len(origin)):
        node, total[trip] = origin[trip], 0.0
        while node != destination[trip]:
            edge = _next_edge(table, edges, node, destination[trip])
            total[trip] += km[edge]
            node = edges[1][edge]
    return total


@compiled
def _locate(
    table: Table, edges: tuple[Ints, Ints, Floats], origin: Ints, destination: Ints, minutes: Floats
) -> tuple[Ints, Floats]:
    """Each rider's edge, or -1 for one who has not set out, and the share of it that is behind them."""
    edge, share = np.full(len(origin), -1), np.ones(len(origin))
    for rider in range(len(origin)):
        node, left = origin[rider], minutes[rider]
        while left > 1e-9 and node != destination[rider]:
            edge[rider] = at = _next_edge(table, edges, node, destination[rider])
            share[rider] = min(left / edges[2][at], 1.0)
            node, left = edges[1][at], left - edges[2][at]
    return edge, share


@compiled
def _ride(
    table: Table, edges: tuple[Ints, Ints, Floats], node: Ints, to_go: Floats, target: Ints, minutes: Floats
) -> None:
    for rider in range(len(node)):
        if target[rider] >= 0:
            to_go[rider] -= minutes[rider]
            while to_go[rider] < -1e-9 and node[rider] != target[rider]:
                edge = _next_edge(table, edges, node[rider], target[rider])
                node[rider] = edges[1][edge]
                to_go[rider] += edges[2][edge]
            to_go[rider] = max(to_go[rider], 0.0)
