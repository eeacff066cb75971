"""Quickest routes, from a table of all travel times or from labels that stand in for one.

No route is stored. From any node, the next edge is the one after which the least time to the target remains.
"""

from functools import cached_property

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, frozen
from waimai.model.compiled import compiled
from waimai.model.roads.labels import LabelCells, Labels, Rows, Table, by_place
from waimai.model.roads.network import Roads

MAX_TABLE_NODES = 25_000  # The table then takes 2.5 GB.
ROUNDING_MIN = 1e-9  # Less time than this is a rounding error.

_Edges = tuple[Ints, Ints, Floats]
"""`first_edge`, `head` and `edge_min`. A node's edges are those from `first_edge[node]` up to the next node's first.

numba takes a plain tuple from Python faster than a named one.
"""


class Router:
    """All routing goes through here. Nodes are rows of `roads`, and minutes are at speed factor 1.

    Args:
        roads: The streets, with their edges in order of their tails, as `Roads.rideable` leaves them.
        edge_min: The time to ride each edge.
        table: The minutes between nodes, as `table[to, origin]`.
    """

    def __init__(self, roads: Roads, edge_min: Floats, table: Table) -> None:
        self.roads = roads
        self.table = table
        first_edge = np.searchsorted(roads.tail, np.arange(len(roads.ids) + 1))
        self._edges: _Edges = (frozen(first_edge), roads.head, frozen(edge_min))

    @property
    def city_scale(self) -> bool:
        """Whether travel times come from labels, and not from a table of all pairs."""
        return isinstance(self.table, Labels)

    @property
    def cells(self) -> Table:
        """The table, in the form from which Python reads one `[to, origin]` soonest."""
        if isinstance(self.table, Labels):
            return LabelCells(self.table)
        return self.table.data if isinstance(self.table, np.ndarray) else self.table

    @cached_property
    def crow_xy_min(self) -> Floats:
        """Each node's place, in a unit such that no route takes fewer minutes than the distance between its ends."""
        roads = self.roads
        _, head, edge_min = self._edges
        crow_km = roads.straight_km(roads.tail, head)
        paces = edge_min[crow_km > 0] / crow_km[crow_km > 0]
        return frozen((roads.xy_km * (paces.min() if len(paces) else 0)).astype(np.float32))

    def minutes(self, origin: Ints, destination: Ints) -> Floats:
        """The time of the quickest route. The two arguments broadcast."""
        return self.table[destination, origin]

    def km(self, origin: Ints, destination: Ints) -> Floats:
        """The length of the quickest route."""
        origin, destination = np.array(origin, int), np.array(destination, int)
        route_km = np.empty(len(origin))

        def measure(trips: Rows) -> None:
            their_km = np.zeros(len(origin[trips]))
            _add_route_km(their_km, self.table, self._edges, self.roads.km, origin[trips], destination[trips])
            route_km[trips] = their_km

        by_place(self.table, origin, measure)
        return route_km

    def takes_moves(self, node: Ints) -> Bools:
        """Whether an idle courier may be sent to each."""
        return np.ones(len(node), bool)

    def ride(self, node: Ints, to_go: Floats, target: Ints, minutes: Floats) -> None:
        """Move couriers edge by edge toward their targets. `node` and `to_go` are changed in place.

        Args:
            node: Each courier's next junction.
            to_go: The minutes that they still have to ride to it.
            target: The node that they are heading for, or -1 for none.
            minutes: How long they ride.
        """

        def ride(rows: Rows) -> None:
            their_node, their_to_go = node[rows], to_go[rows]
            _ride(self.table, self._edges, their_node, their_to_go, target[rows], minutes[rows])
            node[rows], to_go[rows] = their_node, their_to_go

        by_place(self.table, node, ride)

    def locate(self, origin: Ints, destination: Ints, minutes: Floats) -> tuple[Floats, Ints]:
        """Where couriers are after so many `minutes` of the quickest route: their `xy_km`, and their next junction."""
        edge, share = _locate(self.table, self._edges, np.array(origin, int), np.array(destination, int), minutes)
        has_left = edge >= 0
        node = np.where(has_left, self.roads.head[edge], origin)
        xy_km = self.roads.xy_km[node]
        xy_km[has_left] = self._point_along(edge[has_left], share[has_left])
        return xy_km, node

    def _point_along(self, edge: Ints, share: Floats) -> Floats:
        """The `xy_km` at a share of the way along each edge, following its bends."""
        along, points = self.roads.outline
        position = 2 * edge + share
        before = np.minimum(along.searchsorted(position, "right") - 1, len(along) - 2)
        share_of_segment = (position - along[before]) / (along[before + 1] - along[before])
        return points[before] + share_of_segment[:, None] * (points[before + 1] - points[before])


@compiled(cache=False, no_cpython_wrapper=True, _nrt=False)  # Only compiled code can call it.
def _next_edge(table: Table, edges: _Edges, node: int, target: int) -> int:
    """The first edge of the quickest route from `node` to `target`."""
    first_edge, head, edge_min = edges
    if first_edge[node + 1] - first_edge[node] == 1:
        return first_edge[node]
    best_edge = -1
    best_min = np.inf
    for edge in range(first_edge[node], first_edge[node + 1]):
        minutes = edge_min[edge] + table[target, head[edge]]
        if minutes < best_min:
            best_edge = edge
            best_min = minutes
    return best_edge


@compiled(nogil=True, _nrt=False)
def _add_route_km(
    route_km: Floats, table: Table, edges: _Edges, edge_km: Floats, origin: Ints, destination: Ints
) -> None:
    _, head, _ = edges
    for trip in range(len(origin)):
        node = origin[trip]
        while node != destination[trip]:
            edge = _next_edge(table, edges, node, destination[trip])
            route_km[trip] += edge_km[edge]
            node = head[edge]


@compiled
def _locate(table: Table, edges: _Edges, origin: Ints, destination: Ints, minutes: Floats) -> tuple[Ints, Floats]:
    """Each courier's edge, or -1 for one who has not set out, and the share of it that is behind them."""
    _, head, edge_min = edges
    current_edge = np.full(len(origin), -1)
    share = np.ones(len(origin))
    for courier in range(len(origin)):
        node = origin[courier]
        left_min = minutes[courier]
        while left_min > ROUNDING_MIN and node != destination[courier]:
            edge = _next_edge(table, edges, node, destination[courier])
            current_edge[courier] = edge
            share[courier] = min(left_min / edge_min[edge], 1.0)
            node = head[edge]
            left_min -= edge_min[edge]
    return current_edge, share


@compiled(nogil=True, _nrt=False)
def _ride(table: Table, edges: _Edges, node: Ints, to_go: Floats, target: Ints, minutes: Floats) -> None:
    _, head, edge_min = edges
    for courier in range(len(node)):
        if target[courier] < 0:
            continue
        to_go[courier] -= minutes[courier]
        while to_go[courier] < -ROUNDING_MIN and node[courier] != target[courier]:
            edge = _next_edge(table, edges, node[courier], target[courier])
            node[courier] = head[edge]
            to_go[courier] += edge_min[edge]
        to_go[courier] = max(to_go[courier], 0.0)
