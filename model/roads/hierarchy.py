"""Building a city's `Labels`. RoutingKit finds the order of the junctions; the rest goes by their ranks in it."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.errors import WaimaiError
from waimai.model.roads.labels import PLACE_BITS, Labels
from waimai.model.roads.network import Roads

MOST_LABEL_BYTES = 16e9
MOST_DEPTH = 8000  # The labels are built in two square tables of this side.


def build_labels(roads: Roads, edge_min: Floats) -> Labels:
    from routingkit_cch import compute_order_inertial

    count = len(roads.ids)
    columns = (column.tolist() for column in (roads.tail, roads.head, roads.lat, roads.lon))
    rank = np.argsort(compute_order_inertial(count, *columns))
    tail, head = rank[roads.tail], rank[roads.head]
    low, high = np.divmod(np.unique(np.minimum(tail, head) * count + np.maximum(tail, head)), count)
    parent = _tree(count, low[by_high := high.argsort()], high[by_high])
    depth, place = _walk(parent)
    if depth.max() > MOST_DEPTH or (size := 8.0 * depth.sum()) > MOST_LABEL_BYTES:
        raise WaimaiError(
            f"Routing on this map would take {8 * depth.sum() / 1e9:,.0f} GB, and the limit is "
            f"{MOST_LABEL_BYTES / 1e9:g}. Cut it with map.area, or close minor roads with map.closed."
        )
    first, above = _hubs(parent, low.searchsorted(np.arange(count + 1)), high)
    up, down = _shortcuts(first, above, tail, head, edge_min)

    walk = place.argsort()
    start = np.empty(count, np.int64)
    start[walk] = (depth[walk] + 1).cumsum() - depth[walk] - 1
    outward, inward = _times(walk, depth, start, first, above, up, down, int(size / 8) + count)
    in_walk = np.repeat(place, np.diff(first)).argsort(kind="stable")
    return Labels(
        place=place[rank].astype(np.int32),
        start=start[rank],
        shallowest=_shallowest(depth[walk]),
        first_hub=np.r_[0, np.diff(first)[walk].cumsum()],
        hubs=depth[above[in_walk]].astype(np.uint16),
        outward=outward,
        inward=inward,
    )


@compiled
def _tree(count: int, low: Ints, high: Ints) -> Ints:
    """Each rank's parent in the elimination tree, from the streets in order of their `high` end."""
    parent, toward_root = np.full(count, -1), np.full(count, -1)
    for street in range(len(low)):
        at, top = low[street], high[street]
        while at != top:
            onward, toward_root[at] = toward_root[at], top
            if onward < 0:
                parent[at] = onward = top
            at = onward
    return parent


@compiled
def _walk(parent: Ints) -> tuple[Ints, Ints]:
    """Each rank's depth, and its place in a depth-first walk."""
    count = len(parent)
    size, depth, place, used = np.ones_like(parent), np.zeros_like(parent), np.zeros_like(parent), np.ones_like(parent)
    for rank in range(count - 1):
        size[parent[rank]] += size[rank]
    for rank in range(count - 2, -1, -1):
        above = parent[rank]
        depth[rank], place[rank] = depth[above] + 1, place[above] + used[above]
        used[above] += size[rank]
    return depth, place


@compiled
def _hubs(parent: Ints, first_street: Ints, high: Ints) -> tuple[Ints, Ints]:
    """`above[first[rank] : first[rank + 1]]`, rising: the higher ranks that a street joins to the rank's subtree."""
    lists = [high[first_street[rank] : first_street[rank + 1]].copy() for rank in range(len(parent))]
    first = np.zeros(len(parent) + 1, np.int64)
    for rank in range(len(parent)):
        first[rank + 1] = first[rank] + len(lists[rank])
        if len(lists[rank]) > 1:
            lists[parent[rank]] = _merged(lists[parent[rank]], lists[rank][1:])
    above = np.empty(first[-1], np.int64)
    for rank in range(len(parent)):
        for at, hub in enumerate(lists[rank]):
            above[first[rank] + at] = hub
    return first, above


@compiled
def _merged(one: Ints, other: Ints) -> Ints:
    both, count, left, right = np.empty(len(one) + len(other), np.int64), 0, 0, 0
    while left < len(one) or right < len(other):
        least = one[left] if right == len(other) or (left < len(one) and one[left] < other[right]) else other[right]
        left += left < len(one) and one[left] == least
        right += right < len(other) and other[right] == least
        both[count], count = least, count + 1
    return both[:count]


@compiled
def _shortcuts(first: Ints, above: Ints, tail: Ints, head: Ints, edge_min: Floats) -> tuple[Floats, Floats]:
    """The minutes up to each hub and down from it, by way of lower ranks only."""
    up, down = np.full(len(above), 1e30), np.full(len(above), 1e30)
    for edge in range(len(tail)):
        at, way = first[min(tail[edge], head[edge])], up if tail[edge] < head[edge] else down
        while above[at] != max(tail[edge], head[edge]):
            at += 1
        way[at] = min(way[at], edge_min[edge])
    for rank in range(len(first) - 1):
        for lower in range(first[rank], first[rank + 1]):
            joined = first[above[lower]]
            for upper in range(lower + 1, first[rank + 1]):
                while above[joined] != above[upper]:
                    joined += 1
                up[joined] = min(up[joined], down[lower] + up[upper])
                down[joined] = min(down[joined], down[upper] + up[lower])
    return up, down


@compiled(fastmath=True)
def _times(
    walk: Ints, depth: Ints, start: Ints, first: Ints, above: Ints, up: Floats, down: Floats, size: int
) -> tuple[Floats, Floats]:
    """Down the tree, with the times between all of the present rank's ancestors at hand, in double precision."""
    outward, inward, side = np.empty(size, np.float32), np.empty(size, np.float32), depth.max() + 1
    leaving, reaching = np.zeros((side, side)), np.zeros((side, side))
    for rank in walk:
        own = depth[rank]
        out, back = leaving[own], reaching[own]
        for ancestor in range(own):
            out[ancestor] = back[ancestor] = 1e30
        for at in range(first[rank], first[rank + 1]):
            onward, toward, rise, fall = leaving[depth[above[at]]], reaching[depth[above[at]]], up[at], down[at]
            for ancestor in range(own):
                out[ancestor] = min(out[ancestor], rise + onward[ancestor])
            for ancestor in range(own):
                back[ancestor] = min(back[ancestor], fall + toward[ancestor])
        for ancestor in range(own + 1):
            leaving[ancestor, own], reaching[ancestor, own] = back[ancestor], out[ancestor]
            outward[start[rank] + ancestor], inward[start[rank] + ancestor] = out[ancestor], back[ancestor]
    return outward, inward


def _shallowest(depth: Ints) -> Ints:
    levels = [depth << PLACE_BITS | ~np.arange(len(depth)) & ((1 << PLACE_BITS) - 1)]
    while (half := 1 << len(levels) - 1) < len(depth):
        levels.append(np.minimum(levels[-1], np.roll(levels[-1], -half)))
    return np.stack(levels)
