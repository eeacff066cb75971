"""Exact travel times in a city too large for a table: hierarchical two-hop labels (Ouyang and others, 2018).

Nested dissection makes a tree of the junctions, in which every route out of a subtree passes one of a few of its
ancestors, its hubs. Each junction keeps its times to and from all its ancestors. A trip's time is then the least,
over the hubs that part its two ends, of the time to the hub and the time on from it.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import overload

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled

PLACE_BITS = 32
_LEAN: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}


class Labels(NamedTuple):
    """Read like a table, as `labels[to, origin]`, in Python and in compiled code."""

    # For each node: its place in a depth-first walk of the tree, and where its times start.
    place: Ints
    start: Ints
    # [k, place]: of the 2**k places from there on, the last of the shallowest, as depth and then negated place.
    shallowest: Ints
    # For each place, `hubs[first_hub[place] : first_hub[place + 1]]` are the depths of its hubs.
    first_hub: Ints
    hubs: Ints
    outward: Floats
    inward: Floats

    def __getitem__(self, ends: Any) -> Any:
        to, origin = ends
        if isinstance(to, int) and isinstance(origin, int):
            return _trip(*self, to, origin)
        to, origin = np.broadcast_arrays(to, origin)
        return _trips(self, to.astype(np.int64).ravel(), origin.astype(np.int64).ravel()).reshape(to.shape)


@compiled(**_LEAN)
def _trip(
    place: Ints,
    start: Ints,
    shallowest: Ints,
    first_hub: Ints,
    hubs: Ints,
    outward: Floats,
    inward: Floats,
    to: int,
    origin: int,
) -> Any:
    if to == origin:
        return np.float32(0)
    low, high = min(place[to], place[origin]), max(place[to], place[origin])
    level = 63 - leading_zeros(np.int64(high - low))
    # This is the top of the largest subtree that holds the later end and not the earlier.
    top = ~min(shallowest[level, low + 1], shallowest[level, high + 1 - (1 << level)]) & ((1 << PLACE_BITS) - 1)
    least, out, back = np.float32(1e30), np.uint64(start[origin]), np.uint64(start[to])
    for at in range(np.uint64(first_hub[top]), np.uint64(first_hub[top + 1])):
        least = min(least, outward[out + hubs[at]] + inward[back + hubs[at]])
    return least


@overload(operator.getitem, jit_options=_LEAN)
def _compiled_getitem(labels: Any, ends: Any) -> Callable[..., Any] | None:
    if getattr(labels, "instance_class", None) is not Labels or not isinstance(ends, types.BaseTuple):
        return None

    def getitem(labels: Any, ends: Any) -> Any:
        place, start, shallowest, first_hub, hubs, outward, inward = labels
        return _trip(place, start, shallowest, first_hub, hubs, outward, inward, np.int64(ends[0]), np.int64(ends[1]))

    return getitem


@compiled
def _trips(labels: Labels, to: Ints, origin: Ints) -> Floats:
    minutes = np.empty(len(to), np.float32)
    for trip in range(len(to)):
        minutes[trip] = labels[to[trip], origin[trip]]
    return minutes


Table: TypeAlias = Any
"""An array or `Labels`: either gives minutes as `table[to, origin]`."""
