"""Bringing parts of the travel-time table into the processor's cache, ahead of the look-ups in them.

The table is far larger than the cache. Memory gives a whole row in order several times faster than it gives the same
row piece by piece, as look-ups at scattered origins ask for it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from waimai.model.compiled import compiled, inlined
from waimai.model.roads.labels import INNER_LOOP_OPTIONS, Table

CELLS_A_CACHE_LINE = 16
_FOR_READING, _KEEP_A_WHILE, _AS_DATA = 0, 2, 1  # The arguments of LLVM's prefetch.


@compiled(cache=False, _nrt=False)
def prefetch_row(table: Table, to: int, look_ups: int) -> None:
    """Prepare for about `look_ups` reads of `table[to, origin]`. It does nothing if they are few, or for `Labels`."""
    row_length = _row_length(table)
    if look_ups * CELLS_A_CACHE_LINE > row_length:
        total_min = np.float32(0)
        for origin in range(0, row_length, CELLS_A_CACHE_LINE):
            total_min += table[to, origin]
        if total_min < 0:  # Without a use for the sum, the compiler would drop the reads.
            raise ValueError("A travel time is negative.")


def _row_length(table: Table) -> int:
    """How many times are stored side by side for one destination."""
    return table.shape[1] if isinstance(table, np.ndarray) else 0


@overload(_row_length)
def _compiled_row_length(table: Any) -> Callable[..., int]:
    def of_array(table: Any) -> int:
        return table.shape[1]

    def of_others(table: Any) -> int:
        return 0

    return of_array if isinstance(table, types.Array) else of_others


@inlined
def prefetch_cell(table: Table, to: int, origin: int) -> None:
    """Prepare for a read of `table[to, origin]`, without waiting for memory. It does nothing but for an array."""
    _prefetch(table, to, origin)


def _prefetch(table: Table, to: int, origin: int) -> None:
    """In plain Python there is nothing to gain."""


@overload(_prefetch, jit_options=INNER_LOOP_OPTIONS)
def _compiled_prefetch(table: Any, to: Any, origin: Any) -> Callable[..., None]:
    def of_array(table: Any, to: Any, origin: Any) -> None:
        _prefetch_instruction(table, to, origin)

    def of_others(table: Any, to: Any, origin: Any) -> None:
        pass

    return of_array if isinstance(table, types.Array) else of_others


@intrinsic
def _prefetch_instruction(_: Any, table: Any, to: Any, origin: Any) -> tuple[Any, Callable[..., None]]:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        array = context.make_array(table)(context, builder, values[0])
        address = builder.bitcast(
            cgutils.get_item_pointer(context, builder, table, array, values[1:]), cgutils.voidptr_t
        )
        arguments = [address, *map(cgutils.int32_t, (_FOR_READING, _KEEP_A_WHILE, _AS_DATA))]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature), arguments)

    return types.void(table, types.intp, types.intp), generate
