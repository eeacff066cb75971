"""Exact travel times in a city too large for a table: hierarchical two-hop labels (Ouyang and others, 2018).

Nested dissection makes a tree of the junctions, in which every route out of a subtree passes one of a few of its
ancestors, its hubs. Each junction keeps its times to and from all its ancestors. A trip's time is then the least,
over the hubs that separate its two ends, of the time to the hub and the time on from it.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import typeof, types
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import overload

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.threads import in_parts

POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1
NO_ROUTE_MIN = 1e30  # With fastmath, there is no infinity.
INNER_LOOP_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}

Table: TypeAlias = Any
"""An array, `Labels` or `StraightLines`: each gives minutes as `table[to, origin]`."""

Rows: TypeAlias = Ints | slice


class Labels(NamedTuple):
    """Travel times that are read like a table, as `labels[to, origin]`, in Python and in compiled code.

    Attributes:
        position: Each node's position in a depth-first walk of the tree.
        start: Where each node's times start in `outward` and `inward`.
        shallowest: At `[k, position]`, the last of the shallowest among the 2**k positions from there on. Its depth
            is in the high bits and its position, inverted, in the low bits, so that `min` chooses between two.
        first_hub: For each position, where its hubs start in `hubs`. They end where the next position's start.
        hubs: The depths of the hubs.
        outward: At `[start[node] + depth]`, the minutes from the node to its ancestor at that depth.
        inward: Likewise, the minutes from that ancestor to the node.
    """

    position: Ints
    start: Ints
    shallowest: Ints
    first_hub: Ints
    hubs: Ints
    outward: Floats
    inward: Floats

    def __getitem__(self, ends: Any) -> Any:
        to, origin = np.broadcast_arrays(*ends)
        minutes = _many_trips_minutes(self, to.astype(np.int64).ravel(), origin.astype(np.int64).ravel())
        return minutes.reshape(to.shape)


def by_place(table: Table, node: Ints, work: Callable[[Rows], None]) -> None:
    """Call `work` with all the rows of `node`, in the parts in which look-ups from those nodes are quickest.

    A city's labels are too large for the CPU's cache, so neighbours are taken one after another, and threads share
    them. A district's look-ups are too quick to repay either.
    """
    if isinstance(table, Labels):
        rows = table.position[node].argsort(kind="stable")
        in_parts(lambda part: work(rows[part]), len(rows))
    else:
        work(slice(None))


class LabelCells:
    """Reads single times from `Labels`, as `cells[to, origin]`, without numba typing their arrays at every call."""

    def __init__(self, labels: Labels) -> None:
        signature = (*map(typeof, labels), types.int64, types.int64)
        self._trip_minutes = partial(_trip_minutes.compile(signature), *labels)

    def __getitem__(self, ends: tuple[int, int]) -> float:
        return self._trip_minutes(*ends)


@compiled(**INNER_LOOP_OPTIONS)
def _trip_minutes(
    position: Ints,
    start: Ints,
    shallowest: Ints,
    first_hub: Ints,
    hubs: Ints,
    outward: Floats,
    inward: Floats,
    to: int,
    origin: int,
) -> Any:
    """One trip's time. The first seven arguments are the fields of `Labels`."""
    if to == origin:
        return np.float32(0)
    earlier = min(position[to], position[origin])
    later = max(position[to], position[origin])
    # Two runs of 2**level positions cover all from just after the earlier end up to the later one.
    level = 63 - leading_zeros(np.int64(later - earlier))
    packed = min(shallowest[level, earlier + 1], shallowest[level, later + 1 - (1 << level)])
    # The shallowest of them is the root of the largest subtree that holds the later end and not the earlier.
    subtree = ~packed & POSITION_MASK

    # Unsigned indices spare numba its test for negative ones.
    origin_start = np.uint64(start[origin])
    to_start = np.uint64(start[to])
    best_min = np.float32(NO_ROUTE_MIN)
    for hub in range(np.uint64(first_hub[subtree]), np.uint64(first_hub[subtree + 1])):
        best_min = min(best_min, outward[origin_start + hubs[hub]] + inward[to_start + hubs[hub]])
    return best_min


@overload(operator.getitem, jit_options=INNER_LOOP_OPTIONS)
def _compiled_getitem(labels: Any, ends: Any) -> Callable[..., Any] | None:
    """Teach numba `labels[to, origin]`."""
    if getattr(labels, "instance_class", None) is not Labels or not isinstance(ends, types.BaseTuple):
        return None

    def getitem(labels: Any, ends: Any) -> Any:
        position, start, shallowest, first_hub, hubs, outward, inward = labels
        to = np.int64(ends[0])
        origin = np.int64(ends[1])
        return _trip_minutes(position, start, shallowest, first_hub, hubs, outward, inward, to, origin)

    return getitem


@compiled
def _many_trips_minutes(labels: Labels, to: Ints, origin: Ints) -> Floats:
    minutes = np.empty(len(to), np.float32)
    for trip in range(len(to)):
        minutes[trip] = labels[to[trip], origin[trip]]
    return minutes
